"""The report of the transitions between two class maps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..area_units import AreaUnit
from ..change.transitions import MapPair, Transitions
from ..legend import Legend
from ..raster.tally import MapTally
from . import html
from .accuracy import CROWDED
from .change import UNCHECKED_AREAS
from .html import Html, note, percent, section, swatch, table, tag
from .pictures import map_picture
from .plots import bars

_LARGEST = 10


def transitions_report(
    maps: MapPair,
    result: Transitions,
    legend: Legend,
    tally: MapTally,
    warnings: Sequence[str],
    settings: dict[str, str],
) -> Html:
    total = result.matrix.sum()
    unit = AreaUnit.for_amounts(total, result.unit)
    figures = [
        (percent(result.changed / total), "of the area changed its class"),
        (unit.text(result.changed), "changed"),
    ]
    advice = (
        "Every error in either map counts as a change here. To leave most of them out, give the "
        "result of 'Detect change' as the change map."
    )
    if result.overruled is not None:
        figures.append((unit.text(result.overruled), "left out as noise"))
        advice = (
            "Where the class maps differ but the change map shows no change, the difference is "
            "taken as classification noise, and the pixel keeps its first class."
        )
    unclassified = (
        f"A further {unit.text(result.unclassified)} are unclassified in one of the "
        "maps, and are not in the matrix."
    )
    return html.page(
        f"Transitions from {maps.before.name} to {maps.after.name}",
        html.headline(*figures),
        note(advice),
        section("Map", map_picture(tally, legend)),
        _largest_changes(result, unit),
        section(
            "Transition matrix",
            note(f"Areas in {unit.symbol}. The first map is in rows and the second is in columns."),
            _matrix(result, unit),
            note(unclassified) if result.unclassified else None,
        ),
        section("Gains and losses", _balance(result, unit), note(UNCHECKED_AREAS)),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _largest_changes(result: Transitions, unit: AreaUnit) -> Html | None:
    areas = (result.matrix - np.diag(np.diag(result.matrix))).ravel()
    cells = np.argsort(-areas, kind="stable")[: min(np.count_nonzero(areas), _LARGEST)].tolist()
    if not cells:
        return None
    captions = [unit.text(area) for area in areas[cells]]
    names = [result.name(cell) for cell in cells]
    return section("Largest changes", bars("Largest changes", names, list(areas[cells]), captions))


def _matrix(result: Transitions, unit: AreaUnit) -> Html:
    matrix, classes = result.matrix, result.classes.classes

    def cell(area: float, colour: str = "") -> Html:
        style = f"background:rgba({colour},{0.08 + 0.5 * (area / matrix.max()) ** 0.4:.2f})"
        if not area:
            return tag("span", "0", style="color:#a9b3ad")
        return tag("span", unit.number(area), style=style if colour else None)

    rows = [
        [
            swatch(entry.colour, entry.name),
            *(cell(a, "150,160,154" if n == row else "214,84,54") for n, a in enumerate(areas)),
            cell(areas.sum()),
        ]
        for row, (entry, areas) in enumerate(zip(classes, matrix))
    ]
    rows.append([html.join("Total"), *map(cell, (*matrix.sum(axis=0), matrix.sum()))])
    header = ["From ↓  To →", *(tag("span", name) for name in (*result.classes.names, "Total"))]
    return table(header, rows, "matrix crowded" if len(classes) > CROWDED else "matrix")


def _balance(result: Transitions, unit: AreaUnit) -> Html:
    matrix = result.matrix
    rows = [
        [
            swatch(entry.colour, entry.name),
            *(unit.number(area) for area in (before, before - kept, after - kept, after)),
            ("+" if after >= before else "") + unit.number(after - before),
        ]
        for entry, before, after, kept in zip(
            result.classes.classes, matrix.sum(axis=1), matrix.sum(axis=0), np.diag(matrix)
        )
    ]
    titles = (f"{title} ({unit.symbol})" for title in ("Before", "Lost", "Gained", "After", "Net"))
    return table(["Class", *titles], rows)
