"""Train and test a regression on a table, and apply one to another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, counted
from ..features.recipe import Recipe
from ..model.model import Model
from ..model.regression import Interval
from ..model.training_record import TrainingRecord
from ..registry import REGRESSORS
from ..regression import observing
from ..regression.columns import describe_fields, read_values
from ..regression.fitting import SIGMAS, Observations, Procedure
from ..regression.predictions import prediction_columns, training_columns
from ..regression.recipe_ids import check_recipe_id, table_recipe_id
from ..regression.repeats import without_training_rows
from ..regression.results import RegressionResults
from ..regression.table import AttributeTable
from ..regression.testing import ProcedureTester, TestDesign, best_of
from ..stands.models import narrowed, require_regression


@dataclass(frozen=True)
class RegressionSettings:
    """The choices of 'Train regression'.

    `procedure` is run once with each regressor in `learners`. `orders` is as in `describe_fields`.
    """

    target: str
    predictors: Sequence[str]
    categories: Sequence[str] = ()
    orders: str = ""
    learners: Sequence[str] = ("automatic",)
    also_without_categories: bool = False
    procedure: Procedure = field(default_factory=Procedure)
    drop_missing: bool = False
    testing: TestDesign = field(default_factory=TestDesign)
    group: str = ""
    spatial: bool = True
    seed: int = 0


@dataclass(frozen=True)
class TrainedRegression:
    """`columns` are the new fields of the table's rows."""

    model: Model
    findings: RegressionResults
    columns: dict[str, np.ndarray]


def regress(
    table: AttributeTable,
    request: RegressionSettings,
    validation: AttributeTable | None = None,
    features: Model | None = None,
    explain: bool = True,
    context: RunContext | None = None,
) -> TrainedRegression:
    """Test each regressor on held-out rows, and fit the best one on all rows.

    `features` is the model that made the table's stand features. With `explain`, the importance of
    each field is measured.
    """
    context, seed = context or RunContext(), request.seed
    for name in request.learners:
        REGRESSORS[name].require_packages()
    observed = _observe(table, request, context)
    needed = features and narrowed(features, [column.name for column in observed.fields])
    recipe_id = needed.recipe_id if needed else table_recipe_id(table)
    for each in (table, validation):
        if each is not None:
            check_recipe_id(each, recipe_id, bool(needed), context)
    usable = observing.usable_rows(observed, table.name, request.drop_missing, context)
    observing.require_enough(observed.where(usable), table.name, context)
    blocks = (request.testing.folds or 10) if request.spatial else 0
    groups, held_out = observing.find_groups(
        table, observed, usable, request.group, blocks, context
    )
    training, external = replace(observed.where(usable), groups=groups), None
    if validation is not None:
        external = observing.observe(validation, request.target, training.fields, context)
        kept = observing.usable_rows(external, validation.name, request.drop_missing, context)
        external = without_training_rows(external.where(kept), training, validation.name, context)
    _count_outliers(training, request.procedure.drop_outliers, context)
    folds = request.testing.cross_validator(groups, seed)
    tester = ProcedureTester(training, folds, external, seed, explain)
    procedures, trials = _procedures(request, training, context), []
    step = 1 / len(procedures) * (1 if len(procedures) == 1 else 0.95)
    for index, procedure in enumerate(procedures):
        part = context.part(index * step, (index + 1) * step)
        trials.append(tester.run(procedure, len(procedures) == 1, part))
        results = (
            f"R² {held.scores.r2:.3f}, RMSE {held.scores.rmse:.4g} ({name})"
            for name, held in trials[-1].tests.items()
        )
        context.info(f"{procedure.title}: {'; '.join(results)}")
    best = best_of(trials)
    final = best.final or best.procedure.fit(training, seed, context)
    if best.choosing.observed.size < observing.FEW_ROWS:
        context.warn(
            "So few rows were tested that the scores are rough, and the intervals too narrow."
        )
    interval = Interval.fit(best.choosing.predicted, best.choosing.observed)
    record = TrainingRecord.of(best.choosing.scores.rmse, training.target)
    regression = replace(final.regression, interval=interval, training=record)
    final = replace(final, regression=regression)
    findings = RegressionResults(table.name, len(table), training, held_out, trials, best, final)
    scores = {
        "learner": best.procedure.title,
        "test": findings.test_name,
        "R2": findings.quoted.scores.r2,
        "RMSE": findings.quoted.scores.rmse,
    }
    # Only as much of the recipe is kept as the regression reads.
    measuring = features and narrowed(features, regression.names)
    model = replace(
        measuring or Model(Recipe((), (), ()), regression, recipe_id=recipe_id),
        estimator=regression,
        scores={name: None if value != value else value for name, value in scores.items()},
    )
    if features and not model.polygon_fields:
        context.warn("No field of the recipe is in the model, so it cannot be applied to an image.")
    columns = training_columns(regression, observed, usable, best.predicted, folds.fold)
    return TrainedRegression(model, findings, columns)


def apply_regression(
    table: AttributeTable, model: Model, context: RunContext
) -> dict[str, np.ndarray]:
    """The new fields of the table's rows."""
    regression = require_regression(model)
    check_recipe_id(table, model.recipe_id, bool(model.polygon_fields), context)
    values = read_values(table, regression.scaling.fields, context)
    predictions = regression.estimate(values)
    blank = np.isnan(predictions.predicted)
    for rows, what in (
        (blank, "no value in any predictor, and got no prediction"),
        (np.isnan(values).any(axis=0) & ~blank, "missing values, which were filled in"),
        (
            predictions.outside.any(axis=0) & ~blank,
            "values outside the training range: see the field 'outside_in'",
        ),
    ):
        if rows.any():
            context.warn(f"{counted(int(rows.sum()), 'row')} had {what}.")
    return prediction_columns(regression, predictions)


def _observe(
    table: AttributeTable, request: RegressionSettings, context: RunContext
) -> Observations:
    target = table.field_name(request.target)
    fields = describe_fields(table, request.predictors, request.categories, request.orders, context)
    others = [column for column in fields if column.name != target]
    if not others:
        raise CanopyError("Choose at least one predictor, other than the target.")
    if len(others) < len(fields):
        context.warn(f"'{target}' is the target, so it is not used as a predictor.")
    return observing.observe(table, target, others, context)


def _count_outliers(training: Observations, dropped: bool, context: RunContext) -> None:
    if count := int(training.outliers().sum()):
        treatment = "left out of training, but still tested" if dropped else "kept"
        context.warn(
            f"{counted(count, 'row')} had a number over {SIGMAS} standard deviations from its "
            f"field's mean. Such rows are {treatment}."
        )


def _procedures(
    request: RegressionSettings, training: Observations, context: RunContext
) -> list[Procedure]:
    both = request.also_without_categories and training.numeric.any() and not training.numeric.all()
    if request.also_without_categories and not both:
        context.info("Comparing with and without categories needs both numbers and categories.")
    return [
        replace(request.procedure, learner=name, categories=categories)
        for name in request.learners
        for categories in ((True, False) if both else (True,))
    ]
