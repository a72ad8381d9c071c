"""Masks: 1 where a pixel is kept, 0 where it is cut."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..errors import CanopyError
from ..features.builder import RecipeBuilder
from ..features.reader import FeatureReader
from ..legend import Legend, MapClass
from ..mapping.writing import write_tiles
from ..raster.window import Window
from ..raster.writer import Layout
from ..staging import staged
from .features import FeatureRun


def write_mask(
    run: FeatureRun, build: Callable[[RecipeBuilder], str], cut: str, colour: str
) -> float:
    """Returns the proportion of the image that is kept. `cut` names the masked pixels."""
    scene, context = run.scene, run.context
    earlier = scene.unmasked() is not scene
    classes = (
        MapClass(0, cut + " or cut earlier" * earlier, colour),
        MapClass(1, "Kept", "#ffffff"),
    )
    with staged([run.output], run.inputs) as (path,):
        crop = run.region.on(scene.grid, context)
        builder = RecipeBuilder(scene, context)
        name = build(builder)
        # What an earlier mask cut is 0 here too, not nodata, so that the analyst still sees it.
        reader = FeatureReader(scene.unmasked(), builder.reader.steps)

        def compute(tile: Window) -> list[np.ndarray]:
            kept = reader.read([name], tile)
            return [((kept == 1) & ~scene.cut(tile)).astype(np.int16) - np.isnan(kept)]

        outputs = [(path, Layout.named(["mask"], Legend(classes)))]
        kept = valid = 0
        for _, (block,) in write_tiles(
            compute, reader.tiles([name], crop.window), outputs, crop, context
        ):
            kept += int(np.count_nonzero(block > 0))
            valid += int(np.count_nonzero(block >= 0))
        if not valid:
            raise CanopyError("No pixel has a value: all are nodata.")
    say = context.info if 0.001 < kept / valid < 0.999 else context.warn
    say(f"The mask keeps {kept / valid:.1%} of the image.")
    return kept / valid
