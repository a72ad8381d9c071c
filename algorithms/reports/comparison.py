"""The report that compares feature sets, windows and classifiers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..assessment.comparison import Combination, Comparison
from ..errors import counted
from . import html
from .accuracy import CROWDED, confusion_matrix
from .html import Html, note, number, percent, section, table, tag
from .plots import ranges

_PLOTTED = 40
_LETTERS_ACROSS = 90


def comparison_report(
    result: Comparison, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    best = result.ranked[0]
    return html.page(
        f"Features and classifiers on {result.image_name}",
        _summary(result),
        section("Overall accuracy", _overall(result)),
        section("Ranking", _ranking(result)),
        section("F1 by class", _by_class(result, "f1")),
        section("Producer's accuracy by class", _by_class(result, "producers")),
        section("User's accuracy by class", _by_class(result, "users")),
        section(
            "Confusion matrix of the best", confusion_matrix(best.estimate.confusion, result.legend)
        ),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _title(trial: Combination) -> str:
    return f"{trial.inputs} · {trial.classifier}"


def _summary(result: Comparison) -> Html:
    ranked, worse = result.ranked, result.clearly_worse()
    best, close = ranked[0], [trial for trial, beaten in zip(ranked, worse) if not beaten]
    low, high = best.estimate.interval
    lines = ["The best is ", tag("b", f"{best.classifier} on {best.inputs}"), "."]
    if len(close) > 1:
        lines.append(f" It is not significantly better than {counted(len(close) - 1, 'other')}.")
        simplest = min(close, key=lambda trial: trial.feature_count)
        if simplest.feature_count < best.feature_count:
            text = f"{simplest.classifier} on {simplest.inputs} ({percent(simplest.overall)})"
            lines.append(f" The simplest of those is {text}.")
    elif len(ranked) > 1:
        lines.append(" It is significantly better than all others.")
    inflated = [(percent(best.inflated), "on a random pixel split (inflated)")]
    return html.join(
        html.caution(best.estimate.confusion.missed_classes_warning()),
        html.headline(
            (percent(best.overall), f"overall accuracy, the best of {len(ranked)}"),
            (f"{100 * low:.0f}–{100 * high:.0f} %", "95 % interval"),
            (percent(best.estimate.confusion.mean_f1), "mean F1 of the classes"),
            *([] if math.isnan(best.inflated) else inflated),
        ),
        tag("p", lines),
        note(
            f"All were tested on the same {counted(len(best.estimate.fold_accuracies), 'fold')}, "
            f"with {counted(best.estimate.units, 'separate place')} held out in turn. "
            "The best score of many is slightly optimistic, so confirm it on other sites."
        ),
    )


def _overall(result: Comparison) -> Html:
    classifiers = list(dict.fromkeys(trial.classifier for trial in result.trials))
    best = result.ranked[0]
    rows: dict[str, list[str | None]] = {}
    for trial in result.trials:
        text = f"{100 * trial.overall:.1f} ± {number(100 * trial.spread, 1)}"
        aside = (
            None if math.isnan(trial.inflated) else tag("small", f" ({100 * trial.inflated:.1f})")
        )
        # The default method has its own features, so its row and its column are otherwise empty.
        blank = [trial.inputs, tag("span", trial.feature_count), *[None] * len(classifiers)]
        cell = tag("span", text, aside, class_="best" if trial is best else None)
        rows.setdefault(trial.inputs, blank)[2 + classifiers.index(trial.classifier)] = cell
    inflated = (
        " In brackets is what a random pixel split would claim. That figure is inflated, since each "
        "tested pixel's neighbours were trained on. Use it only beside published work that does the same."
    )
    caption = note(
        "Accuracies are in percent, ± the standard deviation among the folds.",
        inflated if result.has_random_split else None,
    )
    return html.join(table(["Features", "Count", *classifiers], rows.values(), "matrix"), caption)


def _ranking(result: Comparison) -> Html:
    ranked = result.ranked[:_PLOTTED]
    spans = [
        (100 * t.estimate.interval[0], 100 * t.overall, 100 * t.estimate.interval[1])
        for t in ranked
    ]
    crosses = [100 * trial.inflated for trial in ranked]
    return html.join(
        ranges("Overall accuracy (%)", [*map(_title, ranked)], spans, crosses),
        note(
            "Dots and lines are the held-out accuracies with their 95 % intervals.",
            " Crosses are the inflated figures of a random pixel split."
            if result.has_random_split
            else None,
        ),
    )


def _by_class(result: Comparison, measure: str) -> Html:
    def cell(accuracy: float) -> Html:
        tint = 0 if math.isnan(accuracy) else 0.55 * (1 - accuracy)
        style = f"background:rgba(214,84,54,{tint:.2f})"
        return tag("span", number(100 * accuracy, digits), style=style)

    digits = 0 if len(result.legend) > CROWDED else 1
    letters = max(len(_title(trial)) for trial in result.trials)
    letters += sum(max(len(name), 4) + 3 for name in result.legend.names)
    rows = [
        [
            _title(trial),
            *map(cell, getattr(trial.estimate.confusion, measure)),
            tag("span", number(100 * trial.overall, 1)),
            tag("span", number(trial.estimate.confusion.kappa, 2)),
        ]
        for trial in result.ranked
    ]
    titles = (*result.legend.names, "Overall", "Kappa")
    header = ["Percent", *(tag("span", title) for title in titles)]
    style = "matrix trials crowded" if letters > _LETTERS_ACROSS else "matrix trials"
    return table(header, rows, style)
