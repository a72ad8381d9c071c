"""The plugin as it is shipped, in processes of its own."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsApplication
from support import IMAGE, POLYGONS, ROOT, read, report_text, run

from canopymap.algorithms.kernels import COMPILING
from canopymap.algorithms.optional_packages import PACKAGES
from canopymap.processing_provider import packages

SITES = f"TRAINING={POLYGONS}", "FIELD=class"


def clean_profile(home, with_packages=True):
    """An empty profile's plugin folder, and an environment that cannot see the checkout."""
    profile = home / "profiles/default"
    (profile / "QGIS").mkdir(parents=True)
    (profile / "python/plugins").mkdir(parents=True)
    shutil.copy(ROOT / "tests/profile.ini", profile / "QGIS/QGIS3.ini")
    if with_packages and packages.folder().is_dir():
        (profile / "canopymap").mkdir()
        (profile / "canopymap/packages").symlink_to(packages.folder().parent)
    paths = [path for path in os.environ["PYTHONPATH"].split(":") if "share/qgis" in path]
    environment = {
        **os.environ,
        "QGIS_CUSTOM_CONFIG_PATH": str(home),
        "PYTHONPATH": ":".join(paths),
    }
    return profile / "python/plugins", {**environment, "XDG_CACHE_HOME": str(home / "cache")}


