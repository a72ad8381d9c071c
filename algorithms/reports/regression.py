"""The report of a regression."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import counted
from ..regression.results import RegressionResults
from ..regression.testing import CROSS_VALIDATION, SPLIT, VALIDATION
from . import html
from .fit_plot import MAX_DOTS, fit_plot
from .html import Html, note, number, percent, rounded, section, table, tag
from .plots import bars

_FIELDS_SHOWN = 20
_SCORES = ["Rows", "R²", "RMSE", "RMSE %", "Bias", "Bias %", "MAE", "MSE", "MAPE"]
_SCORES += ["MSE / mean", "MAE / mean"]
_TITLES = {
    CROSS_VALIDATION: "Cross-validation",
    SPLIT: "The split's test rows",
    VALIDATION: "The validation layer",
}


def regression_report(
    result: RegressionResults, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    return html.page(
        f"Regression of {result.training.target_name} in {result.table_name}",
        _summary(result),
        _plots(result),
        _scores(result),
        _importance(result),
        _selection(result),
        _model(result),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _summary(result: RegressionResults) -> Html:
    tested, scores = result.quoted, result.quoted.scores
    how = {
        CROSS_VALIDATION: f"each held out in one of {np.unique(tested.fold).size} folds of {result.held_out}",
        SPLIT: f"held out as {result.held_out}",
        VALIDATION: "in the validation layer",
    }[result.test_name]
    lines = [
        f"Measured on {counted(scores.rows, 'row')}, {how}.",
        f"Their mean {result.training.target_name} is {rounded(tested.observed.mean())}, and always "
        f"guessing it would give an RMSE of {rounded(tested.observed.std())}.",
    ]
    if len(result.trials) > 1:
        lines.append(
            f"The model uses the best of {len(result.trials)} regressors: {result.best.procedure.title}."
        )
    weak = (
        "This model predicts little or nothing about rows that it has not seen. Do not map with it."
    )
    return html.join(
        html.headline(
            (number(scores.r2, 3), "R²"),
            (rounded(scores.rmse), f"RMSE, {percent(scores.relative_rmse)} of the mean"),
            (
                number(scores.bias, html.decimals(scores.rmse)),
                f"bias, {percent(scores.relative_bias)} of the mean",
            ),
            (percent(result.coverage, 0), "of rows lie in their 90 % interval"),
        ),
        tag("p", " ".join(lines)),
        html.caution(weak) if scores.r2 < 0.1 else None,
    )


def _plots(result: RegressionResults) -> Html:
    tested, target = result.quoted, result.training.target_name
    x, y, x_title = tested.predicted, tested.observed, f"Predicted {target}"
    fit = fit_plot(x, y, x_title, f"Observed {target}", diagonal=True)
    residuals = fit_plot(x, y - x, x_title, "Observed minus predicted")
    return section(
        "Observed against predicted, and residuals",
        tag("div", fit, residuals, class_="beside"),
        note(
            "Each dot is a held-out row. A perfect prediction lies on the line.",
            f" {MAX_DOTS:,} are shown." if tested.observed.size > MAX_DOTS else None,
        ),
    )


def _scores(result: RegressionResults) -> Html:
    parts = []
    for name in reversed(result.best.tests):
        rows = []
        for trial in result.trials:
            scores, title = trial.tests[name].scores, trial.procedure.title
            label = tag("b", title) if trial is result.best and len(result.trials) > 1 else title
            errors = [rounded(scores.rmse), percent(scores.relative_rmse)]
            errors += [rounded(scores.bias), percent(scores.relative_bias)]
            errors += [rounded(scores.mae), rounded(scores.mse)]
            relative = map(rounded, (scores.mse_over_mean, scores.mae_over_mean))
            figures = number(scores.rows), number(scores.r2, 3), *errors, percent(scores.mape)
            rows.append([label, *figures, *relative])
        parts.append([tag("h3", _TITLES[name]), table(["Regressor", *_SCORES], rows)])
    choice = (
        f" The regressor in bold was chosen by its {next(iter(result.best.tests))} score, which "
        "makes that score slightly optimistic."
    )
    return section(
        "Scores",
        parts,
        note(
            "Imputation, scaling, outlier limits, selection and tuning never saw the tested rows. MAPE "
            "leaves out rows whose target is 0. Bias is the mean of predicted minus observed. "
            "RMSE % and Bias % are percentages of the observed mean.",
            choice if len(result.trials) > 1 else None,
        ),
    )


def _importance(result: RegressionResults) -> Html:
    trial = result.best
    drops = np.maximum(trial.losses / result.training.target.var(), 0)
    order = [i for i in np.argsort(-drops, kind="stable") if trial.uses[i]][:_FIELDS_SHOWN]
    names = [result.training.fields[index].name for index in order]
    captions = [number(drop, 3) for drop in drops[order]]
    return section(
        "Permutation importance",
        bars("Importance of the fields", names, list(drops[order]), captions),
        note(
            "Each bar is the decrease in held-out R² when the field is shuffled. Correlated fields can "
            "replace each other, which lowers their figures, or offset each other, which inflates them. "
            "Read it as a ranking.",
            f" It shows {len(order)} of the {drops.size} fields."
            if len(order) < drops.size
            else None,
        ),
    )


def _selection(result: RegressionResults) -> Html | None:
    selected, training = result.final.selected, result.training
    if selected is None:
        return None
    fields = training.with_fields(training.numeric).fields
    uses, (alpha, coefficients, kept) = result.best.uses[training.numeric], selected
    rows = [
        [
            fields[i].name,
            number(coefficients[i], 3),
            "yes" if kept[i] else "no",
            percent(uses[i], 0),
        ]
        for i in np.argsort(-np.abs(coefficients), kind="stable")
        if kept[i] or coefficients[i] or uses[i]
    ]
    return section(
        "Lasso selection",
        tag(
            "p",
            f"With α = {alpha:g}, {kept.sum()} of {counted(len(fields), 'numeric field')} were kept.",
        ),
        table(["Field", "Coefficient", "Kept", "Folds that kept it"], rows),
        note("Predictors and target are standardised. Fields not listed have a coefficient of 0."),
    )


def _model(result: RegressionResults) -> Html:
    scaling, rows = result.final.regression.scaling, []
    for field, low, high in zip(scaling.fields, scaling.lowest, scaling.highest):
        levels = (" < " if field.ordered else ", ").join(field.levels)
        rows.append([field.name, levels or f"{rounded(low)} to {rounded(high)}"])
    facts = [
        ["Regressor", result.best.procedure.title],
        ["Rows", f"{len(result.training):,} of {result.table_rows:,} could be used"],
    ]
    if result.final.settings:
        facts.append(["Its settings", result.final.settings])
    summary = tag("summary", f"Its {counted(len(rows), 'field')}, and their ranges in training")
    details = tag("details", summary, table([], rows, "settings"))
    return section("The model", table([], facts, "settings"), details)
