"""The panel: the time from a polygon to its preview, stalls, and what Draw here is worth."""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
from harness import DATA, heading, picked, row, scratch
from osgeo import gdal
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import Qt, QTimer

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from desktop import RIGHT, Analyst, wait_until
from support import box, scratch_layer

SAMPLE = Path(__file__).resolve().parent.parent / "resources/sample"
HEIGHT, WIDTH = 800, 1000
SCENES = {
    "Sentinel-2": ("aberystwyth_sentinel2/sentinel2.tif", "aberystwyth_sentinel2/training.gpkg"),
    "Landsat 7": ("nc_landsat7/landsat7.tif", "nc_landsat7/polygons.gpkg"),
    "Landsat 5": ("rstoolbox_landsat/landsat5.tif", "rstoolbox_landsat/training.gpkg"),
    "Drone RGB": ("kootenay_uav/ortho.tif", "kootenay_uav/blocks.gpkg"),
    "Sentinel-2 in degrees": ("amazon_sentinel2/image.tif", "amazon_sentinel2/labels.gpkg"),
    "Aerial sample": (SAMPLE / "aerial.tif", SAMPLE / "aerial_polygons.gpkg"),
    "AVIRIS": ("indian_pines/indian_pines.tif", "indian_pines/fields.gpkg"),
}
POLYGONS, SITES, CHECK_EVERY, RUNS = 7, 40, 4, 3


class Stalls:
    """The longest time for which the event loop did not turn."""

    def __init__(self):
        self._timer = QTimer()
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._timer.start(5)
        self._last, self._longest = time.perf_counter(), 0.0

    def _tick(self):
        now = time.perf_counter()
        self._last, self._longest = now, max(self._longest, now - self._last)

    def take(self):
        self._tick()
        longest, self._longest = self._longest, 0.0
        return longest


def mosaic(source, copies):
    """The scene mirrored out to one view, and that repeated `copies` times each way."""
    dataset = gdal.Open(str(DATA / source))
    values = np.pad(dataset.ReadAsArray(), ((0, 0), (0, HEIGHT), (0, WIDTH)), "symmetric")
    x, size, _, y, _, _ = dataset.GetGeoTransform()
    gdal.PushErrorHandler("CPLQuietErrorHandler")  # the view is larger than the scene
    first = gdal.Translate(
        scratch("view.tif"), dataset, srcWin=[0, 0, WIDTH, HEIGHT], creationOptions=["TILED=YES"]
    )
    gdal.PopErrorHandler()
    first.WriteArray(values[:, :HEIGHT, :WIDTH])
    first.FlushCache()
    parts = []
    for down, across in np.ndindex(copies, copies):
        parts.append(gdal.Translate(scratch(f"part{down}_{across}.vrt"), first))
        parts[-1].SetGeoTransform(
            (x + across * WIDTH * size, size, 0, y - down * HEIGHT * size, 0, -size)
        )
        parts[-1].FlushCache()
    path = scratch(f"{Path(source).stem}{copies}.vrt")
    gdal.BuildVRT(path, parts).FlushCache()
    return path


def scattered_sites(source, image, copies):
    """Each of the scene's polygons on a copy of its own, so that they lie all over the mosaic."""
    random, size, rows = np.random.default_rng(0), image.rasterUnitsPerPixelX(), []
    layer = QgsVectorLayer(str(DATA / source))
    for feature in layer.getFeatures():
        shape, (down, across) = feature.geometry(), random.integers(copies, size=2)
        if shape.boundingBox().yMinimum() > image.extent().yMaximum() - HEIGHT * size:
            shape.translate(across * WIDTH * size, -down * HEIGHT * size)
            rows.append((shape.asWkt(), feature["class"]))
    sites = scratch_layer(rows)
    sites.setCrs(image.crs())
    return sites


def until_painted(analyst, action):
    painted = []
    overlay = analyst.panel.preview.overlay
    note = overlay.painted.connect(lambda: painted.append(time.perf_counter()))
    began = time.perf_counter()
    action()
    wait_until(lambda: painted)
    overlay.painted.disconnect(note)
    return painted[0] - began


def drawing_session(name, copies):
    analyst = Analyst(WIDTH, HEIGHT, with_plugin=False)
    image = analyst.image = QgsRasterLayer(mosaic(SCENES[name][0], copies), "image")
    QgsProject.instance().addMapLayers([scattered_sites(SCENES[name][1], image, copies), image])
    analyst.canvas.setDestinationCrs(image.crs())
    analyst.look_at(0, 0, HEIGHT, WIDTH)
    wait_until(lambda: analyst.canvas.layers() and not analyst.canvas.isDrawing())
    began = time.perf_counter()
    analyst.load_plugin()
    opening, stalls = time.perf_counter() - began, Stalls()
    first = opening + until_painted(analyst, lambda: None)
    analyst.settle()
    first_stall = stalls.take()
    analyst.click(analyst.panel.drawing.draw_button)
    times, random = [], np.random.default_rng(1)
    overlay = analyst.panel.preview.overlay
    for _ in range(POLYGONS):
        # Each polygon gets the class that the preview shows there, as a plausible label.
        shown = gdal.Open(overlay.files.paths["classes"]).ReadAsArray()
        top, left = random.permutation(np.argwhere(shown[:-20:20, :-20:20]))[0] * 20
        analyst.press(str(shown[top, left]))
        for corner in ((0, 0), (0, 12), (12, 12), (12, 0)):
            analyst.click_map(top + corner[0], left + corner[1])
        times.append(until_painted(analyst, lambda: analyst.click_map(0, 0, RIGHT)))
        # The next polygon comes while the last one's cross-validation is under way.
        resume = time.perf_counter() + 0.5
        wait_until(lambda resume=resume: time.perf_counter() > resume)
    analyst.settle()
    moves = ["", ""]
    if copies > 1:
        views = (HEIGHT, WIDTH, 2 * HEIGHT, 2 * WIDTH), (0, 0, copies * HEIGHT, copies * WIDTH)
        moves = [until_painted(analyst, lambda view=view: analyst.look_at(*view)) for view in views]
    size = f"{name}, {copies * WIDTH:,} × {copies * HEIGHT:,}"
    row(
        size,
        statistics.median(times),
        max(times),
        stalls.take(),
        *moves,
        first,
        first_stall,
        opening,
    )
    analyst.leave()


