"""Change between two dates: normalisation, detection and class transitions."""

from __future__ import annotations

from ..change.detection import ChangePaths, Detection, fit_detector, write_change
from ..change.normalisation import Normalisation, fit_normalisation, write_normalised
from ..change.pair import ImagePair
from ..context import RunContext
from ..reports.change import detection_report, normalisation_report
from ..reports.html import save_page
from ..samples.region import Region
from ..staging import staged


def normalise(
    pair: ImagePair,
    output: str,
    report: str | None = None,
    by_position: bool = False,
    region: Region | None = None,
    context: RunContext | None = None,
    settings: dict[str, str] | None = None,
) -> Normalisation:
    """Write the pair's first image in the units of its second, fitted on the unchanged pixels."""
    context, region = context or RunContext(), region or Region()
    with staged([output, report], [*pair.files, *region.files]) as (path, page):
        crop = region.on(pair.grid, context)
        result = fit_normalisation(pair, by_position, context.part(0, 0.2))
        write_normalised(pair, result, path, crop, context.part(0.2, 1))
        if page:
            save_page(normalisation_report(pair, result, context.warnings, settings or {}), page)
    return result


def detect_change(
    pair: ImagePair,
    paths: ChangePaths,
    report: str | None = None,
    threshold: float | None = None,
    red: int = 0,
    nir: int = 0,
    region: Region | None = None,
    context: RunContext | None = None,
    settings: dict[str, str] | None = None,
) -> Detection:
    """Map the change from the pair's first image to its second.

    `threshold` is a magnitude, and is set above the noise by default. `red` and `nir` are band
    numbers in both images, for files that do not name their bands.
    """
    context, region = context or RunContext(), region or Region()
    pair.require_time_order()
    with staged([report, *paths], [*pair.files, *region.files]) as (page, *drafts):
        crop = region.on(pair.grid, context)
        detector = fit_detector(pair, threshold, red, nir, context.part(0, 0.2))
        result = write_change(pair, detector, ChangePaths(*drafts), crop, context.part(0.2, 1))
        if page:
            save_page(detection_report(pair, result, context.warnings, settings or {}), page)
    return result
