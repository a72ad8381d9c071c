"""Upper limits on inputs and settings. They are checked before any work starts."""

from __future__ import annotations

from .errors import CanopyError

CLASSES = 250
VALUE = 2**31 - 1  # of a class in a map
WINDOW = 255  # pixels
LEVELS = 256  # grey levels
RADIUS = 255  # pixels
SCALES = 32  # of the fractal dimension
FORMULA = 2000  # characters
FORMULA_DEPTH = 100  # nested operations
METADATA_BYTES = 5_000_000
BANDS = 4096
TRIALS = 100  # of C5.0's boosting
NEIGHBOURS = 100
TREES = 5000
GROWN_PIXELS = 40_000
PLOT_WIDTH = 1000  # pixels
PLOT_RADIUS = 1000  # metres
POINTS = 1_000_000  # in a stratified sample
COMPARED = 300  # combinations in one comparison
PREDICTORS = 1000  # of a regression
# Under the 2,000 columns of a GeoPackage, with room for the stands' own.
STAND_FIELDS = 1500
MODEL_BYTES = 1 << 30


def require_range(what: str, value: float, lowest: float, highest: float) -> None:
    """Raise unless `lowest` ≤ `value` ≤ `highest`. `what` begins the message."""
    if not lowest <= value <= highest:
        raise CanopyError(f"{what} is {value:,}; the limits are {lowest:,} to {highest:,}.")
