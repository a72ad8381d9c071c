"""Stand models that a release saved, with what it measured and predicted. Never regenerate them.

They were trained on squares of the sample scene, with made-up volumes.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from stand_support import columns_of
from support import IMAGE, POLYGONS, read_valid, run

FOLDER = Path(__file__).with_name("models") / "stands"


def assert_as_saved(result, name):
    found, saved = columns_of(result), json.loads((FOLDER / f"{name}.json").read_bytes())
    for field, values in saved.items():
        np.testing.assert_allclose(found[field], np.array(values, float), 1e-4, 1e-5, err_msg=field)


def test_a_recipe_measures_the_same():
    recipe = FOLDER / "v1-recipe-qgis344.canopymodel"
    assert_as_saved(run("standfeatures", INPUT=IMAGE, STANDS=POLYGONS, RECIPE=recipe), recipe.stem)


@pytest.mark.parametrize("learner", ["automatic", "knn", "xgboost", "stack"])
def test_a_regression_predicts_the_same(learner):
    model = FOLDER / f"v1-{learner}-qgis344.canopymodel"
    assert_as_saved(run("applyregression", INPUT=POLYGONS, IMAGE=IMAGE, MODEL=model), model.stem)


def test_a_regression_gives_the_same_map():
    model = FOLDER / "v1-automatic-qgis344.canopymodel"
    found = read_valid(run("applymodel", INPUT=IMAGE, MODEL=model)["OUTPUT"])
    np.testing.assert_allclose(found, read_valid(model.with_suffix(".tif")), 1e-4)
