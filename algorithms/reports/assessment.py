"""The report of a map's accuracy against reference data."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..area_units import AreaUnit
from ..assessment.result import Assessment
from ..assessment.stratified import AreaAdjustedAccuracy, Proportion
from ..errors import counted
from . import html
from .accuracy import class_accuracies, class_labels, confusion_matrix, worst_confusion
from .classification import accuracy_headline, area_table
from .html import Html, note, number, percent, section, table, tag
from .pictures import map_picture
from .plots import ranges


def assessment_report(
    result: Assessment, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    legend, adjusted, tally = result.legend, result.adjusted, result.tally
    if adjusted:
        by_area = confusion_matrix(adjusted.confusion, legend, "Percent of the map's area", 100, 2)
        body = [
            section("Error-adjusted areas", _areas(result, adjusted)),
            section("Accuracy by class", _accuracies(result, adjusted)),
            section("Confusion matrix", confusion_matrix(result.counted, legend, "Points")),
            section("Confusion matrix by area", by_area),
        ]
    else:
        body = [
            section("Accuracy by class", class_accuracies(result.counted, legend)),
            section("Confusion matrix", confusion_matrix(result.counted, legend)),
            *([section("Class areas", area_table(tally, legend))] if tally else []),
        ]
    return html.page(
        f"Accuracy of {result.map_name}",
        _summary(result),
        body,
        tally and section("Map", map_picture(tally, legend)),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _summary(result: Assessment) -> Html:
    best, name, pixels = result.best, f"‘{result.reference_name}’", round(result.counted.total)
    overall, kappa = (percent(best.overall), "overall accuracy"), (number(best.kappa, 2), "kappa")
    mean_f1 = percent(best.mean_f1), "mean F1 of the classes"
    caution = html.caution(best.missed_classes_warning())
    if result.adjusted:
        figure = result.adjusted.overall
        interval = f"± {100 * figure.half_width:.1f}", "points, 95 % interval"
        if not _is_symmetric(figure):
            interval = _interval(figure), "95 % interval"
        headline = html.join(caution, html.headline(overall, interval, mean_f1, kappa))
        basis = f"Estimated from the {counted(pixels, 'point')} of {name}, a stratified sample."
        caveat = (
            "Each point is weighted by the area that it stands for. Without weights, "
            f"{percent(result.counted.overall)} of the points are correct."
        )
        if result.masked_areas is not None:
            basis += " The accuracies and areas are those inside the sample's mask."
    elif result.estimate:
        headline = accuracy_headline(result.estimate)
        sites = counted(result.estimate.units, "site")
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
    return html.join(headline, tag("p", f"{basis} {worst}"), note(f"{caveat} {result.pairing}"))


def _is_symmetric(figure: Proportion) -> bool:
    """Whether the interval stays within 0 and 100 %, so that it can be written with ±."""
    return figure.half_width <= min(figure.value, 1 - figure.value)


def _interval(figure: Proportion) -> str:
    low, high = figure.interval
    return f"{100 * low:.1f}–{percent(high)}"


def _areas(result: Assessment, adjusted: AreaAdjustedAccuracy) -> Html:
    chosen = AreaUnit.for_amounts(
        result.mapped_areas.sum(), "ha" if result.in_hectares else "pixels"
    )
    mapped, unit = result.mapped_areas / chosen.size, chosen.name
    total = float(mapped.sum())
    labels = class_labels(result.counted, result.legend)
    digits = 0 if total >= 1e4 else 1 if total >= 100 else 2
    spans, rows = [], []
    for label, area, estimate in zip(labels, mapped, adjusted.areas):
        (proportion, half_width), (low, high) = estimate, estimate.interval
        spans.append((total * low, total * proportion, total * high))
        areas = number(area, digits), number(total * proportion, digits)
        rows.append([label, *areas, "± " + number(total * half_width, digits), percent(proportion)])
    return html.join(
        table(["Class", f"Mapped {unit}", f"Adjusted {unit}", "95 % interval", "Proportion"], rows),
        ranges(f"Area in {unit}", result.counted.names, spans, mapped.tolist()),
        note(
            "Dots and lines are the adjusted areas with their intervals; crosses are the mapped "
            "areas. Quote the adjusted areas, which correct for the map's omission and commission "
            "errors. An interval is too narrow if a large stratum has few points and none is wrong."
        ),
    )


def _accuracies(result: Assessment, adjusted: AreaAdjustedAccuracy) -> Html:
    def with_interval(figure: Proportion) -> str:
        if math.isnan(figure.value):
            return "–"
        if not _is_symmetric(figure):
            return f"{percent(figure.value)} ({_interval(figure)})"
        return f"{100 * figure.value:.1f} ± {percent(figure.half_width)}"

    labels, scores = class_labels(result.counted, result.legend), adjusted.confusion.f1
    columns = labels, adjusted.users, adjusted.producers, scores, result.counted.mapped
    rows = [
        [label, with_interval(users), with_interval(producers), percent(f1), number(points)]
        for label, users, producers, f1, points in zip(*columns)
    ]
    header = ["Class", "User's accuracy", "Producer's accuracy", "F1", "Points mapped as it"]
    return html.join(table(header, rows), note("Weighted by area, with 95 % intervals."))
