"""The tool that grows points and plots into polygons."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.options import TOLERANCE
from .. import parameters as p
from .. import sinks
from ..families import (
    site_field_parameters,
    training_parameters,
)
from ..tables import renamed_for
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class GrowSamplesTool(Tool):
    """Grows points or field plots into polygons of connected pixels that look like them.

    Each polygon keeps its site's fields. Pixels that two classes reach are left out. Polygons of
    one class that touch get the same value in the field 'group', so that validation can hold
    them out together.

    Grown pixels resemble their seed by design. Train on them, but validate on other sites.
    """

    key = "growsamples"
    title = "Grow samples"
    section = "Samples"
    keywords = "region growing, seed, roi, magic wand, field plots, training polygons"

    def parameters(self) -> Sequence[p.Parameter]:
        radius_help = (
            "Each point is the centre of a circular plot, all of which is kept. 0 starts from one "
            "pixel. For an image with no CRS it is in pixels."
        )
        tolerance_help = (
            "How unlike the seed a pixel may be, in standard deviations of the image. Lower gives "
            "smaller, purer polygons."
        )
        size_help = "Empty means 100 pixels, or four times the plot if that is more."
        return [
            p.image(),
            *training_parameters(),
            p.number("RADIUS", "Plot radius in metres", radius_help, 0),
            p.number("TOLERANCE", "Tolerance", tolerance_help, TOLERANCE),
            p.integer("MAX_PIXELS", "Size limit in pixels", size_help, None),
            p.mask(),
            *p.advanced(*site_field_parameters(), p.bands("The bands to compare.")),
            p.fill(),
            sinks.vector_output("OUTPUT", "Grown samples", "In the image's CRS.", p.POLYGONS),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.samples.plots import grow_samples
        from ..site_features import SiteFeatures

        sites = SiteFeatures(call, "TRAINING")
        with sinks.outputs(call) as out:
            samples, labels = grow_samples(
                call.scene(),
                sites.layer,
                call.number("RADIUS"),
                call.number("TOLERANCE"),
                call.integer("MAX_PIXELS") if call.has("MAX_PIXELS") else None,
                call.text("BANDS"),
                call.run_context,
            )
            # The field that grouped the sites is part of the new group.
            carried = [
                f
                for f in sites.fields
                if f.name() != sites.layer.group_field or f.name().lower() != "group"
            ]
            features = (
                (wkb, [*(sites.features[site][field.name()] for field in carried), group, pixels])
                for site, wkb, pixels, group in samples
            )
            kept = renamed_for(
                carried, {"group", "pixels"} - {call.text("FIELD")}, call.run_context
            )
            columns: list[sinks.Column] = [*kept, ("group", int), ("pixels", int)]
            out.write("OUTPUT", columns, features, "MultiPolygon", style=sites.style(labels))
