"""Training and applying a regression on tables."""

import json
import threading
import zipfile

import numpy as np
import pytest
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
)
from sklearn.metrics import r2_score
from stand_support import columns_of, grid_stands, inventory, train, write_csv
from support import Log, report_text, run, scratch_layer, temporary

from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.registry import REGRESSORS

QUICK = "\n".join(
    [
        f"{name}: trees = 15; depth = 2, 4; rate = 0.2"
        for name in ("gradient boosting", "XGBoost", "CatBoost")
    ]
    + [f"{name}: trees = 8; leaf = 2, 6" for name in ("random forest", "extra trees")]
)
TALLY_IMAGE = (
    "ctim elevm eevsqrd slopem slpcosaspm slpsinaspm tmb1m tmb2m tmb3m tmb4m "
    "tmb5m tmb6m durm insom msavim ndvim crvm tancrvm tancrvsd"
)


def model_path():
    return temporary("model.canopymodel")


def test_the_default_predicts_reports_and_keeps_the_rows():
    table = inventory()
    table["volume"][:5] = [""] * 5
    result = train(table, LEARNER=None, CATEGORIES=["species"], REPORT=temporary("r.html"))
    found, truth = columns_of(result), np.array(inventory()["volume"])
    assert found["species"] == table["species"]
    assert result["R2"] == pytest.approx(r2_score(truth[5:], found["predicted"][5:]))
    assert result["RMSE"] == pytest.approx(np.sqrt(np.mean(found["residual"][5:] ** 2)))
    assert result["R2"] > 0.88
    assert np.abs(found["predicted"][:5] - truth[:5]).max() < 30
    assert set(found["held_out"]) == {"not trained on", *(f"fold {n}" for n in range(1, 11))}
    text = report_text(result["REPORT"])
    for part in ("MAPE", "MSE / mean", "MAE / mean", "Observed volume", "5 rows of 'table' had no"):
        assert part in text
    ranked = text.split("Permutation importance")[1].split()[:8:2]
    assert (ranked[0], ranked[-1]) == ("a", "c")


@pytest.mark.parametrize("learner", REGRESSORS)
def test_every_learner_learns_and_its_model_is_saved_without_code(learner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = write_csv(inventory(seed=1))
    result = train(
        inventory(),
        LEARNER=[learner],
        CATEGORIES=["species"],
        GRID=QUICK,
        FOLDS=2,
        VALIDATION=other,
        MODEL=model_path(),
    )
    applied = columns_of(run("applyregression", INPUT=other, MODEL=result["MODEL"]))
    assert result["R2"] == pytest.approx(
        r2_score(inventory(seed=1)["volume"], applied["predicted"])
    )
    assert result["R2"] > 0.6
    assert not list(tmp_path.iterdir())
    with zipfile.ZipFile(result["MODEL"]) as archive:
        predictor = json.loads(archive.read("model.json"))["model"]["estimator"]["predictor"]
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist()[1:]}
    if learner == "CatBoost":
        assert arrays[predictor["cbm"]][:4].tobytes() == b"CBM1"


CAREFUL = {"SELECTION": "Lasso", "TUNING": "grid search", "GRID": QUICK, "OUTLIERS": "drop rows"}


@pytest.mark.parametrize("learner", REGRESSORS)
def test_nothing_leaks(learner):
    """On shuffled targets, among so many useless fields that selecting before the folds would show."""
    random = np.random.default_rng(0)
    table = {f"n{i}": own.tolist() for i, own in enumerate(random.uniform(size=(150, 80)).round(3))}
    settings = {
        "PREDICTORS": list(table),
        "LEARNER": [learner],
        "ALPHA": 0.08,
        "FOLDS": 2,
        **CAREFUL,
    }
    volume = random.permutation(inventory(80)["volume"])
    first = train({**table, "volume": volume.tolist()}, **settings)
    before = columns_of(first)
    # Other targets in one fold must change nothing that is predicted for that fold.
    own = np.array(before["held_out"]) == "fold 2"
    volume[own] = random.permutation(volume[own]) * 1.1
    second = train({**table, "volume": volume.tolist()}, **settings)
    after = columns_of(second)["predicted"]
    np.testing.assert_array_equal(after[own], before["predicted"][own])
    assert (after[~own] != before["predicted"][~own]).all()
    assert first["R2"] + second["R2"] < 0


