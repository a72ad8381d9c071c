"""The tool that trains and tests a regression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...algorithms import options, registry
from ...algorithms.options import split_list
from .. import parameters as p
from .. import sinks, stand_parameters
from ..tables import LayerRows, TableTool

if TYPE_CHECKING:
    from ...algorithms.jobs.regress import RegressionSettings
    from ...algorithms.model.model import Model
    from ..call import ToolCall


class RegressionTool(TableTool):
    """Learns a number, such as volume, biomass or height, from the other fields of a layer or table.

    It tests itself on rows that it has not trained on, by spatial blocks where rows have geometry.
    Repeated rows are held out together. Rows with no target are predicted. Tick several learners
    to compare them; the best is kept.

    You get the rows styled by prediction, a report with the scores, and a model for 'Apply
    regression'. With a Recipe, 'Apply model' can make a wall-to-wall map from it.
    """

    key = "regression"
    title = "Train regression"
    keywords = (
        "volume, biomass, height, inventory, predict, lasso, boosting, xgboost, catboost, stacking"
    )
    tables = ("INPUT", "VALIDATION")
    figures = {"R2": "R²", "RMSE": "Root mean squared error"}  # noqa: RUF012

    def parameters(self) -> Sequence[p.Parameter]:
        return [
            stand_parameters.table("INPUT", "Stands or table", "A row for each stand or plot."),
            p.field("TARGET", "Target", "The numeric field to predict.", "INPUT"),
            stand_parameters.fields(
                "PREDICTORS",
                "Predictors",
                "The fields to predict from. With a Recipe, empty means all of its fields.",
            ),
            stand_parameters.fields(
                "CATEGORIES",
                "Categories",
                "Predictors that are kinds and not amounts, such as species or a soil code.",
            ),
            p.file(
                "RECIPE",
                "Recipe",
                "The Model of the 'Stand features' run that made the fields. It lets the "
                "regression work on other images.",
                p.MODEL_FILES,
                optional=True,
            ),
            p.choices(
                "LEARNER",
                "Learners",
                "Automatic blends four learners. XGBoost, CatBoost and the stack (CatBoost and "
                "gradient boosting under XGBoost) need optional packages.",
                registry.REGRESSORS,
                ["automatic"],
            ),
            stand_parameters.table(
                "VALIDATION",
                "Validation stands or table",
                "Another region, with the same fields, measured with the same Recipe. Rows that are "
                "also training rows are left out.",
                optional=True,
            ),
            *p.advanced(*_field_settings(), *_learning_settings(), *_test_settings(), p.seed()),
            sinks.vector_output(
                "OUTPUT",
                "Predictions",
                "The rows, each with its held-out prediction, interval and residual.",
                stand_parameters.ANY_TABLE,
                optional=True,
            ),
            p.model_output("For 'Apply regression' and 'Apply model'. It is fitted on all rows."),
            p.report_output("Scores, observed against predicted, residuals, and what mattered."),
        ]

    def run_on(
        self, rows: dict[str, LayerRows], out: sinks.StagedOutputs, call: ToolCall
    ) -> dict[str, Any]:
        from ...algorithms.jobs.regress import regress
        from ...algorithms.model.file import save_model
        from ...algorithms.reports.html import save_page
        from ...algorithms.reports.regression import regression_report
        from ...algorithms.stands.models import load_stand_model
        from ..graduated import by_prediction

        features = load_stand_model(call.file("RECIPE")) if call.has("RECIPE") else None
        request, mark, report = (
            _request(call, features, rows["INPUT"].fields.names()),
            call.choice("DECIMAL_MARK"),
            out.path("REPORT"),
        )
        table = rows["INPUT"].table(mark, places=request.spatial)
        validation = rows["VALIDATION"].table(mark) if "VALIDATION" in rows else None
        trained = regress(
            table, request, validation, features, bool(report), call.run_context.part(0, 0.95)
        )
        rows["INPUT"].write(out, trained.columns, by_prediction(trained.columns["predicted"]))
        if path := out.path("MODEL"):
            save_model(trained.model, path)
        if report:
            save_page(
                regression_report(trained.findings, call.run_context.warnings, call.settings),
                report,
            )
        scores = trained.findings.quoted.scores
        return {"R2": scores.r2, "RMSE": scores.rmse}


def _field_settings() -> list[p.Parameter]:
    return [
        p.flag(
            "ALL_FEATURES",
            "Add all the recipe's fields to the predictors",
            "For use with some of the stands' own fields as Predictors.",
        ),
        p.text(
            "ORDERS",
            "Ordered categories",
            "A line a field, lowest first, such as age: young, mature, old.",
            lines=True,
        ),
        p.flag(
            "WITHOUT_CATEGORIES",
            "Also try without the categories",
            "Runs each learner twice, to show what the categories add.",
        ),
        p.choice(
            "GAPS", "Gaps in predictors", "Filling uses the training rows' median.", options.GAPS
        ),
        p.choice(
            "OUTLIERS",
            "Outliers",
            "Rows with a number over 3 standard deviations from its mean. Test rows are never dropped.",
            options.OUTLIERS,
        ),
        stand_parameters.decimal_mark(),
    ]


def _learning_settings() -> list[p.Parameter]:
    grid_help = (
        "A line a learner, such as gradient boosting: depth = 2, 4; rate = 0.05; trees = 500. It "
        "replaces that learner's own grid. Other settings: leaf, subsample, features, neighbours, "
        "cost and gamma."
    )
    return [
        p.choice(
            "SELECTION",
            "Selection",
            "Of numeric predictors. Categories are always kept.",
            options.SELECTIONS,
        ),
        p.number("ALPHA", "Lasso α", "The penalty. Empty means that it is searched."),
        p.number(
            "THRESHOLD",
            "Lasso threshold",
            "Fields with a larger standardised coefficient are kept.",
            0.05,
        ),
        p.choice(
            "TUNING",
            "Tuning",
            "A grid search runs inside each fold, and takes about ten times as long.",
            options.TUNINGS,
        ),
        p.text("GRID", "Settings to try", grid_help, lines=True),
    ]


def _test_settings() -> list[p.Parameter]:
    return [
        p.choice(
            "TESTING",
            "Testing",
            "With both, the folds divide the rows that the split trains on.",
            options.TESTINGS,
        ),
        p.integer("FOLDS", "Folds", "For cross-validation, 2 to 100.", 10),
        p.number("TEST_SHARE", "Test share (%)", "The rows that a split holds out.", 30),
        p.flag(
            "SPATIAL",
            "Hold out spatial blocks",
            "Neighbouring stands are alike, so random rows give scores that are too good for new "
            "ground.",
            True,
        ),
        p.field(
            "GROUP",
            "Group field",
            "Rows with the same value, such as plots of one cluster, are held out together, in "
            "place of blocks.",
            "INPUT",
            True,
        ),
    ]


def _field_names(call: ToolCall, name: str, present: Sequence[str]) -> list[str]:
    """From a list, or from names typed with commas or semicolons."""
    value = call.parameters.get(name)
    items = map(str, value) if isinstance(value, (list, tuple)) else call.text(name).split(";")
    return [field for item in items for field in ([item] if item in present else split_list(item))]


def _request(call: ToolCall, features: Model | None, present: Sequence[str]) -> RegressionSettings:
    from ...algorithms.errors import CanopyError
    from ...algorithms.jobs.regress import RegressionSettings
    from ...algorithms.regression.fitting import Procedure
    from ...algorithms.regression.selection import Lasso
    from ...algorithms.regression.testing import TestDesign
    from ...algorithms.regression.tuning import Tuning, read_grids
    from ...algorithms.stands.models import predictors_for

    target, testing = call.text("TARGET"), call.choice("TESTING")
    predictors, categories = (
        _field_names(call, "PREDICTORS", present),
        _field_names(call, "CATEGORIES", present),
    )
    if features and (call.flag("ALL_FEATURES") or not predictors):
        predictors += predictors_for(features, target)
    elif call.flag("ALL_FEATURES"):
        raise CanopyError(
            "To add the recipe's fields, give a Recipe: the Model of 'Stand features'."
        )
    selects = call.choice("SELECTION") == "Lasso"
    return RegressionSettings(
        target,
        predictors,
        categories,
        call.text("ORDERS"),
        call.choices("LEARNER"),
        call.flag("WITHOUT_CATEGORIES"),
        Procedure(
            drop_outliers=call.choice("OUTLIERS") == "drop rows",
            lasso=Lasso(call.optional_number("ALPHA"), call.number("THRESHOLD"))
            if selects
            else None,
            tuning=Tuning(call.choice("TUNING") == "grid search", read_grids(call.text("GRID"))),
        ),
        call.choice("GAPS") == "drop rows",
        TestDesign(
            call.integer("FOLDS") if "cross-validation" in testing else None,
            call.number("TEST_SHARE") / 100 if "split" in testing else None,
        ),
        call.text("GROUP"),
        call.flag("SPATIAL"),
        call.integer("SEED"),
    )
