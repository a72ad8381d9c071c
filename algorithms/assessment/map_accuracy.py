"""A class map's accuracy against reference sites or a reference raster."""

from __future__ import annotations

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..raster import runner
from ..raster.classmap import ClassMap
from ..raster.tally import MapTally
from ..raster.window import Window
from ..samples.labels import Labels, read_labels
from ..samples.pixels import Exclusions, LabelledPixels, labelled_pixels
from ..samples.rasterise import rasterise
from ..samples.sites import SiteLayer
from ..samples.strata import Strata
from .class_matching import lay_out_matrix
from .confusion import Confusion
from .pairing import describe_pairing, refuse_background
from .reference import compare_with_reference
from .result import Assessment
from .stratified import AreaAdjustedAccuracy, adjust

# A reference with more pixels than this is subsampled evenly.
_MAX_PIXELS = 8_000_000
_FEW_POINTS = 20


def against_raster(class_map: ClassMap, truth: ClassMap, context: RunContext) -> Assessment:
    """Compare every pixel of the map that the reference raster covers."""
    legend, aligned = class_map.legend, truth.on(class_map.grid)
    shape = len(legend) + 2, len(truth.legend) + 2
    covered = truth.grid.footprint(truth.grid.window, class_map.grid)
    # A footprint is found from a few points, which is only safe without reprojection.
    window = class_map.grid.window
    window = covered.clipped(window) if truth.grid.same_crs(class_map.grid) else window

    def count(tile: Window) -> np.ndarray:
        cells = (class_map.read(tile).astype(np.intp) + 1) * shape[1] + aligned.read(tile) + 1
        return np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)

    counts = np.sum([*runner.run(count, runner.tiles(window, 64), context)], axis=0)
    if counts[0, 1:-1].any():
        lost = counted(int(counts[0, 1:-1].sum()), "pixel")
        context.warn(f"Left out of '{truth.name}': {lost} on the map's nodata.")
    counts = counts[1:, 1:-1]
    if not counts.any():
        raise CanopyError(f"'{truth.name}' has no class on any valid pixel of the map.")
    labels = Labels(truth.legend, np.zeros(0, int), True)
    layout = lay_out_matrix(legend, labels, np.flatnonzero(counts.any(axis=0)), context)
    pairing = describe_pairing(legend, labels, layout, counts, context)
    lacking = layout.reference >= len(legend)
    refuse_background(truth.legend, lacking, counts.sum(axis=0), truth.name)
    rows, columns = np.nonzero(counts)
    confusion = Confusion.tally(
        layout.names, layout.mapped[rows], layout.reference[columns], counts[rows, columns]
    )
    return Assessment(class_map.name, truth.name, legend, confusion, pairing)


def against_sites(
    class_map: ClassMap,
    layer: SiteLayer,
    strata: Strata | None,
    tally: MapTally | None,
    context: RunContext,
) -> Assessment:
    """Compare the map with reference sites.

    With a `tally`, points are weighted by the areas of `strata`, or else of the map's classes.
    """
    labels, legend = read_labels(layer, context), class_map.legend
    left_out = Exclusions(layer, labels, context)
    limit, part = _MAX_PIXELS // len(labels.legend), context.part(0, 0.3)
    pixels = labelled_pixels(layer, labels, class_map.grid, limit, left_out, part, every_point=True)
    mapped = class_map.at(pixels.rows, pixels.columns, context.part(0.3, 1))
    accuracy, pairing = compare_with_reference(legend, mapped, pixels, labels, left_out, context)
    adjusted = None
    if tally:
        adjusted = _adjust(class_map, layer, labels, pixels, mapped, strata, tally, context)
    if adjusted and strata and accuracy.confusion.overall == 1:
        context.warn(
            f"Every point agrees with the map. Does the field '{layer.class_field}' hold what was "
            "found at each point, or still the map's own class?"
        )
    masked = _masked_areas(class_map, layer, strata, context) if adjusted and strata else None
    names, counts = (class_map.name, layer.name), accuracy.confusion
    return Assessment(*names, legend, counts, pairing, accuracy, adjusted, masked_areas=masked)


def _masked_areas(
    class_map: ClassMap, layer: SiteLayer, strata: Strata, context: RunContext
) -> np.ndarray | None:
    """The area of each class inside the sample's mask, from all its points. None without a mask."""
    total, grid, done = layer.sites[0].mask_area, class_map.grid, context.part(1, 1)
    if not isinstance(total, (int, float)):
        return None
    owner, pixel = rasterise([site.wkb for site in layer.sites], grid, done).runs.pixels()
    classes = class_map.at(*np.divmod(pixel, grid.width), done)
    areas = (total * strata.sizes / np.bincount(strata.of_site))[strata.of_site[owner]]
    return np.bincount(classes[classes >= 0], areas[classes >= 0], len(class_map.legend) + 1)


def _adjust(
    class_map: ClassMap,
    layer: SiteLayer,
    labels: Labels,
    pixels: LabelledPixels,
    map_classes: np.ndarray,
    strata: Strata | None,
    tally: MapTally,
    context: RunContext,
) -> AreaAdjustedAccuracy | None:
    legend, grid = class_map.legend, class_map.grid
    runs, dimensions = rasterise([site.wkb for site in layer.sites], grid, context.part(1, 1))
    if (dimensions > 0).any():
        context.warn(
            "Drawn polygons and lines are not a stratified random sample, so areas get no "
            "intervals. 'Stratified random sample' makes one."
        )
        return None
    classes = pixels.classes[map_classes >= 0]
    names, rows, columns = lay_out_matrix(legend, labels, np.unique(classes), context)
    mapped, truth = rows[map_classes[map_classes >= 0]], columns[classes]
    if strata:
        titles, of_site, sizes = strata
        # Points off the map, labelled or not, show how much of their stratum the map lacks.
        owner, pixel = runs.pixels()
        on_map = owner[class_map.at(*np.divmod(pixel, grid.width), context.part(1, 1)) >= 0]
        off_map = np.setdiff1d(np.flatnonzero(dimensions == 0), on_map)
        stratum = of_site[np.append(pixels.sites[map_classes >= 0], off_map)]
        mapped, truth = (np.append(each, np.full(off_map.size, -1)) for each in (mapped, truth))
    else:
        titles, stratum = [*legend.names, "Unclassified"], map_classes[map_classes >= 0]
        sizes = (tally.pixels if tally.square_metres is None else tally.square_metres).astype(float)
    counts = np.bincount(stratum, minlength=sizes.size)
    unsampled = np.flatnonzero((counts == 0) & (sizes > 0))
    if unsampled.size:
        context.warn(
            f"No labelled point lies in {comma_list(titles[index] for index in unsampled)}, so the "
            f"estimates leave out {sizes[unsampled].sum() / sizes.sum():.2%} of the area."
        )
    undersampled = [title for title, count in zip(titles, counts) if 0 < count < _FEW_POINTS]
    if undersampled:
        context.warn(
            f"Fewer than {_FEW_POINTS} points lie in {comma_list(undersampled)}, so intervals are rough."
        )
    return adjust(names, mapped, truth, stratum, sizes)
