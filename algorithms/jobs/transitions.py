"""The transitions between the classes of two maps."""

from __future__ import annotations

from ..change.transitions import MapPair, Transitions, count_transitions, write_transitions
from ..context import RunContext
from ..raster.scene import RasterInput
from ..reports.html import save_page
from ..reports.transitions import transitions_report
from ..samples.region import Region
from ..staging import staged


def transitions(
    before: RasterInput,
    after: RasterInput,
    output: str | None,
    changed: RasterInput | None = None,
    report: str | None = None,
    region: Region | None = None,
    context: RunContext | None = None,
    settings: dict[str, str] | None = None,
) -> Transitions:
    """Write the from-to map of two class maps, and return their transition matrix.

    Where the change map `changed` shows no change, a pixel keeps its class in `before`.
    """
    context, region = context or RunContext(), region or Region()
    maps = MapPair(before, after, changed, context.part(0, 0))
    with staged([output, report], [*maps.files, *region.files]) as (path, page):
        crop = region.on(maps.grid, context)
        result = count_transitions(maps, crop, context.part(0, 0.4))
        drawn = write_transitions(maps, result, path, crop, context.part(0.4, 1))
        if page:
            markup = transitions_report(maps, result, *drawn, context.warnings, settings or {})
            save_page(markup, page)
    return result
