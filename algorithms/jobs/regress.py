"""Train and test a regression on a table, and apply one to another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import CanopyError, counted, listed
from ..learners.optional import library
from ..model.regression import Estimates, Interval, Regression
from ..model.stands import StandModel, regression_model
from ..progress import Progress
from ..regression import observing
from ..regression.columns import describe_fields, read_values
from ..regression.findings import Findings
from ..regression.fitting import SIGMAS, Observations, Procedure
from ..regression.repeats import without_training_rows
from ..regression.stamps import check_stamp, table_stamp
from ..regression.table import Table
from ..regression.trials import TEST, Testing, Trials, best_of
from ..regression.tuning import REGRESSORS
from .stands import require_regression


@dataclass(frozen=True)
class Request:
    """Each of `learners` takes its turn in `procedure`. `orders` is as in `describe_fields`."""

    target: str
    predictors: Sequence[str]
    categories: Sequence[str] = ()
    orders: str = ""
    learners: Sequence[str] = ("automatic",)
    also_without_categories: bool = False
    procedure: Procedure = field(default_factory=Procedure)
    drop_gaps: bool = False
    testing: Testing = field(default_factory=Testing)
    group: str = ""
    spatial: bool = True
    seed: int = 0


@dataclass(frozen=True)
class Trained:
    """`columns` are the new fields of the table's rows."""

    model: StandModel
    findings: Findings
    columns: dict[str, np.ndarray]


def regress(
    table: Table,
    request: Request,
    validation: Table | None = None,
    features: StandModel | None = None,
    explain: bool = True,
    progress: Progress | None = None,
) -> Trained:
    """`features` is the model that made the table's stand features. `explain` ranks the fields."""
    progress, seed = progress or Progress(), request.seed
    for name in request.learners:
        for package in REGRESSORS[name].packages:
            library(package)
    every = _observe(table, request, progress)
    needed = features and features.narrowed([own.name for own in every.fields])
    stamp = needed.stamp if needed else table_stamp(table)
    for each in (table, validation):
        if each is not None:
            check_stamp(each, stamp, bool(needed), progress)
    usable = observing.usable_rows(every, table.name, request.drop_gaps, progress)
    observing.require_enough(every.where(usable), table.name, progress)
    blocks = (request.testing.folds or 10) if request.spatial else 0
    units, held_out = observing.find_units(table, every, usable, request.group, blocks, progress)
    seen, other = replace(every.where(usable), units=units), None
    if validation is not None:
        other = observing.observe(validation, request.target, seen.fields, progress)
        other = other.where(
            observing.usable_rows(other, validation.name, request.drop_gaps, progress)
        )
        other = without_training_rows(other, seen, validation.name, progress)
    _count_outliers(seen, request.procedure.drop_outliers, progress)
    bench = Trials(seen, request.testing.assign(units, seed), other, seed, explain)
    procedures, trials = _procedures(request, seen, progress), []
    share = 1 / len(procedures) * (1 if len(procedures) == 1 else 0.95)
    for index, procedure in enumerate(procedures):
        trials.append(
            bench.run(
                procedure, len(procedures) == 1, progress.part(index * share, (index + 1) * share)
            )
        )
        results = (
            f"R² {held.scores.r2:.3f}, RMSE {held.scores.rmse:.4g} ({name})"
            for name, held in trials[-1].tests.items()
        )
        progress.info(f"{procedure.title}: {'; '.join(results)}")
    best = best_of(trials)
    final = best.final or best.procedure.fit(seen, seed, progress)
    if best.choosing.observed.size < observing.FEW_ROWS:
        progress.warn(
            "So few rows were tested that the scores are rough, and the intervals too narrow."
        )
    regression = replace(
        final.regression, interval=Interval.fit(best.choosing.predicted, best.choosing.observed)
    )
    findings = Findings(
        table.name, len(table), seen, held_out, trials, best, replace(final, regression=regression)
    )
    scores = {
        "learner": best.procedure.title,
        "test": findings.test_name,
        "R2": findings.quoted.scores.r2,
        "RMSE": findings.quoted.scores.rmse,
    }
    model = regression_model(
        regression, features, stamp, {k: v if v == v else None for k, v in scores.items()}
    )
    if features and not model.fields:
        progress.warn(
            "No field of the recipe is in the model, so it cannot be applied to an image."
        )
    return Trained(
        model, findings, _training_columns(regression, every, usable, best.predicted, bench.fold)
    )


