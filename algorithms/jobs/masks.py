"""Masks: 1 where a pixel is kept, 0 where it is masked."""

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
    run: FeatureRun, build: Callable[[RecipeBuilder], str], masked_name: str, colour: str
) -> float:
    """Write a mask, and return the proportion of the image that it keeps.

    `masked_name` is the name of the masked class in the legend.
    """
    scene, context = run.scene, run.context
    label = masked_name if scene.unmasked() is scene else f"{masked_name} or masked earlier"
    classes = (MapClass(0, label, colour), MapClass(1, "Kept", "#ffffff"))
    with staged([run.output], run.inputs) as (path,):
        crop = run.region.on(scene.grid, context)
        builder = RecipeBuilder(scene, context)
        name = build(builder)
        # Pixels that an earlier mask removed are 0, not nodata, so that they stay visible.
        reader = FeatureReader(scene.unmasked(), builder.reader.steps)

        def compute(tile: Window) -> list[np.ndarray]:
            kept = reader.read([name], tile)
            return [((kept == 1) & ~scene.masked(tile)).astype(np.int16) - np.isnan(kept)]

        outputs = [(path, Layout.named(["mask"], Legend(classes)))]
        kept = valid = 0
        tiles = reader.tiles([name], crop.window)
        for _, (block,) in write_tiles(compute, tiles, outputs, crop, context):
            kept += int(np.count_nonzero(block > 0))
            valid += int(np.count_nonzero(block >= 0))
        if not valid:
            raise CanopyError("No pixel has a value: all are nodata.")
    log = context.info if 0.001 < kept / valid < 0.999 else context.warn
    log(f"The mask keeps {kept / valid:.1%} of the image.")
    return kept / valid
