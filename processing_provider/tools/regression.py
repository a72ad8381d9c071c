"""The tool that trains and tests a regression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...algorithms import options, registry
from ...algorithms.options import split_list
from .. import parameters as p
from .. import sinks
from ..tables import LayerRows, TableTool, measured_field

if TYPE_CHECKING:
    from ...algorithms.jobs.regress import RegressionSettings
    from ...algorithms.model.model import Model
    from ..call import ToolCall


class RegressionTool(TableTool):
    """Trains a model that predicts a numeric field, such as volume or biomass, from other fields.

    The model is tested on held-out rows, in spatial blocks if the rows have geometry. Duplicate
    rows are held out together. Rows with no target value are predicted. Tick several regressors to
    compare them; the best one is kept.

    You get the rows styled by their prediction, a report with the scores, and a model for 'Apply
    regression'. If you give a recipe, 'Apply model' can also make a wall-to-wall map with the
    model.
    """

    key = "regression"
    title = "Train regression"
    keywords = (
        "volume, biomass, height, inventory, predict, lasso, boosting, xgboost, catboost, stacking"
    )
    tables = ("INPUT", "VALIDATION")
    figures = {"R2": "R²", "RMSE": "Root mean squared error"}  # noqa: RUF012
    method_choices = {"LEARNER": registry.REGRESSORS, "SELECTION": registry.SELECTORS}  # noqa: RUF012

    def parameters(self) -> list[p.Parameter]:
        return [
            p.table_source("INPUT", "Stands or table", "Each row is a stand or plot."),
            measured_field("TARGET", "Target field", "This numeric field is predicted.", "INPUT"),
            p.fields(
                "PREDICTORS",
                "Predictors",
                "These fields predict the target. The default is all the fields of the recipe.",
            ),
            p.fields(
                "CATEGORIES",
                "Categorical predictors",
                "These fields hold categories, such as species or a soil code.",
            ),
            p.file(
                "RECIPE",
                "Recipe",
                "Choose the model from the 'Stand features' run that made the fields. It lets the "
                "regression work on other images.",
                p.MODEL_FILES,
                optional=True,
            ),
            p.choices(
                "LEARNER",
                "Regressors",
                "Automatic is an ensemble of four regressors. XGBoost, CatBoost and the stack "
                "(CatBoost and gradient boosting, combined by XGBoost) need optional packages.",
                registry.REGRESSORS,
                ["automatic"],
            ),
            p.table_source(
                "VALIDATION",
                "Validation stands or table",
                "Use another region with the same fields, computed with the same recipe. Rows that "
                "are also training rows are left out.",
                optional=True,
            ),
            *p.advanced(*_field_settings(), *_learning_settings(), *_test_settings(), p.seed()),
            sinks.vector_output(
                "OUTPUT",
                "Predictions",
                "Each row gets its held-out prediction, interval and residual.",
                p.ANY_TABLE,
                optional=True,
            ),
            p.model_output("It is fitted on all rows, for 'Apply regression' and 'Apply model'."),
            p.report_output("It shows the scores, predictions, residuals and feature importance."),
        ]

    def run_on(
        self, rows: dict[str, LayerRows], out: sinks.StagedOutputs, call: ToolCall
    ) -> dict[str, Any]:
        from ...algorithms.jobs.regress import regress
        from ...algorithms.model.file import save_model
        from ...algorithms.reports.html import save_page
        from ...algorithms.reports.regression import regression_report
        from ...algorithms.stands.models import load_stand_model
        from ..vector_styles import by_prediction

        features = load_stand_model(call.file("RECIPE")) if call.has("RECIPE") else None
        request = _request(call, features, rows["INPUT"].fields.names())
        mark, report = call.choice("DECIMAL_MARK"), out.path("REPORT")
        table = rows["INPUT"].table(mark, positions=request.spatial)
        validation = rows["VALIDATION"].table(mark) if "VALIDATION" in rows else None
        trained = regress(
            table, request, validation, features, bool(report), call.run_context.part(0, 0.95)
        )
        rows["INPUT"].write(out, trained.columns, by_prediction(trained.columns["predicted"]))
        if path := out.path("MODEL"):
            save_model(trained.model, path)
        if report:
            page = regression_report(trained.findings, call.run_context.warnings, call.settings)
            save_page(page, report)
        scores = trained.findings.quoted.scores
        return {"R2": scores.r2, "RMSE": scores.rmse}


def _field_settings() -> list[p.Parameter]:
    return [
        p.flag(
            "ALL_FEATURES",
            "Add all the recipe's fields to the predictors",
            "Tick this to use them together with the fields chosen as Predictors.",
        ),
        p.text(
            "ORDERS",
            "Ordinal categories",
            "Write one field per line, lowest value first, such as age: young, mature, old.",
            lines=True,
        ),
        p.flag(
            "WITHOUT_CATEGORIES",
            "Also test without the categorical predictors",
            "Each regressor is run twice, to show what these predictors add.",
        ),
        p.choice("GAPS", "Missing values", "Filling uses the training median.", options.GAPS),
        p.choice(
            "OUTLIERS",
            "Outliers",
            "Outliers lie over 3 standard deviations from the mean. Test rows are never dropped.",
            options.OUTLIERS,
        ),
        p.decimal_mark(),
    ]


def _learning_settings() -> list[p.Parameter]:
    grid_help = (
        "Write one regressor per line, such as gradient boosting: depth = 2, 4; rate = 0.05; trees "
        "= 500. This replaces its default grid. The other hyperparameters are leaf, subsample, "
        "features, neighbours, cost and gamma."
    )
    return [
        p.choice(
            "SELECTION",
            "Feature selection",
            "It applies to numeric predictors. Categorical ones are always kept.",
            options.SELECTIONS,
        ),
        p.number("ALPHA", "Lasso α", "By default, the best penalty is searched for."),
        p.number(
            "THRESHOLD",
            "Lasso threshold",
            "Fields with a larger standardised coefficient are kept.",
            0.05,
        ),
        p.choice(
            "TUNING",
            "Hyperparameter tuning",
            "A grid search runs inside each fold, and takes about ten times as long.",
            options.TUNINGS,
        ),
        p.text("GRID", "Hyperparameter grid", grid_help, lines=True),
    ]


def _test_settings() -> list[p.Parameter]:
    return [
        p.choice(
            "TESTING",
            "Validation method",
            "With both, cross-validation uses only the training set of the split.",
            options.TESTINGS,
        ),
        p.integer("FOLDS", "Number of folds", "Cross-validation can use 2 to 100 folds.", 10),
        p.number("TEST_SHARE", "Test set size (%)", "The split holds out this percentage.", 30),
        p.flag(
            "SPATIAL",
            "Hold out spatial blocks",
            "Neighbouring stands are similar, so holding out random rows gives optimistic scores.",
            True,
        ),
        p.field(
            "GROUP",
            "Group field",
            "Rows with the same value, such as the plots of one cluster, are held out together. "
            "Groups replace the spatial blocks.",
            "INPUT",
            True,
        ),
    ]


def _field_names(call: ToolCall, name: str, present: Sequence[str]) -> list[str]:
    """Reads field names from a list, or from text separated by commas or semicolons."""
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
    predictors = _field_names(call, "PREDICTORS", present)
    if features and (call.flag("ALL_FEATURES") or not predictors):
        predictors += predictors_for(features, target)
    elif call.flag("ALL_FEATURES"):
        raise CanopyError("To add the recipe's fields, give a Recipe from 'Stand features'.")
    lasso = None
    if call.choice("SELECTION") == "Lasso":
        lasso = Lasso(call.optional_number("ALPHA"), call.number("THRESHOLD"))
    tuning = Tuning(call.choice("TUNING") == "grid search", read_grids(call.text("GRID")))
    return RegressionSettings(
        target,
        predictors,
        _field_names(call, "CATEGORIES", present),
        call.text("ORDERS"),
        call.choices("LEARNER"),
        call.flag("WITHOUT_CATEGORIES"),
        Procedure(drop_outliers=call.choice("OUTLIERS") == "drop rows", lasso=lasso, tuning=tuning),
        call.choice("GAPS") == "drop rows",
        TestDesign(
            call.integer("FOLDS") if "cross-validation" in testing else None,
            call.number("TEST_SHARE") / 100 if "split" in testing else None,
        ),
        call.text("GROUP"),
        call.flag("SPATIAL"),
        call.integer("SEED"),
    )