def call(*command, environment=None, check=True):
    done = subprocess.run(
        [*map(str, command)], env=environment, cwd="/", capture_output=True, text=True, timeout=600
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout + done.stderr


def with_numba_alone(environment, folder):
    """Python takes a module that is None for one that is not installed."""
    others = {need.module for each in PACKAGES.values() for need in each.requirements} - {"numba"}
    (folder / "hidden").mkdir()
    (folder / "hidden/sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({[*others, 'matplotlib', 'pandas']}))"
    )
    paths = filter(None, (str(folder / "hidden"), environment["PYTHONPATH"]))
    return {**environment, "PYTHONPATH": ":".join(paths)}


def run_tool(tool, environment, *settings, check=True):
    command = "qgis_process", "run", f"canopymap:{tool}", "--", f"INPUT={IMAGE}"
    return call(*command, *settings, environment=environment, check=check)


def main_job(output, environment, check=True):
    return run_tool(
        "randomforest", environment, *SITES, "TREES=20", f"OUTPUT={output}", check=check
    )


@pytest.fixture(scope="module")
def expected_map():
    return read(
        run("randomforest", INPUT=IMAGE, TRAINING=POLYGONS, FIELD="class", TREES=20)["OUTPUT"]
    )


def test_the_zip_runs_on_numba_alone_and_compiles_once(tmp_path):
    plugins, environment = clean_profile(tmp_path)
    path = tmp_path / "canopymap.zip"
    call(ROOT / "dev", "package", path)
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        archive.extractall(plugins)
    assert path.stat().st_size < 25e6
    assert {name.split("/")[0] for name in names} == {"canopymap"}
    assert {"canopymap/LICENSE", "canopymap/docs/tutorial.md"} <= {*names}  # Help shows the manual
    assert not [
        name for name in names if re.search(r"/(dev$|tests/|\.|requirements)|\.(pyc|so|sh)$", name)
    ]
    environment = with_numba_alone(environment, tmp_path)
    settings = *SITES, f"OUTPUT={tmp_path}/map.tif", f"REPORT={tmp_path}/report.html"
    assert run_tool("classify", environment, *settings).count(COMPILING) == 1
    assert COMPILING not in run_tool("classify", environment, *settings)
    expected = read(run("classify", INPUT=IMAGE, TRAINING=POLYGONS, FIELD="class")["OUTPUT"])
    np.testing.assert_array_equal(read(tmp_path / "map.tif"), expected)
    assert "% overall accuracy" in report_text(tmp_path / "report.html")
    log = run_tool("kmeans", environment, f"OUTPUT={tmp_path}/c.tif", check=False)
    assert "needs scikit-learn, which is not installed" in log


def test_a_clone_in_a_clean_profile_installs_what_it_lacks(tmp_path, expected_map):
    plugins, environment = clean_profile(tmp_path, with_packages=False)
    call("git", "clone", "-q", ROOT.as_uri(), plugins / "canopymap")
    if packages.folder().is_dir():  # this QGIS came without them
        assert "canopymap:glcm" in call("qgis_process", "list", environment=environment)
        assert "Set up packages" in main_job(tmp_path / "map.tif", environment, check=False)
        pip_cache = {
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        }
        call(
            "qgis_process",
            "run",
            "canopymap:installpackages",
            "--",
            "STANDARD=false",
            environment={**environment, **pip_cache},
        )
        (folder,) = (tmp_path / "profiles/default/canopymap/packages").iterdir()
        assert (folder / "numba").is_dir()
        assert not [
            path
            for name in ("numpy", "scipy", "osgeo", "sklearn")
            for path in folder.glob(f"{name}*")
        ]
    main_job(tmp_path / "map.tif", environment)
    np.testing.assert_array_equal(read(tmp_path / "map.tif"), expected_map)


SCRIPT = """
import multiprocessing, sys
multiprocessing.set_start_method("spawn")
def forbid(event, arguments):  # numpy 1.26 asks lscpu about the processor when it is imported
    if event in ("subprocess.Popen", "os.fork", "os.posix_spawn") and arguments[:1] != ("lscpu",):
        started.append(arguments)
started = []
sys.modules["qgis"] = sys.modules["PyQt5"] = None
sys.path += sys.argv[1:3]
from canopymap.algorithms.jobs.classify import Outputs, classify
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.sites import read_sites
from canopymap.algorithms.training.pipelines import method_named as method
import numba
sys.addaudithook(forbid)
scene = Scene(sys.argv[3])
sites = read_sites(sys.argv[4], "class", scene.grid.crs)
outputs = Outputs(sys.argv[5], report=sys.argv[5] + ".html")
result = classify(scene, sites, outputs, *map(method, sys.argv[6:]))
from multiprocessing import resource_tracker
print("RESULT", result.accuracy.confusion.overall > 0.6, started, resource_tracker._resource_tracker._pid)
"""


def test_pip_gives_the_algorithms_to_scripts_and_a_run_starts_no_process(tmp_path):
    call(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        tmp_path / "site",
        f"git+{ROOT.as_uri()}",
    )
    assert {path.name for path in (tmp_path / "site/canopymap").iterdir()} - {"__pycache__"} == {
        "__init__.py",
        "algorithms",
    }
    environment = {**os.environ, "PYTHONPATH": "", "XDG_CACHE_HOME": str(tmp_path)}
    command = sys.executable, "-c", SCRIPT, tmp_path / "site", packages.folder(), IMAGE, POLYGONS
    # The installed copy runs a method with little to compile, and the checkout runs the default.
    log = call(*command, tmp_path / "map.tif", "maximum likelihood", environment=environment)
    assert "RESULT True [] None" in log
    assert "RESULT True [] None" in call(*command, tmp_path / "map.tif")


LIFE_CYCLE = """
import json, sys
from qgis.core import QgsApplication
application = QgsApplication([], False)
application.initQgis()
before = set(sys.modules)
import canopymap
counts = []
for _ in range(2):
    plugin = canopymap.classFactory(None)
    plugin.initProcessing()
    counts.append(len(application.processingRegistry().algorithms()))
    plugin.unload()
    counts.append(len(application.processingRegistry().algorithms()))
print("RESULT", json.dumps([counts, sorted({name.split(".")[0] for name in set(sys.modules) - before})]))
"""


def test_loading_is_light_and_unloading_is_clean():
    counts, imported = json.loads(
        re.search("RESULT (.*)", call(sys.executable, "-c", LIFE_CYCLE))[1]
    )
    tools = len(QgsApplication.processingRegistry().providerById("canopymap").algorithms())
    assert counts == [tools, 0, tools, 0]
    assert not {"numba", "sklearn", "skimage", "scipy", "numpy", "joblib"}.intersection(imported)
