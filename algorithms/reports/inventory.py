"""The report of an inventory's totals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import counted
from ..regression.scores import score
from ..stands.estimation import ENOUGH_PLOTS
from ..stands.totals import FEW_PLOTS, NO_DATA, NO_PLOTS, OWN_PLOTS, InventoryTotals
from . import html
from .fit_plot import fit_plot
from .html import Html, note, number, percent, rounded, section, table, tag
from .plots import ranges

_ROWS_SHOWN, _ROWS_DRAWN = 500, 40


def inventory_report(
    result: InventoryTotals, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    return html.page(
        f"Inventory totals of {result.field}",
        _summary(result),
        _compartments(result),
        _map_errors(result),
        _method(result),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _with_margin(value: float, margin: float) -> str:
    digits = max(html.decimals(max(margin, abs(value) / 1000)) - 1, 0)
    return f"{number(value, digits)} ± {number(margin, digits)}"


def _summary(result: InventoryTotals) -> Html:
    plots, clusters = result.plots.observed.size, np.unique(result.plots.cluster).size
    sample = counted(plots, "field plot") + (
        f" in {clusters:,} clusters" if clusters < plots else ""
    )
    relative = result.margin / abs(result.total) if result.total else np.nan
    return html.join(
        html.headline(
            (_with_margin(result.total, result.margin), "total"),
            (
                _with_margin(float(result.whole.mean), float(result.whole.margin)),
                "mean per hectare",
            ),
            (f"± {percent(relative)}", "margin of error"),
            (f"{rounded(result.hectares)} ha", "area"),
        ),
        tag(
            "p",
            f"The map '{result.map_name}' alone gives a total of {rounded(result.map_total)}. It was "
            f"corrected with {sample}. Each ± is half of a 95 % confidence interval.",
        ),
    )


def _compartments(result: InventoryTotals) -> Html | None:
    columns = result.columns
    count = columns["compartment"].size
    if count == 1:
        return None
    header = ["Compartment", "Hectares", "Plots", "Mean per ha", "95 % interval", "Total"]
    digits = {name: html.decimals(np.nanmedian(columns[name])) for name in ("mean", "total")}

    def figures(name: str, row: int) -> list[str]:
        value, low, high = (
            number(columns[name + ending][row], digits[name]) for ending in ("", "_low", "_high")
        )
        return [value, "–" if columns["method"][row] == NO_DATA else f"{low} to {high}"]

    area_digits = html.decimals(result.hectares / count)
    rows = [
        [
            columns["compartment"][row],
            number(columns["hectares"][row], area_digits),
            number(columns["plots"][row]),
            *figures("mean", row),
            *figures("total", row),
            columns["method"][row],
        ]
        for row in range(min(count, _ROWS_SHOWN))
    ]
    drawn = np.flatnonzero(columns["method"] != NO_DATA)
    chart = None
    if drawn.size <= _ROWS_DRAWN:
        spans = zip(*(columns[name][drawn].tolist() for name in ("mean_low", "mean", "mean_high")))
        names, crosses = (columns[name][drawn].tolist() for name in ("compartment", "map_mean"))
        chart = html.join(
            ranges(f"Mean {result.field} per hectare", names, list(spans), crosses),
            note("A dot is the estimate, with its 95 % interval. A cross is the map alone."),
        )
    return section(
        "Compartments",
        table([*header, "95 % interval", "Method"], rows),
        note(f"These are the first {_ROWS_SHOWN} of {count:,}.") if count > _ROWS_SHOWN else None,
        chart,
    )


def _map_errors(result: InventoryTotals) -> Html:
    plots = result.plots
    scores = score(plots.observed, plots.mapped)
    figures = [
        rounded(plots.observed.mean()),
        rounded(plots.mapped.mean()),
        f"{number(scores.bias, html.decimals(scores.rmse))} ({percent(scores.relative_bias)})",
        f"{rounded(scores.rmse)} ({percent(scores.relative_rmse)})",
    ]
    trained = result.held_out_rmse and (
        " These plots trained the map, so it fits them better than other ground. For the estimates, "
        f"its errors were enlarged to its cross-validated RMSE of {rounded(result.held_out_rmse)}."
    )
    return section(
        "The map at the plots",
        table(["Plots", "Field mean", "Map mean", "Bias", "RMSE"], [[scores.rows, *figures]]),
        fit_plot(plots.mapped, plots.observed, "Map", f"Field {result.field}", diagonal=True),
        note("Bias is the mean of map minus field. Percentages are of the field mean.", trained),
    )


def _method(result: InventoryTotals) -> Html:
    borrowing = (
        f"'{FEW_PLOTS.capitalize()}' and '{NO_PLOTS}': with fewer than {ENOUGH_PLOTS} plots or "
        "clusters, the correction is predicted from all plots, and moved towards the compartment's "
        "own. The interval includes how much the map's bias differs between compartments. It holds "
        "on average over such compartments, and may miss one that is unlike the others."
    )
    borrows = np.isin(result.columns["method"], [FEW_PLOTS, NO_PLOTS]).any()
    return section(
        "Method",
        tag(
            "p",
            f"The model-assisted estimator ('{OWN_PLOTS}') adds the mean of field minus map at the "
            "plots to the map's mean. It is valid for a biased map, but the plots must be a random "
            "or systematic sample. The intervals leave out errors of the area and of the volume or "
            "biomass equations.",
        ),
        tag("p", borrowing) if borrows else None,
    )
