"""Values computed on fixed cells of the grid, so that no tiling can change them."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Any, Callable

import numpy as np

from ..context import current_context
from .window import Window


class CellCache:
    """Serves any window from whole cells, and remembers the latest ones.

    `compute(cell)` gives an array (bands, size, size). Outside `bounds` all is NaN.
    """

    def __init__(
        self, compute: Callable[[Window], np.ndarray], bands: int, size: int, bounds: Window
    ) -> None:
        self._compute, self._bands, self._size, self._bounds = compute, bands, size, bounds
        self.memory_proportion = 0.2
        self._cells: OrderedDict[Window, tuple[threading.Lock, list[np.ndarray]]] = OrderedDict()
        self._lock = threading.Lock()

    def __getstate__(self) -> tuple[Any, ...]:
        """A Dask worker gets an empty cache."""
        return self._compute, self._bands, self._size, self._bounds

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        CellCache.__init__(self, *state)

    @property
    def capacity(self) -> int:
        """The number of cells that fit in the proportion `memory_proportion` of the memory budget."""
        allowed = int(current_context().memory_bytes * self.memory_proportion)
        return max(allowed // (4 * self._bands * self._size**2), 4)

    def read(self, window: Window, dtype: type = np.float32, bands: slice = np.s_[:]) -> np.ndarray:
        inside = window.clipped(self._bounds)
        block: np.ndarray = np.empty((len(range(self._bands)[bands]), *window.shape), dtype)
        if inside != window:
            block.fill(np.nan)
        for cell in inside.cells(self._size):
            part = cell.clipped(inside)
            block[(..., *part.within(window))] = self._cell(cell)[(bands, *part.within(cell))]
        return block

    def _cell(self, cell: Window) -> np.ndarray:
        with self._lock:
            computing, kept = self._cells.setdefault(cell, (threading.Lock(), []))
            self._cells.move_to_end(cell)
            if len(self._cells) > self.capacity:
                self._cells.popitem(last=False)
        with computing:
            if not kept:
                kept.append(self._compute(cell))
        return kept[0]
