"""The choices that the stand tools offer. Light enough to import while QGIS starts."""

# A statistic, then the end of its fields' names.
STATISTICS = {"mean": "mean", "standard deviation": "sd", "minimum": "min", "maximum": "max"}
LEARNERS = (
    "automatic",
    "k-NN",
    "gradient boosting",
    "random forest",
    "XGBoost",
    "CatBoost",
    "stack",
    "ridge",
    "extra trees",
    "SVR",
)
SELECTIONS = ("none", "Lasso")
TUNINGS = ("none", "grid search")
GAPS = ("fill", "drop rows")
OUTLIERS = ("keep", "drop rows")
TESTINGS = ("cross-validation", "split", "split and cross-validation")
DECIMAL_MARKS = ("automatic", "point", "comma")
