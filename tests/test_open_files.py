"""A raster that is still open when QGIS exits crashes it, and on Windows cannot be replaced."""

import gc
import weakref

from support import stripes, temporary, write_raster

from canopymap.algorithms.features.choice import FeatureChoice
from canopymap.algorithms.jobs.cluster import cluster
from canopymap.algorithms.jobs.features import FeatureRun
from canopymap.algorithms.learners.clusters import KMeans
from canopymap.algorithms.raster.scene import Scene


def test_a_job_lets_go_of_its_rasters_without_the_garbage_collector():
    def job():
        finer = write_raster(stripes()[0], transform=(500000, 7, 0, 5000000, 0, -7))
        scene = Scene(write_raster(stripes()), [finer])
        cluster(
            FeatureRun(scene, temporary("c.tif")),
            KMeans(),
            FeatureChoice(["morphological profile"]),
        )
        return [weakref.ref(layer.raster) for layer in scene.layers.values()]

    job()  # compiling leaves cycles of numba's own
    gc.disable()
    try:
        assert [raster() for raster in job()] == [None, None]
    finally:
        gc.enable()
