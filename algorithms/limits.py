"""Limits on inputs and settings. They are checked before any work starts."""

from __future__ import annotations

from .errors import CanopyError

CLASSES = 250
VALUE = 2**31 - 1
WINDOW = 255
LEVELS = 256
RADIUS = 255
SCALES = 32
FORMULA = 2000
FORMULA_DEPTH = 100
METADATA_BYTES = 5_000_000
BANDS = 4096
TRIALS = 100
NEIGHBOURS = 100
TREES = 5000
GROWN_PIXELS = 40_000
PLOT_WIDTH = 1000
POINTS = 1_000_000
COMPARED = 300
PREDICTORS = 1000
# Under the 2,000 columns of a GeoPackage, with room for the stands' own.
STAND_FIELDS = 1500
MODEL_BYTES = 1 << 30


def require_range(what: str, value: float, lowest: float, highest: float) -> None:
    """Raise unless `lowest` ≤ `value` ≤ `highest`. `what` begins the message."""
    if not lowest <= value <= highest:
        raise CanopyError(f"{what} is {value:,}; the limits are {lowest:,} to {highest:,}.")
