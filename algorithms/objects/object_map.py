"""A raster map from a model of objects: the image is segmented, and each segment is classified."""

from __future__ import annotations

import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
from osgeo import gdal

from ..context import RunContext
from ..features.reader import FeatureReader
from ..learning.decision import NODATA
from ..mapping.writing import MapPaths, write_tiles
from ..model.aggregation import Aggregation
from ..model.domain_check import pixel_size
from ..model.model import Classifier, Model
from ..outputs.drafts import draft_folder
from ..raster import runner
from ..raster.gdal_errors import gdal_errors
from ..raster.window import Window
from ..samples.region import Region
from ..training.scales import ImageScale
from .prediction import ObjectClasses, classify_objects, log_objects
from .segmentation import segments

_SEGMENTS_AT_ONCE = 20_000


def write_object_map(
    model: Model, reader: FeatureReader, paths: MapPaths, region: Region, context: RunContext
) -> None:
    """The segments are about as large as the median training object."""
    legend, grid = cast(Classifier, model.estimator).legend, reader.scene.grid
    scale, crop = ImageScale.of(grid), region.on(grid, context)
    trained = pixel_size(grid) and model.domain and model.domain.pixel_size
    size = cast(Aggregation, model.aggregation).polygon_pixels ** 0.5 * (
        trained or scale.pixel_size
    )
    size = max(size, 2 * scale.pixel_size)
    context.warn(
        f"This model classifies objects, so the image is divided into segments of {size:.3g} "
        f"{scale.unit}. To classify your own crowns or parcels, give the model to 'Classify objects'."
    )
    parts, scores = [], [np.full((len(legend), 1), np.nan, np.float32)]
    with draft_folder(Path(tempfile.gettempdir()), mode=0o700) as folder:
        labels, kept = str(folder / "segments.tif"), scores if paths.probabilities else None
        with closing(
            segments(reader.scene, size, "", labels, region, context.part(0, 0.9))
        ) as made:
            while shapes := [each.wkb for each in islice(made, _SEGMENTS_AT_ONCE)]:
                parts.append(
                    classify_objects(model, reader, shapes, context.part(0, 0), None, kept)
                )
        found = ObjectClasses.joined(parts)
        log_objects(parts, reader, context)
        # For each output, the values by segment number.
        inside = np.where(found.classes == NODATA, NODATA, ~found.outside)
        tables = [
            np.insert(found.classes, 0, NODATA)[None],
            np.insert(found.confidence, 0, np.nan)[None],
            np.hstack(scores),
            np.insert(inside, 0, NODATA)[None],
        ]
        layouts = paths.layouts(legend)
        wanted = [pair for pair in zip([*layouts[:3], layouts[-1]], tables) if pair[0][0]]

        def paint(tile: Window) -> list[np.ndarray]:
            top, left, _, _ = crop.in_output(tile)
            with gdal_errors("read the segments"):
                numbers = gdal.Open(labels).ReadAsArray(left, top, tile.width, tile.height)
            return [table[:, numbers] for _, table in wanted]

        tiles, outputs = (
            runner.tiles(crop.window, 64 + 8 * len(legend)),
            [output for output, _ in wanted],
        )
        for _ in write_tiles(paint, tiles, outputs, crop, context.part(0.9, 1)):
            pass
