"""Provider settings, and a real Dask cluster on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from osgeo import gdal
from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsRasterLayer
from support import IMAGE, POLYGONS, ROOT, Log, read, run, stripes, use_tiles_of, write_raster

from canopymap.processing_provider import settings

WORKER = """
import asyncio, sys
from distributed import Worker
async def serve():
    async with Worker(sys.argv[1], nthreads=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as worker:
        await worker.finished()
asyncio.run(serve())
"""


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(n_workers=0, processes=False, **options)
    with cluster, distributed.Client(cluster, set_as_default=False) as connected:
        yield connected


@contextmanager
def worker(client, first_on_path=()):
    count = len(client.nthreads())
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([*map(str, first_on_path), *sys.path]),
    }
    process = subprocess.Popen(
        [sys.executable, "-c", WORKER, client.scheduler.address],
        env=environment,
        cwd="/",
        stderr=subprocess.DEVNULL,
    )
    try:
        client.wait_for_workers(count + 1, timeout=120)
        yield process
    finally:
        process.kill()
        process.wait()
        deadline = time.monotonic() + 30
        while len(client.nthreads()) > count and time.monotonic() < deadline:
            time.sleep(0.05)


@pytest.fixture(scope="module")
def cluster(client):
    with worker(client):
        yield client


def use(address):
    ProcessingConfig.setSettingValue(settings.SCHEDULER, address)


def test_settings_reach_the_runner():
    ProcessingConfig.setSettingValue(settings.THREADS, 5)
    ProcessingConfig.setSettingValue(settings.MEMORY, 300)
    run("pca", INPUT=IMAGE)
    resources = settings.saved_resources()
    assert (resources.threads, resources.memory_bytes, resources.scheduler) == (5, 300 << 20, "")


@pytest.mark.parametrize("tool", ["windowstatistics", "classify", "detectspecies"])
def test_a_result_too_large_for_the_disk_is_refused_at_once(tool, tmp_path):
    side = int(3 * shutil.disk_usage(tmp_path).free ** 0.5)
    gdal.Translate(str(tmp_path / "vast.vrt"), IMAGE, width=side, height=side)
    given = {
        "TRAINING": POLYGONS,
        "FIELD": "class",
        "TARGET": "forest",
        "OUTPUT": tmp_path / "out.tif",
    }
    log = Log()
    log.progressChanged.connect(lambda percent: percent > 5 and log.cancel())
    with pytest.raises(QgsProcessingException, match="MB free"):
        run(tool, log, INPUT=tmp_path / "vast.vrt", **given)
    assert not list(tmp_path.glob("out*"))


def test_the_cluster_gives_the_same_pixels(cluster):
    model = run(
        "classify", INPUT=IMAGE, TRAINING=POLYGONS, FIELD="class", MODEL="TEMPORARY_OUTPUT"
    )["MODEL"]
    mask = run("vegetationmask", INPUT=IMAGE, THRESHOLD=-0.2)["OUTPUT"]
    calls = {
        name: {"BANDS": "PC1"}
        for name in ("glcm", "fractal", "windowstatistics", "morphologicalprofile")
    }
    calls["applymodel"] = {"MODEL": model, "MASK": mask}
    local = {name: read(run(name, INPUT=IMAGE, **more)["OUTPUT"]) for name, more in calls.items()}
    use(cluster.scheduler.address)
    use_tiles_of(120)
    for name, more in calls.items():
        result = run(name, INPUT=IMAGE, **more)
        assert "Running on the Dask cluster" in result["log"]
        np.testing.assert_array_equal(read(result["OUTPUT"]), local[name])


def test_a_killed_worker_changes_nothing(cluster):
    expected, log = read(run("glcm", INPUT=IMAGE, BANDS="4")["OUTPUT"]), Log()
    use(cluster.scheduler.address)
    use_tiles_of(64)
    with worker(cluster) as doomed:
        log.progressChanged.connect(lambda percent: percent > 30 and doomed.kill())
        found = read(run("glcm", log, INPUT=IMAGE, BANDS="4")["OUTPUT"])
        assert doomed.poll() == -9
    np.testing.assert_array_equal(found, expected)


def test_a_worker_that_cannot_see_the_files(cluster):
    use(cluster.scheduler.address)
    with pytest.raises(QgsProcessingException, match=r"cannot see /vsimem/mine\.tif"):
        run("glcm", INPUT=QgsRasterLayer(write_raster(stripes(), "/vsimem/mine.tif")))


def test_a_worker_with_another_version(cluster, tmp_path):
    shutil.copytree(ROOT / "algorithms", tmp_path / "canopymap/algorithms")
    (tmp_path / "canopymap/__init__.py").touch()
    with (tmp_path / "canopymap/algorithms/limits.py").open("a") as file:
        file.write("NEWER = True\n")
    use(cluster.scheduler.address)
    with (
        worker(cluster, [tmp_path]),
        pytest.raises(QgsProcessingException, match="another version"),
    ):
        run("fractal", INPUT=IMAGE)


def test_no_scheduler_at_the_address(client):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        use(f"tcp://127.0.0.1:{ours.getsockname()[1]}")
        with pytest.raises(QgsProcessingException, match="Could not reach the Dask scheduler"):
            run("fractal", INPUT=IMAGE)
        assert "Dask" not in run("pca", INPUT=IMAGE)["log"]
