"""The tool that makes a regular time series and its seasonal statistics."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.options import SEASON_STARTS
from .. import parameters as p
from ..series_tools import SeriesTool

if TYPE_CHECKING:
    from ..call import ToolCall


class TimeSeriesTool(SeriesTool):
    """Makes a regular series with no cloud gaps, and statistics of each pixel's growing season.

    Gaps are filled by linear interpolation in time. The statistics are the mean, minimum, peak and
    amplitude, the days of green-up, peak and senescence, and the length of the season. Green-up and
    senescence are where the curve crosses half its amplitude. NDVI is added if the layers have red
    and near infrared bands. A series of several years gives the statistics of its average year.

    The statistics have the same names in every year, so a model that is trained on them can be
    applied to another year. To classify a single year, give the cloudy dates to 'Classify image'.
    """

    key = "timeseries"
    title = "Time series and seasons"
    keywords = "time series, phenology, gap filling, interpolation, season, green-up, ndvi, dates"

    def settings(self) -> list[p.Parameter]:
        step_help = "By default, it is the median interval between the dates."
        start_help = (
            "Day 1 of the seasonal statistics is the first of this month. Choose a month between "
            "two growing seasons. Automatic is January north of the equator, and July south of it."
        )
        start = p.choice("SEASON_START", "Start of the seasonal year", start_help, SEASON_STARTS)
        return [p.integer("STEP", "Step in days", step_help, None), *p.advanced(p.optional(start))]

    def outputs(self) -> list[p.Parameter]:
        return [
            p.raster_output("OUTPUT", "Regular series", "Each band is named by its date.", True),
            p.raster_output("SEASONS", "Seasonal statistics", "Each statistic is a band.", True),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.series import write_time_series

        write_time_series(
            self.series(call, needs_dates=True),
            call.output("OUTPUT"),
            call.output("SEASONS"),
            call.integer("STEP") if call.has("STEP") else None,
            call.text("SEASON_START") or "automatic",
            call.region,
            call.run_context,
        )
