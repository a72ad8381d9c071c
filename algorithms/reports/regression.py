"""The report of a regression."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import counted
from ..regression.results import RegressionResults
from ..regression.testing import CROSS_VALIDATION, SPLIT, VALIDATION
from . import html
from .fit_plot import MOST_DOTS, fit_plot
from .html import Html, note, number, percent, section, table, tag
from .plots import bars

_FIELDS_SHOWN = 20
_SCORES = ["Rows", "R²", "RMSE", "MAE", "MSE", "MAPE", "MSE / mean", "MAE / mean", "Bias"]
_TITLES = {
    CROSS_VALIDATION: "Cross-validation",
    SPLIT: "The split's test rows",
    VALIDATION: "The validation layer",
}


def regression_report(
    found: RegressionResults, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    return html.page(
        f"Regression of {found.seen.target_name} in {found.table_name}",
        _answer(found),
        _plots(found),
        _scores(found),
        _importance(found),
        _selection(found),
        _model(found),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def amount(value: float) -> str:
    return number(value, html.decimals(value))


def _answer(found: RegressionResults) -> Html:
    held, scores = found.quoted, found.quoted.scores
    how = {
        CROSS_VALIDATION: f"each held out in one of {np.unique(held.fold).size} folds of {found.held_out}",
        SPLIT: f"held out as {found.held_out}",
        VALIDATION: "in the validation layer",
    }[found.test_name]
    lines = [
        f"Measured on {counted(scores.rows, 'row')}, {how}.",
        f"Their mean {found.seen.target_name} is {amount(held.observed.mean())}, and always "
        f"guessing it would give an RMSE of {amount(held.observed.std())}.",
    ]
    if len(found.trials) > 1:
        lines.append(
            f"The best of {len(found.trials)} was {found.best.procedure.title}, which the model holds."
        )
    weak = (
        "This model predicts little or nothing about rows that it has not seen. Do not map with it."
    )
    return html.join(
        html.headline(
            (number(scores.r2, 3), "R²"),
            (amount(scores.rmse), "RMSE"),
            (amount(scores.mae), "mean absolute error"),
            (percent(found.coverage, 0), "of rows lie in their 90 % interval"),
        ),
        tag("p", " ".join(lines)),
        tag("p", weak, class_="caution") if scores.r2 < 0.1 else None,
    )


def _plots(found: RegressionResults) -> Html:
    held, target = found.quoted, found.seen.target_name
    predicted = f"Predicted {target}"
    return section(
        "Observed against predicted, and residuals",
        tag(
            "div",
            fit_plot(held.predicted, held.observed, predicted, f"Observed {target}", diagonal=True),
            fit_plot(
                held.predicted, held.observed - held.predicted, predicted, "Observed less predicted"
            ),
            class_="beside",
        ),
        note(
            "Each dot is a held-out row. A perfect prediction lies on the line.",
            f" {MOST_DOTS:,} are shown." if held.observed.size > MOST_DOTS else None,
        ),
    )


def _scores(found: RegressionResults) -> Html:
    parts = []
    for name in reversed(found.best.tests):
        rows = []
        for trial in found.trials:
            own, title = trial.tests[name].scores, trial.procedure.title
            rows.append(
                [
                    tag("b", title) if trial is found.best and len(found.trials) > 1 else title,
                    number(own.rows),
                    number(own.r2, 3),
                    *map(amount, (own.rmse, own.mae, own.mse)),
                    percent(own.mape),
                    *map(amount, (own.mse_over_mean, own.mae_over_mean, own.bias)),
                ]
            )
        parts.append([tag("h3", _TITLES[name]), table(["Learner", *_SCORES], rows)])
    choice = (
        f" The learner in bold was chosen by its {next(iter(found.best.tests))} score, which "
        "flatters that score a little."
    )
    return section(
        "Scores",
        parts,
        note(
            "Filling, scaling, outlier limits, selection and tuning never saw the tested rows. MAPE "
            "leaves out rows whose target is 0. Bias is the mean of predicted less observed.",
            choice if len(found.trials) > 1 else None,
        ),
    )


def _importance(found: RegressionResults) -> Html | None:
    trial = found.best
    proportions = np.maximum(trial.losses / found.seen.target.var(), 0)
    order = [i for i in np.argsort(-proportions, kind="stable") if trial.uses[i]][:_FIELDS_SHOWN]
    names = [found.seen.fields[index].name for index in order]
    return section(
        "What mattered",
        bars(
            "Importance of the fields",
            names,
            list(proportions[order]),
            [number(s, 3) for s in proportions[order]],
        ),
        note(
            "The fall in held-out R² when a field is shuffled. Fields that are alike can stand in "
            "for each other, which lowers their figures, or offset each other, which inflates them. "
            "Read it as a ranking.",
            f" It shows {len(order)} of the {proportions.size} fields."
            if len(order) < proportions.size
            else None,
        ),
    )


def _selection(found: RegressionResults) -> Html | None:
    selected, seen = found.final.selected, found.seen
    if selected is None:
        return None
    fields, uses = seen.with_fields(seen.numeric).fields, found.best.uses[seen.numeric]
    rows = [
        [
            fields[i].name,
            number(selected.coefficients[i], 3),
            "yes" if selected.kept[i] else "no",
            percent(uses[i], 0),
        ]
        for i in np.argsort(-np.abs(selected.coefficients), kind="stable")
        if selected.kept[i] or selected.coefficients[i] or uses[i]
    ]
    return section(
        "Lasso selection",
        tag(
            "p",
            f"With α = {selected.alpha:g}, {selected.kept.sum()} of "
            f"{counted(len(fields), 'numeric field')} were kept.",
        ),
        table(["Field", "Coefficient", "Kept", "Folds that kept it"], rows),
        note("Predictors and target are standardised. Fields not listed have a coefficient of 0."),
    )


def _model(found: RegressionResults) -> Html:
    scaling, rows = found.final.regression.scaling, []
    for field, low, high in zip(scaling.fields, scaling.lowest, scaling.highest):
        levels = (" < " if field.ordered else ", ").join(field.levels)
        rows.append([field.name, levels or f"{amount(low)} to {amount(high)}"])
    facts = [
        ["Learner", found.best.procedure.title],
        ["Rows", f"{len(found.seen):,} of {found.table_rows:,} could be used"],
    ]
    if found.final.settings:
        facts.append(["Its settings", found.final.settings])
    return section(
        "The model",
        table([], facts, "settings"),
        tag(
            "details",
            tag("summary", f"Its {counted(len(rows), 'field')}, and the values that it has seen"),
            table([], rows, "settings"),
        ),
    )
