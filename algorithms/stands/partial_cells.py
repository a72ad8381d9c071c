"""Cells of a regression's map that the image, or its mask, fills only in part."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

METADATA_KEY = "CANOPYMAP_CELLS"


class PartialCells(NamedTuple):
    """Of a map's `cells` with a value, the proportions of the area and total that the image covers."""

    cells: float
    area: float
    total: float

    @staticmethod
    def sums(values: np.ndarray, cover: np.ndarray) -> list[float]:
        """What one tile adds. `cover` is the proportion of each cell that has data."""
        values, cover = values[cover > 0], cover[cover > 0]
        return [values.size, cover.sum(), values.sum(), (values * cover).sum()]

    @classmethod
    def of(cls, sums: Sequence[Sequence[float]]) -> PartialCells:
        cells, area, total, covered = map(math.fsum, zip([0.0] * 4, *sums))
        return cls(cells, area / cells if cells else 1.0, covered / total if total else 1.0)

    @classmethod
    def from_text(cls, text: str) -> PartialCells | None:
        try:
            found = cls(*map(float, text.split()))
        except (TypeError, ValueError):
            return None
        return found if 0 < found.area <= 1 and math.isfinite(found.total) else None

    def to_text(self) -> str:
        return " ".join(map(repr, self))
