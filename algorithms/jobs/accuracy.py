"""Assesses the accuracy of a class map against reference sites or a reference raster."""

from __future__ import annotations

from dataclasses import replace

from ..assessment.areas import tally_map
from ..assessment.map_accuracy import against_raster, against_sites
from ..assessment.result import Assessment
from ..context import RunContext
from ..errors import counted
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..reports.assessment import assessment_report
from ..reports.html import save_page
from ..samples.sites import SiteLayer
from ..samples.strata import as_reference, listed_strata, unsure_points
from ..staging import staged


def assess(
    source: RasterInput,
    reference: SiteLayer | RasterInput,
    stratified: bool = False,
    report: str | None = None,
    context: RunContext | None = None,
    settings: dict[str, str] | None = None,
) -> Assessment:
    """Assess a class map, and write the report if a path is given.

    `stratified` says that the sites are a stratified random sample. The output of 'Stratified
    random sample' is recognised without it.
    """
    context = context or RunContext()
    if isinstance(reference, SiteLayer):
        reference = as_reference(reference)
        if unsure := unsure_points(reference):
            context.warn(
                f"Left out as unsure: {counted(len(unsure), 'point')}. Maps are often wrong at such "
                "points, so the accuracy may be too high."
            )
    strata = listed_strata(reference, stratified) if isinstance(reference, SiteLayer) else None
    if strata:
        context.info("The points are weighted by the strata that they were drawn in.")
    stratified = stratified or bool(strata)
    class_map = ClassMap(source, context.part(0, 0.2))
    truth = reference if isinstance(reference, SiteLayer) else ClassMap(reference)
    with staged([report], [*class_map.files, *truth.files]) as (page,):
        tally = tally_map(class_map, context.part(0.2, 0.5)) if stratified or page else None
        if isinstance(truth, SiteLayer):
            weighting = tally if stratified else None
            result = against_sites(class_map, truth, strata, weighting, context.part(0.5, 1))
        else:
            if stratified:
                context.warn("A raster is not a stratified sample, so areas get no intervals.")
            result = against_raster(class_map, truth, context.part(0.5, 1))
        result = replace(result, tally=tally)
        context.info(f"{result.best.summary()} Kappa: {result.best.kappa:.3f}.")
        if page:
            save_page(assessment_report(result, context.warnings, settings or {}), page)
        context.check()
    return result
