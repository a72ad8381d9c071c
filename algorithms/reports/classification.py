"""The report of a classification."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..area_units import AreaUnit
from ..assessment.estimate import AccuracyEstimate
from ..errors import comma_list, counted
from ..learning.dataset import FEW_SITES, Dataset
from ..learning.estimator import Fit
from ..legend import Legend
from ..raster.tally import MapTally
from ..training.date_importance import DateImportance
from . import html
from .accuracy import class_accuracies, confusion_matrix, worst_confusion
from .dates import dates_section
from .decision_tree import tree_sections
from .html import Html, note, number, percent, section, swatch, table, tag
from .pictures import map_picture
from .plots import bars

_FEATURES_SHOWN = 20


@dataclass(frozen=True)
class ClassificationResults:
    image_name: str
    legend: Legend
    samples: Dataset
    fit: Fit
    cross_validated: AccuracyEstimate | None
    validated: AccuracyEstimate | None
    tally: MapTally | None
    dates: Sequence[DateImportance] = ()


def classification_report(
    results: ClassificationResults, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    accuracy, legend, unit = (
        results.validated or results.cross_validated,
        results.legend,
        _unit(results),
    )
    return html.page(
        f"Classification of {results.image_name}",
        _summary(results, accuracy)
        if accuracy
        else tag("p", f"There are too few {unit.lower()} to validate."),
        results.tally and section("Map", map_picture(results.tally, legend)),
        accuracy
        and section("Accuracy by class", class_accuracies(accuracy.confusion, legend, unit)),
        accuracy
        and section("Confusion matrix", confusion_matrix(accuracy.confusion, legend, unit)),
        results.tally and section("Class areas", area_table(results.tally, legend)),
        dates_section(results.dates),
        importance_section(results.samples.feature_names, results.fit.feature_importances),
        _tree(results),
        _training(results),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def map_report(
    image_name: str,
    legend: Legend,
    tally: MapTally,
    warnings: Sequence[str],
    settings: dict[str, str],
) -> Html:
    """The report of a map from a saved model."""
    return html.page(
        f"Classification of {image_name}",
        tag("p", "A saved model made this map. Its accuracy on this image was not measured."),
        section("Map", map_picture(tally, legend)),
        section("Class areas", area_table(tally, legend)),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _unit(results: ClassificationResults) -> str:
    return "Objects" if results.tally and results.tally.objects.any() else "Pixels"


def accuracy_headline(accuracy: AccuracyEstimate) -> Html:
    low, high = accuracy.interval
    return html.join(
        html.caution(accuracy.confusion.missed_classes_warning()),
        html.headline(
            (percent(accuracy.confusion.overall), "overall accuracy"),
            (f"{100 * low:.0f}–{100 * high:.0f} %", "95 % interval"),
            (percent(accuracy.confusion.mean_f1), "mean F1 of the classes"),
            (number(accuracy.confusion.kappa, 2), "kappa"),
        ),
    )


def area_table(tally: MapTally, legend: Legend) -> Html:
    areas = tally.square_metres
    amounts = tally.pixels if areas is None else areas
    unit = AreaUnit.suiting(float(amounts.sum()))
    title, counts = ("Objects", tally.objects) if tally.objects.any() else ("Pixels", tally.pixels)
    rows = [
        [
            swatch(entry.colour, entry.name),
            entry.value,
            number(counts[index]),
            *([] if areas is None else [unit.number(areas[index])]),
            percent(amounts[index] / (amounts.sum() or 1)),
        ]
        for index, entry in enumerate(legend.entries)
    ]
    area_title = [] if areas is None else [unit.name.capitalize()]
    header = ["Class", "Value", title, *area_title, "Proportion"]
    remark = " The image has no CRS, so areas are in pixels." if areas is None else ""
    if tally.objects.any():
        remark = " Proportions are by area. Where objects overlap, each one counts."
    return html.join(
        table(header, rows),
        note("These figures come from the map, and include its errors.", remark),
    )


def _summary(results: ClassificationResults, accuracy: AccuracyEstimate) -> Html:
    crossed, lines = results.cross_validated, []
    if results.validated:
        lines.append(
            f"Measured on {counted(accuracy.units, 'separate place')} in the validation layer."
        )
    if crossed:
        folds = crossed.fold_accuracies
        lines.append(
            f"Cross-validation held out {counted(crossed.units, 'separate place')} in "
            f"{counted(len(folds), 'fold')}, and gave {percent(crossed.confusion.overall)}; the "
            f"folds ranged from {percent(min(folds))} to {percent(max(folds))}."
        )
    lines.append(
        worst_confusion(accuracy.confusion) or f"No tested {_unit(results).lower()[:-1]} was wrong."
    )
    untestable = [
        name
        for name, n in zip(results.legend.names, results.samples.group_counts)
        if 0 < n < FEW_SITES
    ]
    caution = (
        f"These classes lie in too few places to validate: {comma_list(untestable)}. Give each class "
        f"{FEW_SITES} or more sites, far apart."
    )
    return html.join(
        accuracy_headline(accuracy),
        tag("p", " ".join(lines)),
        html.caution(caution) if untestable and not results.validated else None,
        note(
            "These figures hold for places like the tested sites. ",
            "Each object counts once, whatever its size. Errors in the outlines are not measured."
            if _unit(results) == "Objects"
            else "Polygons drawn inside clear stands miss edges and mixed pixels, where a map is "
            "less accurate.",
        ),
    )


def _tree(results: ClassificationResults) -> Html | None:
    fit = results.fit
    if fit.tree is None or fit.usage is None:
        return None
    return tree_sections(fit.tree, fit.usage, results.samples.feature_names, results.legend)


def importance_section(features: Sequence[str], importance: np.ndarray | None) -> Html | None:
    if importance is None:
        return None
    proportions = importance / (importance.sum() or 1)
    order = np.argsort(-proportions, kind="stable")[:_FEATURES_SHOWN]
    names, shown = [features[index] for index in order], proportions[order].tolist()
    return section(
        "Feature importance",
        bars("Feature importance", names, shown, [*map(percent, shown)]),
        note(
            f"These are the first {len(order)} of {counted(proportions.size, 'feature')}, by their "
            "mean decrease in impurity. Correlated features share their importance."
        ),
    )


def _training(results: ClassificationResults) -> Html:
    samples, fit = results.samples, results.fit
    pixels = np.bincount(samples.target, samples.weights, len(results.legend))
    rows = [
        [swatch(entry.colour, entry.name), number(sites), number(count)]
        for entry, sites, count in zip(results.legend.classes, samples.group_counts, pixels)
    ]
    facts = {**fit.facts, "Features": comma_list(samples.feature_names, 24)}
    if fit.out_of_bag_error is not None:
        facts["Out-of-bag error"] = (
            f"{percent(fit.out_of_bag_error)}. It is too low, since the trees saw each tested "
            "pixel's neighbours. Quote the accuracy at the top."
        )
    thinned = "Very large classes were sampled evenly, so their counts are estimates."
    return section(
        "Training",
        table(["Class", "Separate places", _unit(results)], rows),
        note(thinned) if samples.weights.max() > 1 else tag("br"),
        table([], list(facts.items()), "settings"),
    )
