"""Starts a real, headless QGIS with the real plugin. Run the tests with `./dev test`."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, configuration, settings
from qgis.core import QgsApplication, QgsProcessingUtils, QgsProject, QgsSettings

import canopymap
from canopymap.algorithms.raster.runner import resources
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

EXIT_STATUS = pytest.StashKey[int]()
APPLICATION = QgsApplication([], True)
APPLICATION.initQgis()
PLUGIN = canopymap.classFactory(None)


def forget_settings():
    for name in (provider_settings.THREADS, provider_settings.MEMORY, provider_settings.SCHEDULER):
        QgsSettings().remove(f"Processing/Configuration/{name}")


def pytest_sessionstart():
    from processing.core.Processing import Processing

    forget_settings()
    Processing.initialize()
    PLUGIN.initProcessing()


def pytest_sessionfinish(session, exitstatus):
    session.config.stash[EXIT_STATUS] = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Leaves with pytest's status, before QGIS and Python tear themselves down.

    After the whole suite in one process, that teardown can crash. test_installed.py checks that the
    plugin's own processes exit cleanly.
    """
    QgsProject.instance().clear()
    PLUGIN.unload()
    shutil.rmtree(QgsProcessingUtils.tempFolder(), ignore_errors=True)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(config.stash.get(EXIT_STATUS, pytest.ExitCode.INTERNAL_ERROR))


@pytest.fixture(autouse=True)
def _clean_slate():
    before = dict(vars(resources))
    yield
    vars(resources).update(before)
    forget_settings()
    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("CANOPYMAP_DATA"):
        pytest.skip("CANOPYMAP_DATA does not name the reference data (docs/development.md)")
    return Path(os.environ["CANOPYMAP_DATA"])
