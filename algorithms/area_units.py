"""Chooses the unit of an area, and rounds it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

# In square metres. The parts of a smaller total would be fractions of a hectare.
_HECTARES_FROM = 50_000


class AreaUnit(NamedTuple):
    """A unit, its size in square metres or pixels, and the decimals to show."""

    name: str
    symbol: str
    size: float
    digits: int

    @classmethod
    def suiting(cls, total: float, has_crs: bool = True) -> AreaUnit:
        """The unit for the parts of `total`, which is in square metres, or in pixels with no CRS.

        >>> AreaUnit.suiting(812.0).text(20.04), AreaUnit.suiting(3e6).text(123456)
        ('20.0 m²', '12.35 ha')
        """
        if not has_crs:
            return cls("pixels", "pixels", 1, 0)
        if total >= _HECTARES_FROM:
            return cls("hectares", "ha", 1e4, 2 if total < 1e7 else 1 if total < 1e9 else 0)
        magnitude = math.floor(math.log10(total)) if total > 0 else 3
        return cls("square metres", "m²", 1, max(3 - magnitude, 0))

    @classmethod
    def for_amounts(cls, total: float, symbol: str) -> AreaUnit:
        """Like `suiting`, for areas that are given in 'ha' or in 'pixels'."""
        if symbol == "pixels":
            return cls.suiting(total, has_crs=False)
        unit = cls.suiting(total * 1e4)
        return unit._replace(size=unit.size / 1e4)

    def number(self, area: float) -> str:
        """Format the area in this unit. A very small area keeps one significant digit."""
        value, digits = area / self.size, self.digits
        if math.isnan(value):
            return "–"
        if abs(value) > 1e-6 and self.symbol != "pixels":
            digits = max(digits, -math.floor(math.log10(abs(value))))
        return f"{value:,.{digits}f}"

    def text(self, area: float) -> str:
        return f"{self.number(area)} {self.symbol}"


def rounded_areas(square_metres: np.ndarray) -> tuple[list[float], list[float]]:
    """Hectares and square metres for a table: four significant digits, or whole square metres."""
    magnitude = np.floor(np.log10(np.where(square_metres > 0, square_metres, 1)))
    scale = 10.0 ** np.maximum(3 - magnitude, 0)
    whole = np.round(square_metres * scale)
    return (whole / (scale * 1e4)).tolist(), (whole / scale).tolist()
