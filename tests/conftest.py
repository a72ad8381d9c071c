"""Starts a real, headless QGIS with the real plugin. Run the tests with `./dev test`."""

import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, configuration, settings
from qgis.core import QgsApplication, QgsMapLayer, QgsProject, QgsSettings
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QSettings

import canopymap
from canopymap.algorithms.context import RunContext
from canopymap.processing_provider import settings as provider_settings

configuration.set_hypothesis_home_dir(tempfile.gettempdir() + "/canopymap-hypothesis")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Tests store made-up logins, which must not reach the authentication database of a profile.
LOGINS = tempfile.TemporaryDirectory()
os.environ["QGIS_AUTH_DB_DIR_PATH"] = LOGINS.name
APPLICATION = QgsApplication([], True)
APPLICATION.initQgis()
# Test runs that share a profile would otherwise erase each other's saved settings.
SETTINGS = tempfile.TemporaryDirectory()
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, SETTINGS.name)
PLUGIN = canopymap.classFactory(None)


def forget_settings():
    for name in (provider_settings.THREADS, provider_settings.MEMORY, provider_settings.SCHEDULER):
        QgsSettings().remove(f"Processing/Configuration/{name}")


def pytest_sessionstart():
    from processing.core.Processing import Processing

    Processing.initialize()
    PLUGIN.initProcessing()


def pytest_unconfigure():
    QgsProject.instance().clear()
    PLUGIN.unload()
    # A raster layer that outlives `exitQgis` closes its file twice, which can crash. The tests'
    # tables hold layers, and so does the traceback that QGIS keeps of every refused run.
    for layer in (each for each in gc.get_objects() if issubclass(type(each), QgsMapLayer)):
        if not sip.isdeleted(layer) and sip.ispyowned(layer):
            sip.delete(layer)
    APPLICATION.exitQgis()


@pytest.fixture(autouse=True)
def _clean_slate():
    before = RunContext.default_resources
    yield
    RunContext.default_resources = before
    forget_settings()
    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Links to the reference data, so that QGIS saves its statistics beside those instead."""
    if not os.environ.get("CANOPYMAP_DATA"):
        pytest.skip("CANOPYMAP_DATA does not name the reference data (docs/development.md)")
    source = Path(os.environ["CANOPYMAP_DATA"]).resolve()
    return shutil.copytree(
        source, tmp_path_factory.mktemp("data"), copy_function=os.symlink, dirs_exist_ok=True
    )
