"""The vegetation index of a series: its own NDVI band, or NDVI from its red and near infrared."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..features.roles import roles_of
from ..raster.bands import UNCHANGED, Band


class Greenness(NamedTuple):
    """`bands` are NDVI alone, or red and near infrared."""

    bands: tuple[Band, ...]

    @classmethod
    def of(cls, bands: Sequence[Band]) -> Greenness | None:
        for band in bands:
            if band.label.casefold() == "ndvi":
                return cls((band,))
        roles = roles_of(bands)
        return cls((roles["red"], roles["nir"])) if roles.keys() >= {"red", "nir"} else None

    def compute(self, cube: np.ndarray) -> np.ndarray:
        """From (dates, variables, ...) to (dates, ...)."""
        if len(self.bands) == 1:
            return cube[:, self.bands[0].number - 1]
        red, nir = (_reflectance(cube[:, band.number - 1], band) for band in self.bands)
        with np.errstate(invalid="ignore"):
            return (nir - red) / (nir + red)


def _reflectance(values: np.ndarray, band: Band) -> np.ndarray:
    scale, offset = band.calibration or UNCHANGED
    return np.maximum(values * np.float32(scale) + np.float32(offset), np.float32(0))