def apply_regression(table: Table, model: StandModel, progress: Progress) -> dict[str, np.ndarray]:
    """The new fields of the table's rows."""
    regression = require_regression(model)
    check_stamp(table, model.stamp, bool(model.fields), progress)
    values = read_values(table, regression.scaling.fields, progress)
    found = regression.estimate(values)
    blank = np.isnan(found.predicted)
    for rows, what in (
        (blank, "no value in any predictor, and got no prediction"),
        (np.isnan(values).any(axis=0) & ~blank, "gaps, which were filled in"),
        (
            found.outside.any(axis=0) & ~blank,
            "values outside what the model has seen: see the field 'outside_in'",
        ),
    ):
        if rows.any():
            progress.warn(f"{counted(int(rows.sum()), 'row')} had {what}.")
    return _columns(regression, found)


def _observe(table: Table, request: Request, progress: Progress) -> Observations:
    target = table.own_name(request.target)
    fields = describe_fields(
        table, request.predictors, request.categories, request.orders, progress
    )
    others = [own for own in fields if own.name != target]
    if not others:
        raise CanopyError("Choose at least one predictor, other than the target.")
    if len(others) < len(fields):
        progress.warn(f"'{target}' is the target, so it is not used as a predictor.")
    return observing.observe(table, target, others, progress)


def _count_outliers(seen: Observations, dropped: bool, progress: Progress) -> None:
    if count := int(seen.outliers().sum()):
        fate = "left out of training, but still tested" if dropped else "kept"
        progress.warn(
            f"{counted(count, 'row')} had a number over {SIGMAS} standard deviations from its "
            f"field's mean. Such rows are {fate}."
        )


def _procedures(request: Request, seen: Observations, progress: Progress) -> list[Procedure]:
    both = request.also_without_categories and seen.numeric.any() and not seen.numeric.all()
    if request.also_without_categories and not both:
        progress.info("Comparing with and without categories needs both numbers and categories.")
    return [
        replace(request.procedure, learner=name, categories=categories)
        for name in request.learners
        for categories in ((True, False) if both else (True,))
    ]


def _training_columns(
    regression: Regression,
    every: Observations,
    usable: np.ndarray,
    held_out: np.ndarray,
    fold: np.ndarray,
) -> dict[str, np.ndarray]:
    """A tested row shows its held-out prediction, so that the layer's errors are honest ones."""
    values = every.values_for(regression)
    predicted, source = np.full(len(every), np.nan), np.full(len(every), "not trained on", object)
    predicted[usable] = held_out
    source[usable] = [{TEST: "test", 0: "trained on"}.get(n) or f"fold {n}" for n in fold.tolist()]
    untested = np.isnan(predicted)
    predicted[untested] = regression.estimate(values[:, untested]).predicted
    found = Estimates(predicted, *regression.bounds(predicted), regression.scaling.outside(values))
    return {**_columns(regression, found), "residual": every.target - predicted, "held_out": source}


def _columns(regression: Regression, found: Estimates) -> dict[str, np.ndarray]:
    flagged, names = found.outside.any(axis=0), np.array(regression.names)
    where = np.full(flagged.size, None)
    where[flagged] = [listed(names[own], 5) for own in found.outside.T[flagged]]
    return {
        "predicted": found.predicted,
        "pred_low": found.low,
        "pred_high": found.high,
        "outside": flagged.astype(int),
        "outside_in": where,
    }
