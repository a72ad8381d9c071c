"""The tool that makes a cloud-free image from several dates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.options import COMPOSITES
from .. import parameters as p
from ..series_tools import SeriesTool

if TYPE_CHECKING:
    from ..call import ToolCall


class CompositeTool(SeriesTool):
    """Makes one cloud-free image from the clear dates of each pixel.

    The median suits most uses, and is little affected by clouds that a mask missed. Greenest takes
    all bands from the date with the highest NDVI, and latest takes them from the last clear date.

    Bands are matched by name. The result has the finest grid in the first layer's CRS. A pixel with
    no clear date is nodata.
    """

    key = "composite"
    title = "Cloud-free composite"
    keywords = "composite, median, cloud, mosaic, best pixel, greenest, dates, multitemporal"

    def settings(self) -> list[p.Parameter]:
        return [p.choice("METHOD", "Method", "It combines a pixel's clear dates.", COMPOSITES)]

    def outputs(self) -> list[p.Parameter]:
        count_help = "It counts the dates on which a pixel has a value in every band."
        return [
            p.raster_output("OUTPUT", "Composite", "It has the bands of one date."),
            p.raster_output("COUNT", "Clear dates", count_help, optional=True),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.series import write_composite

        method = call.choice("METHOD")
        series = self.series(call, needs_dates=method == "latest")
        paths = call.path("OUTPUT"), call.output("COUNT")
        write_composite(series, *paths, method, call.region, call.run_context)
