"""The section of a report that says which dates mattered."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import comma_list
from ..training.date_importance import DateImportance
from .html import Html, note, percent, section, tag
from .plots import bars, shortened

_DATES_SHOWN = 60


def dates_section(dates: Sequence[DateImportance]) -> Html | None:
    if len(dates) < 2:
        return None
    ranked = sorted(dates, key=lambda date: -date.importance)
    shown = [date for date in dates if date in ranked[:_DATES_SHOWN]]
    if all(date.date[:4].isdigit() for date in shown):
        shown.sort()
    best = [date.date for date in ranked[: min(3, len(dates) // 2)]]
    return section(
        "Dates",
        tag("p", f"Of the {len(dates)} dates, these mattered most: {comma_list(best)}."),
        bars(
            "Importance of the dates",
            [f"{shortened(date.date, 26)} ({percent(date.clear, 0)} clear)" for date in shown],
            [date.importance for date in shown],
            [percent(date.importance) for date in shown],
        ),
        note(
            "Each bar is the date's importance in a random forest on the clear values of the "
            "training pixels. Correlated dates share their importance. The figure in brackets "
            "is the proportion of the training pixels that were clear."
        ),
    )
