"""What the fitted classifier and the fitted regression of a model have in common."""

from __future__ import annotations

from typing import ClassVar

from ..stored import Stored


class FittedEstimator(Stored):
    """`outputs` names the rasters that it can write, besides the map itself."""

    outputs: ClassVar[tuple[str, ...]]