def latency():
    heading(
        "From finishing a polygon to the new preview of a 1000 × 800 view",
        *("Image", "Median", "Slowest", "Longest stall", "Pan to new ground", "Zoom to all"),
        *("First preview", "Its longest stall", "Opening the panel"),
    )
    for name in picked(("Sentinel-2", "Sentinel-2 in degrees", "Aerial sample")):
        for copies in (1, 10):
            drawing_session(name, copies)


def learning_curves(name):
    """Mean accuracy (guided or random, sites added) of an analyst who draws 3 × 3 squares."""
    from osgeo import ogr
    from scipy.ndimage import maximum_filter, minimum_filter

    from canopymap.algorithms.context import RunContext
    from canopymap.algorithms.interactive.live_map import LiveMap
    from canopymap.algorithms.interactive.suggest import Candidates
    from canopymap.algorithms.raster.scene import Scene
    from canopymap.algorithms.samples.labels import read_labels
    from canopymap.algorithms.samples.sites import Site, SiteLayer, read_sites
    from canopymap.algorithms.training.pipelines import Automatic

    scene, progress = Scene(DATA / SCENES[name][0]), RunContext()
    live = LiveMap(scene, Automatic(), progress)
    trainer, labelled = (
        live.exact.trainer,
        read_sites(DATA / SCENES[name][1], "class", scene.grid.crs),
    )
    known = trainer.collect(labelled, read_labels(labelled, progress), progress)
    pixels, names = known.samples, np.array(known.legend.names)
    truth = np.full(scene.grid.window.shape, -1)
    truth[tuple(pixels.positions)] = pixels.target
    pure = np.argwhere(
        (minimum_filter(truth, 3, mode="constant", cval=-1) == maximum_filter(truth, 3))
        & (truth >= 0)
    )

    def layer(places):
        places = np.array(places).tolist()
        squares = (box(r - 1, c - 1, r + 2, c + 2, scene.grid.transform) for r, c in places)
        shapes = (bytes(ogr.CreateGeometryFromWkt(square).ExportToWkb()) for square in squares)
        labels = (str(names[truth[r, c]]) for r, c in places)
        return SiteLayer([*map(Site, range(len(places)), shapes, labels)], "class")

    def accuracy(places, tested):
        trained = live.exact.trained_on(layer(places), progress)
        found = trainer.classes_at(
            tested.positions, {0: trained.model}, np.zeros(len(tested), int), progress
        )
        return np.mean(np.array(trained.training.legend.names)[found] == names[tested.target])

    curves = np.empty((RUNS, 2, SITES // CHECK_EVERY + 1))
    for run, (guided_curve, random_curve) in enumerate(curves):
        random = np.random.default_rng(run)
        tested = pixels.where(random.permutation(len(pixels))[:1500])
        pool = random.permutation(pure)
        firsts = np.unique(truth[tuple(pool.T)], return_index=True)[1]
        start, pool = [*map(tuple, pool[firsts])], np.delete(pool, firsts, axis=0)[:4000]
        # Suggestions are limited to the pixels whose class is known.
        live._candidates = Candidates.at(
            *pool.T, trainer.patches, trainer.pipeline.recipe, progress
        )
        live._offered = []
        guided = list(start)
        for added in range(SITES + 1):
            if added % CHECK_EVERY == 0:
                random_curve[added // CHECK_EVERY] = accuracy([*start, *pool[:added]], tested)
                guided_curve[added // CHECK_EVERY] = accuracy(guided, tested)
            guided.append(live.suggest(layer(guided), progress))
    return curves.mean(axis=0)


def draw_here(names=("Sentinel-2", "Landsat 7", "Landsat 5", "Drone RGB", "AVIRIS")):
    heading(
        f"Draw here against drawing at random, from one site a class (mean of {RUNS} runs)",
        *("Scene", "At the start", f"{SITES} random sites", f"{SITES} guided sites"),
        "Guided sites that match the random ones",
    )
    for name in names:
        guided, random = learning_curves(name)
        reached = np.flatnonzero(guided >= random[-1])
        needed = reached[0] * CHECK_EVERY if reached.size else f"over {SITES}"
        row(name, *(f"{share:.1%}" for share in (guided[0], random[-1], guided[-1])), needed)


def main():
    latency()
    draw_here()