def test_spatial_blocks_and_groups_are_held_out_whole():
    from scipy.ndimage import gaussian_filter

    x, y = np.mgrid[:20, :20].reshape(2, -1).tolist()
    volume = gaussian_filter(np.random.default_rng(0).normal(size=(20, 20)), 1).ravel().tolist()
    rows = [(f"POINT({a} {b})", a, b, v, a // 2) for a, b, v in zip(x, y, volume)]
    layer = scratch_layer(rows, ["a:double", "b:double", "volume:double", "strip:integer"], "Point")
    settings = {"PREDICTORS": ["a", "b"], "LEARNER": ["k-NN"], "GRID": "k-NN: neighbours = 3"}
    assert train(layer, **settings)["R2"] < train(layer, SPATIAL=False, **settings)["R2"] - 0.2
    grouped = columns_of(train(layer, GROUP="strip", **settings))
    assert len(set(zip(grouped["strip"], grouped["held_out"]))) == 10


def test_a_split_and_a_comparison():
    result = train(
        inventory(200),
        LEARNER=["k-NN", "ridge"],
        CATEGORIES=["species"],
        WITHOUT_CATEGORIES=True,
        TESTING="split and cross-validation",
        SELECTION="Lasso",
        REPORT=temporary("r.html"),
        MODEL=model_path(),
    )
    found, text = columns_of(result), report_text(result["REPORT"])
    test = np.array(found["held_out"]) == "test"
    assert test.sum() == 60
    assert result["RMSE"] == pytest.approx(np.sqrt(np.mean(found["residual"][test] ** 2)))
    assert text.count("k-NN, without categories") == 2
    assert "The model uses the best of 4 regressors: ridge." in text
    assert load_model(result["MODEL"]).regression.names == ["a", "b", "species"]
    assert set(columns_of(train(inventory(), TESTING="split"))["held_out"]) == {
        "test",
        "trained on",
    }


def test_gaps_and_outliers_are_counted_and_test_rows_stay():
    table = inventory()
    table["c"][:3], table["volume"][7] = ["", "NA", "-"], 9000
    kept, dropped = train(table), train(table, GAPS="drop rows", OUTLIERS="drop rows")
    assert (
        "3 rows of 'table' had missing values, so filled in. Values are missing in c (3)"
        in kept["log"]
    )
    assert "missing values, so left out" in dropped["log"]
    assert "left out of training, but still tested" in dropped["log"]
    residuals = columns_of(dropped)["residual"]
    assert residuals[7] > 8000
    assert np.abs(residuals[8:]).mean() < 25 < np.abs(columns_of(kept)["residual"][8:]).mean()
    assert columns_of(dropped)["held_out"][:3] == ["not trained on"] * 3


def test_ordered_categories_follow_the_typed_order():
    ages = ["young", "old", "Mature "] * 10
    table = {"age": ages, "volume": [10, 30, 20] * 10}
    result = train(
        table, PREDICTORS=None, ORDERS="Age: young, mature, old, ancient", MODEL=model_path()
    )
    assert result["R2"] > 0.999
    found = columns_of(
        run(
            "applyregression",
            INPUT=write_csv({"age": ["OLD", "ancient"], "id": [1, 2]}),
            MODEL=result["MODEL"],
        )
    )
    np.testing.assert_allclose(found["predicted"], [30, 40], atol=0.1)
    assert found["outside"].tolist() == [0, 1]


def test_applying_flags_what_the_model_has_not_seen():
    model = train(inventory(), PREDICTORS="a, b;species", MODEL=model_path())["MODEL"]
    new = {
        "a": [0, 0, -9999, "", ""],
        "b": [0, 0, 9999, 0, ""],
        "species": [" Pine", "larch", "fir", "fir", ""],
        "predicted": list("vwxyz"),
    }
    result = run("applyregression", INPUT=write_csv(new), MODEL=model)
    found = columns_of(result)
    assert found["pred_low"][0] < 240 < found["pred_high"][0] < found["pred_low"][0] + 30
    assert 200 < found["predicted"][1] < 240
    assert found["pred_low"][2] == found["predicted"][2] == 0
    assert np.isnan(found["predicted"][4])
    assert found["outside"].tolist() == [0, 1, 1, 1, 1]
    assert found["outside_in"][:4] == [None, "species", "a, b", "a"]
    assert found["old_predicted"] == list("vwxyz")
    assert (
        "In 1 row of 'table', 'species' is a category that training never saw: larch"
        in result["log"]
    )


def test_a_european_csv_gives_the_same_result(tmp_path):
    table = inventory()
    european = {name: [str(v).replace(".", ",") for v in column] for name, column in table.items()}
    (tmp_path / "Raúl 森林").mkdir()
    result = train(
        write_csv(european, ";", tmp_path / "Raúl 森林/a b.csv"),
        OUTPUT=tmp_path / "Raúl 森林/out.csv",
    )
    assert result["R2"] == train(table)["R2"]


def test_capital_headings_and_a_row_of_totals_change_nothing():
    table = inventory()
    totals = {name: "" if name == "species" else round(sum(own), 1) for name, own in table.items()}
    sheet = {name.upper(): [*own, totals[name]] for name, own in table.items()}
    result = train(sheet, PREDICTORS=["a", "b", "c", "Volume"])
    assert result["R2"] == train(table)["R2"]
    assert "Row 121 of 'table' is the sum of the others" in result["log"]


def test_users_text_stays_text(tmp_path):
    table = inventory()
    table["<b>a</b>"], table["species"] = table.pop("a"), ["=1+1", "<i>落叶松"] * 60
    result = train(
        table,
        PREDICTORS=["<b>a</b>"],
        CATEGORIES=["species"],
        REPORT=temporary("r.html"),
        OUTPUT=tmp_path / "o.csv",
    )
    assert "<i>落叶松" in report_text(result["REPORT"])
    assert "<b>a</b>" in report_text(result["REPORT"])
    assert ",'=1+1," in (tmp_path / "o.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"a": ["12 m"] * 120}, {}, "'a' of 'table' holds '12 m' in row 1, which is not a number"),
        ({"a": [""] * 120}, {}, "'a' has no value"),
        ({"volume": [7] * 120}, {}, "is 7 in every row"),
        ({"volume": [1, 2] + [""] * 118}, {}, "2 usable rows"),
        ({}, {"TARGET": "species"}, "holds words"),
        ({}, {"PREDICTORS": ["height"]}, "no field 'height'"),
        ({}, {"PREDICTORS": ["volume"]}, "other than the target"),
        ({}, {"CATEGORIES": ["c"]}, "like an id or a measurement"),
        ({}, {"ORDERS": "species: fir, pine"}, "lacks spruce"),
        ({}, {"GRID": "XGBoost: rate = 0,05"}, "decimals take a point"),
        ({}, {"GRID": "XGBoost: eta = 1"}, "'eta' is not one of"),
        ({}, {"FOLDS": 1}, "limits are 2 to 100"),
        ({"c": [1] * 120}, {"GROUP": "c"}, "at least 2 different values"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(change, settings, message, tmp_path):
    with pytest.raises(QgsProcessingException, match=message):
        train(
            {**inventory(), **change},
            OUTPUT=tmp_path / "o.gpkg",
            REPORT=tmp_path / "r.html",
            **settings,
        )
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten():
    path = write_csv(inventory())
    with pytest.raises(QgsProcessingException, match="also an input"):
        train(path, OUTPUT=path)


def test_ten_rows_and_a_useless_field_still_give_a_result():
    table = {**inventory(10), "c": [1] * 10}
    result = train(
        table,
        LEARNER=list(REGRESSORS),
        GRID=QUICK,
        SELECTION="Lasso",
        FOLDS=2,
        REPORT=temporary("r.html"),
    )
    assert np.isfinite(columns_of(result)["predicted"]).all()
    assert "cannot help: c" in result["log"]
    assert "scores are rough" in result["log"]


@pytest.mark.parametrize("learner", ["gradient boosting", "random forest", "XGBoost", "CatBoost"])
def test_a_cancel_stops_training(learner, tmp_path):
    """The whole run would take many minutes."""
    log, source = Log(), write_csv(inventory(3000))
    threading.Timer(0.3, log.cancel).start()
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        train(
            source,
            log=log,
            LEARNER=[learner],
            GRID=f"{learner}: trees = 5000",
            FOLDS=100,
            OUTPUT=tmp_path / "o.gpkg",
        )
    assert not list(tmp_path.iterdir())


def test_the_layer_is_styled_by_prediction(tmp_path):
    import processing

    table = inventory(100)
    layer = scratch_layer(
        [
            (f.geometry().asWkt(), a, v)
            for f, a, v in zip(grid_stands(10, 10, 3).getFeatures(), table["a"], table["volume"])
        ],
        ["a:double", "volume:double"],
    )
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    output = QgsProcessingOutputLayerDefinition(str(tmp_path / "o.gpkg"), QgsProject.instance())
    settings = {
        "INPUT": layer,
        "TARGET": "volume",
        "PREDICTORS": ["a"],
        "LEARNER": ["ridge"],
        "OUTPUT": output,
    }
    processing.runAndLoadResults("canopymap:regression", settings, feedback=Log(), context=context)
    (loaded,) = QgsProject.instance().mapLayers().values()
    renderer = loaded.renderer()
    assert renderer.classAttribute() == "predicted"
    assert len(renderer.ranges()) > 3
    assert all(renderer.symbolForValue(f["predicted"]) for f in loaded.getFeatures())


def test_tally_lake(data):
    common = {"INPUT": data / "tally_lake/tally_lake.csv", "TARGET": "derived_vol_m3ha"}
    image = run("regression", PREDICTORS=TALLY_IMAGE.split(), REPORT=temporary("r.html"), **common)
    assert image["R2"] >= 0.54
    assert 85 <= int(report_text(image["REPORT"]).split(" % of rows lie")[0].split()[-1]) <= 95
    more = {
        "PREDICTORS": [*TALLY_IMAGE.split(), "TopHt", "CCover"],
        "CATEGORIES": ["derived_dom_species"],
    }
    assert run("regression", **more, **common)["R2"] >= 0.80
    *inputs, stack = (
        run("regression", LEARNER=[name], FOLDS=3, PREDICTORS=more["PREDICTORS"], **common)["R2"]
        for name in ("CatBoost", "gradient boosting", "stack")
    )
    assert stack > max(inputs) - 0.01
