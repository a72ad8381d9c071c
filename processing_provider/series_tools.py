"""What the tools that read a series of dates share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..algorithms.options import MASK_CODINGS
from . import parameters as p
from .tool import Tool

if TYPE_CHECKING:
    from ..algorithms.series.series import Series
    from .call import ToolCall


class SeriesTool(Tool):
    """A tool that reads several dates and their cloud masks."""

    section = "Dates"

    def settings(self) -> Sequence[p.Parameter]:
        raise NotImplementedError

    def outputs(self) -> Sequence[p.Parameter]:
        raise NotImplementedError

    def parameters(self) -> Sequence[p.Parameter]:
        layers_help = (
            "Give one layer for each date, or a stack whose bands have dates. Nodata is cloud."
        )
        masks_help = (
            "Give one mask for each layer, or one band for each date. Masks with dates are matched "
            "by date, and others in order. SCL and QA_PIXEL bands can be used as they are."
        )
        dates_help = (
            "Type them, like 2021-05-01, 2021-06-30, only if the metadata and the names do not give "
            "them. Use the order of the layers, or of the bands of a stack."
        )
        values_help = (
            "Automatic recognises SCL and QA_PIXEL bands. In other masks it takes 0 as cloud, unless "
            "the mask is named like 'clouds' and the images clearly show the opposite."
        )
        range_help = "dates are left out. Type a day, a month or a year, like 2021-06-30 or 2021."
        return [
            p.rasters("LAYERS", "Layers", layers_help),
            p.rasters("MASKS", "Cloud masks", masks_help, optional=True),
            *self.settings(),
            p.text("START", "First date", f"Earlier {range_help}"),
            p.text("END", "Last date", f"Later {range_help}"),
            p.text("DATES", "Dates", dates_help),
            *p.advanced(
                p.optional(p.choice("MASK_VALUES", "Mask values", values_help, MASK_CODINGS))
            ),
            p.fill(),
            *p.region(),
            *self.outputs(),
        ]

    def series(self, call: ToolCall, needs_dates: bool) -> Series:
        from ..algorithms.series.series import Series

        return Series(
            call.rasters("LAYERS"),
            call.rasters("MASKS"),
            call.text("DATES"),
            call.text("START"),
            call.text("END"),
            call.text("MASK_VALUES") or "automatic",
            needs_dates,
            call.run_context,
        )
