"""The report of a map's accuracy against reference data."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..assessment.result import Assessment
from ..assessment.stratified import AreaAdjustedAccuracy, Proportion
from ..errors import counted
from . import html
from .accuracy import class_accuracies, class_labels, confusion_matrix, worst_confusion
from .classification import accuracy_headline, area_table
from .html import Html, note, number, percent, section, table, tag
from .pictures import map_picture
from .plots import ranges


def assessment_report(found: Assessment, warnings: Sequence[str], settings: dict[str, str]) -> Html:
    legend, adjusted, tally = found.legend, found.adjusted, found.tally
    if adjusted:
        body = [
            section("Error-adjusted areas", _areas(found, adjusted)),
            section("Accuracy by class", _accuracies(found, adjusted)),
            section("Confusion matrix", confusion_matrix(found.counted, legend, "Points")),
            section(
                "Confusion matrix by area",
                confusion_matrix(adjusted.confusion, legend, "Percent of the map's area", 100, 2),
            ),
        ]
    else:
        body = [
            section("Accuracy by class", class_accuracies(found.counted, legend)),
            section("Confusion matrix", confusion_matrix(found.counted, legend)),
            *([section("Class areas", area_table(tally, legend))] if tally else []),
        ]
    return html.page(
        f"Accuracy of {found.map_name}",
        _answer(found),
        body,
        tally and section("Map", map_picture(tally, legend)),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _answer(found: Assessment) -> Html:
    best, name, pixels = found.best, f"‘{found.reference_name}’", round(found.counted.total)
    overall, kappa = (percent(best.overall), "overall accuracy"), (number(best.kappa, 2), "kappa")
    mean_f1, missed = (
        (percent(best.mean_f1), "mean F1 of the classes"),
        best.missed_classes_warning(),
    )
    caution = tag("p", missed, class_="caution") if missed else None
    if found.adjusted:
        reach = f"± {100 * found.adjusted.overall.reach:.1f}", "points, 95 % interval"
        headline = html.join(caution, html.headline(overall, reach, mean_f1, kappa))
        basis = f"Estimated from the {counted(pixels, 'point')} of {name}, a stratified sample."
        caveat = (
            "Each point is weighted by the area that it stands for. Counted plainly, "
            f"{percent(found.counted.overall)} of the points are right."
        )
    elif found.estimate:
        headline = accuracy_headline(found.estimate)
        sites = counted(found.estimate.units, "site")
        basis = f"Measured on {counted(pixels, 'pixel')} in {sites} of {name}."
        caveat = (
            "These figures hold for places like the tested sites, and are too high if the map was "
            "trained on them. Areas get intervals only from a stratified random sample."
        )
    else:
        headline = html.join(caution, html.headline(overall, mean_f1, kappa))
        basis = f"Counted on all {counted(pixels, 'pixel')} that the map shares with {name}."
        caveat = "This is agreement with a raster that has errors of its own. Nothing was sampled."
    worst = worst_confusion(best) or "No tested pixel was wrong."
    return html.join(headline, tag("p", f"{basis} {worst}"), note(f"{caveat} {found.pairing}"))


def _areas(found: Assessment, adjusted: AreaAdjustedAccuracy) -> Html:
    mapped, unit = found.mapped_areas, "hectares" if found.in_hectares else "pixels"
    total = float(mapped.sum())
    digits = 0 if total >= 1e4 else 1 if total >= 100 else 3
    spans = [
        (total * max(share - reach, 0), total * share, total * min(share + reach, 1))
        for share, reach in adjusted.areas
    ]
    rows = [
        [
            label,
            number(own, digits),
            number(total * share, digits),
            "± " + number(total * reach, digits),
            percent(share),
        ]
        for label, own, (share, reach) in zip(
            class_labels(found.counted, found.legend), mapped, adjusted.areas
        )
    ]
    return html.join(
        table(["Class", f"Mapped {unit}", f"Adjusted {unit}", "95 % interval", "Share"], rows),
        ranges(f"Area in {unit}", found.counted.names, spans, mapped.tolist()),
        note(
            "Dots and lines are the adjusted areas with their intervals; crosses are the mapped "
            "areas. Quote the adjusted ones: they correct for what the sample shows the map to miss "
            "and to add. An interval is too narrow where a large stratum's few points show no error."
        ),
    )


def _accuracies(found: Assessment, adjusted: AreaAdjustedAccuracy) -> Html:
    def with_reach(figure: Proportion) -> str:
        known = not math.isnan(figure.value)
        return f"{100 * figure.value:.1f} ± {percent(figure.reach)}" if known else "–"

    labels, scores = class_labels(found.counted, found.legend), adjusted.confusion.f1
    columns = labels, adjusted.users, adjusted.producers, scores, found.counted.mapped
    rows = [
        [label, with_reach(users), with_reach(producers), percent(f1), number(points)]
        for label, users, producers, f1, points in zip(*columns)
    ]
    return html.join(
        table(["Class", "User's accuracy", "Producer's accuracy", "F1", "Points on it"], rows),
        note("Weighted by area, with 95 % intervals."),
    )
