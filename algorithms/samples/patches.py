"""Features around scattered pixels, without computing the whole image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple, TypeVar

import numpy as np

from ..arrays import by_cell
from ..context import RunContext, current_context
from ..features.reader import FeatureReader
from ..raster import runner
from ..raster.blocks import BlockCache
from ..raster.cells import CellCache
from ..raster.window import Window

Result = TypeVar("Result")
_CELL = 128


class Patch(NamedTuple):
    """The features around some pixels. Their indices are `members`, at `rows` and `columns`."""

    block: np.ndarray
    window: Window
    members: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


class PatchReader:
    """Caches the cells that it computes, since validation reads the training pixels again."""

    def __init__(self, reader: FeatureReader, names: Sequence[str]) -> None:
        bounds = reader.scene.grid.window
        self.cells = CellCache(lambda cell: reader.read(names, cell), len(names), _CELL, bounds)
        # Patches are far smaller than cells, so retraining finds many more of them in the cache.
        self._cache = BlockCache(self.cells.read, current_context().memory_bytes // 16)

    def visit(
        self,
        positions: np.ndarray,
        margin: int,
        work: Callable[[Patch], Result],
        context: RunContext,
    ) -> Iterator[tuple[np.ndarray, Result]]:
        """Yield the members of each patch, and the result of `work` on it."""
        rows, columns = positions

        def visit_one(members: np.ndarray) -> tuple[np.ndarray, Result]:
            down, across = rows[members], columns[members]
            window = Window.around(down, across).grown(margin)
            block = self._cache.read(window)
            patch = Patch(block, window, members, down - window.top, across - window.left)
            return members, work(patch)

        return runner.run(visit_one, by_cell(rows, columns, _CELL), context)
