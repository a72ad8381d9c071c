"""XGBoost and CatBoost: offered, installed by `./dev test`, and not needed by anything else."""

import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProcessingException
from stand_support import inventory, train, write_csv
from support import run, temporary

from canopymap.algorithms.model.file import load_model, save_model
from canopymap.processing_provider import packages
from canopymap.ui.setup_dialog import SetupDialog


def trained(learner):
    grid = f"{learner}: trees = 5"
    return train(
        inventory(), LEARNER=[learner], GRID=grid, FOLDS=2, MODEL=temporary("m.canopymodel")
    )["MODEL"]


def hide(monkeypatch):
    """Python takes a module that is None for one that is not installed."""
    for module in ("xgboost", "catboost"):
        monkeypatch.setitem(sys.modules, module, None)


def test_the_plugins_installer_put_them_in_the_profile():
    for module in ("xgboost", "catboost"):
        assert packages.folder().parent in Path(find_spec(module).origin).parents
    assert not list(packages.optional_folder().glob("numpy*"))
    assert "installed already" in run("installpackages", OPTIONAL=["XGBoost", "CatBoost"])["log"]


@pytest.mark.parametrize("learner", ["XGBoost", "CatBoost"])
def test_without_them_the_message_says_what_to_do(learner, monkeypatch):
    model = trained(learner)
    hide(monkeypatch)
    with pytest.raises(QgsProcessingException, match=f"tick {learner} and press Install"):
        train(inventory(), LEARNER=["ridge", learner])
    given = {"INPUT": write_csv(inventory()), "MODEL": model}
    if learner == "XGBoost":  # its models are plain trees
        assert run("applyregression", **given)["OUTPUT"].featureCount() == 120
    else:
        with pytest.raises(QgsProcessingException, match=f"OPTIONAL={learner}"):
            run("applyregression", **given)
    assert train(inventory(), LEARNER=None, FOLDS=2, CATEGORIES=["species"])["R2"] > 0.8


def test_a_model_that_catboost_cannot_read():
    path = trained("CatBoost")
    model = load_model(path)
    predictor = replace(model.regression.predictor, cbm=np.frombuffer(b"another format", np.uint8))
    save_model(replace(model, estimator=replace(model.regression, predictor=predictor)), path)
    with pytest.raises(QgsProcessingException, match="damaged, or from a newer CatBoost"):
        run("applyregression", INPUT=write_csv(inventory()), MODEL=path)


def test_the_dialog_offers_them_unticked(monkeypatch):
    assert SetupDialog().optional["CatBoost"].text() == "CatBoost is installed"
    hide(monkeypatch)
    dialog = SetupDialog()
    assert not dialog.install_button.isEnabled()
    dialog.optional["XGBoost"].click()
    assert dialog.install_button.isEnabled()
