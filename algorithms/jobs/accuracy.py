"""Any class map against reference sites or a reference raster."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..assessment.areas import tally_map
from ..assessment.assessed import Assessed
from ..assessment.confusion import Confusion
from ..assessment.pairing import describe_pairing
from ..assessment.stratified import Adjusted, adjust
from ..assessment.tally import MapTally
from ..errors import CanopyError, counted, listed
from ..progress import Progress
from ..raster import runner
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..raster.window import Window
from ..reports.assessment import assessment_report
from ..reports.html import save_page
from ..samples.labels import (
    Labels,
    place_classes,
    read_labels,
)
from ..samples.pixels import LeftOut, Pixels, labelled_pixels
from ..samples.rasterise import rasterise
from ..samples.sites import SiteLayer
from ..samples.strata import Strata, as_reference, listed_strata
from ..staging import staged
from .reference import compare_and_pair

# Past this many reference pixels, an even sample stands for the rest.
_MOST_PIXELS = 8_000_000
_FEW_POINTS = 20


def assess(
    source: RasterInput,
    reference: SiteLayer | RasterInput,
    stratified: bool = False,
    report: str | None = None,
    progress: Progress | None = None,
    settings: dict[str, str] | None = None,
) -> Assessed:
    """`stratified` says that the sites are a stratified random sample. Our own need not say so."""
    progress = progress or Progress()
    if isinstance(reference, SiteLayer):
        reference = as_reference(reference)
    strata = listed_strata(reference, stratified) if isinstance(reference, SiteLayer) else None
    if strata:
        progress.info("The points are weighted by the strata that they were drawn in.")
    stratified = stratified or bool(strata)
    class_map = ClassMap(source, progress.part(0, 0.2))
    truth = reference if isinstance(reference, SiteLayer) else ClassMap(reference)
    with staged([report], [*class_map.files, *truth.files]) as (page,):
        tally = tally_map(class_map, progress.part(0.2, 0.5)) if stratified or page else None
        if isinstance(truth, SiteLayer):
            weighing = tally if stratified else None
            found = _against_sites(class_map, truth, strata, weighing, progress.part(0.5, 1))
        else:
            if stratified:
                progress.warn("A raster is not a stratified sample, so areas get no intervals.")
            found = _against_raster(class_map, truth, progress.part(0.5, 1))
        found = replace(found, tally=tally)
        progress.info(f"{found.best.summary()} Kappa: {found.best.kappa:.3f}.")
        if page:
            save_page(assessment_report(found, progress.warnings, settings or {}), page)
        progress.check()
    return found


def _against_raster(class_map: ClassMap, truth: ClassMap, progress: Progress) -> Assessed:
    """Every pixel of the map that the reference covers."""
    legend, aligned = class_map.legend, truth.on(class_map.grid)
    shape = len(legend) + 2, len(truth.legend) + 2
    covered = truth.grid.footprint(truth.grid.window, class_map.grid)
    # A footprint is found from a few points, which is only safe without reprojection.
    window = class_map.grid.window
    window = covered.clipped(window) if truth.grid.same_crs(class_map.grid) else window

    def count(tile: Window) -> np.ndarray:
        cells = (class_map.read(tile).astype(np.intp) + 1) * shape[1] + aligned.read(tile) + 1
        return np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)

    counts = np.sum([*runner.run(count, runner.tiles(window, 64), progress)], axis=0)
    if counts[0, 1:-1].any():
        lost = counted(int(counts[0, 1:-1].sum()), "pixel")
        progress.warn(f"Left out of '{truth.name}': {lost} on the map's nodata.")
    counts = counts[1:, 1:-1]
    if not counts.any():
        raise CanopyError(f"'{truth.name}' has no class on any valid pixel of the map.")
    labels = Labels(truth.legend, np.zeros(0, int), True)
    placed = place_classes(legend, labels, np.flatnonzero(counts.any(axis=0)), progress)
    pairing = describe_pairing(legend, labels, placed, counts, progress)
    rows, columns = np.nonzero(counts)
    confusion = Confusion.tally(
        placed.names, placed.mapped[rows], placed.reference[columns], counts[rows, columns]
    )
    return Assessed(class_map.name, truth.name, legend, confusion, pairing)


def _against_sites(
    class_map: ClassMap,
    layer: SiteLayer,
    strata: Strata | None,
    tally: MapTally | None,
    progress: Progress,
) -> Assessed:
    """With a `tally`, points are weighted: by `strata`, or else by the map's own classes."""
    labels, legend = read_labels(layer, progress), class_map.legend
    left_out = LeftOut(layer, labels, progress)
    most = _MOST_PIXELS // len(labels.legend)
    pixels = labelled_pixels(
        layer, labels, class_map.grid, most, left_out, progress.part(0, 0.3), every_point=True
    )
    shown = class_map.at(pixels.rows, pixels.columns, progress.part(0.3, 1))
    found, pairing = compare_and_pair(legend, shown, pixels, labels, left_out, progress)
    adjusted = None
    if tally:
        adjusted = _adjust(class_map, layer, labels, pixels, shown, strata, tally, progress)
    if adjusted and strata and found.confusion.overall == 1:
        progress.warn(
            f"Every point agrees with the map. Does the field '{layer.class_field}' hold what was "
            "found at each point, or still the map's own class?"
        )
    return Assessed(class_map.name, layer.name, legend, found.confusion, pairing, found, adjusted)


def _adjust(
    class_map: ClassMap,
    layer: SiteLayer,
    labels: Labels,
    pixels: Pixels,
    shown: np.ndarray,
    strata: Strata | None,
    tally: MapTally,
    progress: Progress,
) -> Adjusted | None:
    legend, grid = class_map.legend, class_map.grid
    runs, dimensions = rasterise([site.wkb for site in layer.sites], grid, progress.part(1, 1))
    if (dimensions > 0).any():
        progress.warn(
            "Drawn polygons and lines are not a stratified random sample, so areas get no "
            "intervals. 'Stratified random sample' makes one."
        )
        return None
    classes = pixels.classes[shown >= 0]
    names, rows, columns = place_classes(legend, labels, np.unique(classes), progress)
    mapped, truth = rows[shown[shown >= 0]], columns[classes]
    if strata:
        titles, of_site, sizes = strata
        # Points off the map, labelled or not, show how much of their stratum the map lacks.
        owner, pixel = runs.pixels()
        on_map = owner[class_map.at(*np.divmod(pixel, grid.width), progress.part(1, 1)) >= 0]
        off_map = np.setdiff1d(np.flatnonzero(dimensions == 0), on_map)
        stratum = of_site[np.append(pixels.sites[shown >= 0], off_map)]
        mapped, truth = (np.append(each, np.full(off_map.size, -1)) for each in (mapped, truth))
    else:
        titles, stratum = [*legend.names, "Unclassified"], shown[shown >= 0]
        sizes = (tally.pixels if tally.square_metres is None else tally.square_metres).astype(float)
    counts = np.bincount(stratum, minlength=sizes.size)
    missed = np.flatnonzero((counts == 0) & (sizes > 0))
    if missed.size:
        progress.warn(
            f"No labelled point lies in {listed(titles[index] for index in missed)}, so the "
            f"estimates leave out {sizes[missed].sum() / sizes.sum():.2%} of the area."
        )
    thin = [title for title, count in zip(titles, counts) if 0 < count < _FEW_POINTS]
    if thin:
        progress.warn(f"Under {_FEW_POINTS} points lie in {listed(thin)}, so intervals are rough.")
    return adjust(names, mapped, truth, stratum, sizes)
