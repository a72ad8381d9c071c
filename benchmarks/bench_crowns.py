"""Tree crowns: accuracy from examples and from a height model, speed, memory and the panel.

CANOPYMAP_TOOLS picks among the parts in `PARTS`, with semicolons between. CANOPYMAP_MEGAPIXELS
lists the sizes of the orthophoto. It needs Linux.
"""

import itertools
import os
import statistics
import time
from pathlib import Path

import numpy as np
from bench_drone import mosaic
from bench_panel import Analyst, Stalls
from bench_scale import measured, megabytes
from harness import DATA, heading, picked, row, scratch, seconds, times_faster, tool
from labelled_crowns import (
    OUTLINED,
    box_matches,
    boxes_of,
    centres_of,
    inside,
    naip_tiles,
    point_matches,
    scores,
    shapes_in,
)
from osgeo import gdal, gdal_array, ogr
from qgis.core import QgsVectorLayer
from scipy import ndimage
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist
from skimage.feature import peak_local_max
from skimage.segmentation import watershed
from toolbox import mirrored

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.crowns.methods import CrownSettings, new_search
from canopymap.algorithms.raster.scene import Scene

# No setting was chosen on these draws.
SEEDS = range(200, 205)
WAYS = {
    "Outlines and plots": {},
    "With ResNet-18": {"NETWORK": "ResNet-18"},
    "Outlines alone": {"PLOTS": None},
    "Points and plots": {"points": True},
    "Diameter alone": {"PLOTS": None, "EXAMPLES": None},
}
CROWNS = scratch("crowns.gpkg")


def found_boxes(**parameters):
    tool("treecrowns", OUTPUT=CROWNS, **parameters)
    return boxes_of(shapes_in(CROWNS))


def trial(scene, seed, points=False, **changes):
    """The true boxes and the found ones, outside the plots."""
    plots, drawn = scene.draw(seed)
    shapes = [scene.trees[n].Centroid() if points else scene.trees[n] for n in drawn]
    given = {
        "EXAMPLES": scene.file("examples", shapes),
        "PLOTS": scene.file("plots", plots),
        **changes,
    }
    if not given["EXAMPLES"]:
        given["DIAMETER"] = float(
            np.median(np.sqrt((scene.boxes[:, 2:] - scene.boxes[:, :2]).prod(axis=1)))
        )
    found = found_boxes(INPUT=scene.image, **given)
    return (own[~inside(own, plots)] for own in (scene.boxes, found))


def examples():
    heading("F1 from 30 examples in three plots", "Scene", *WAYS)
    for name, make in OUTLINED.items():
        scene, cells = make(), []
        for changes in WAYS.values():
            f1 = [scores(box_matches(*trial(scene, seed, **changes)))[0] for seed in SEEDS]
            cells.append(f"{np.mean(f1):.3f} ({min(f1):.2f}–{max(f1):.2f})")
        row(name, *cells)


def points():
    heading(
        "F1 of tops within 6 m, from 15 random points of each NAIP tile",
        "Tiles",
        "Alone",
        "With ResNet-18",
    )
    tiles = naip_tiles()
    for name, own in {"Used in the design": tiles[::2], "Held out": tiles[1::2]}.items():
        cells = []
        for network in ("none", "ResNet-18"):
            f1 = []
            for tile, seed in itertools.product(own, SEEDS[:3]):
                drawn, others = np.split(
                    np.random.default_rng(seed).permutation(len(tile.trees)), [15]
                )
                clicks = tile.file("examples", [tile.trees[n] for n in drawn])
                found, truth = (
                    centres_of(found_boxes(INPUT=tile.image, EXAMPLES=clicks, NETWORK=network)),
                    centres_of(tile.boxes),
                )
                # The examples are always found, so they and their crowns are left out.
                found = np.delete(found, cdist(truth[drawn], found).argmin(axis=1), axis=0)
                f1.append(scores(point_matches(truth[others], found, 6))[0])
            cells.append(f"{np.mean(f1):.3f}")
        row(name, *cells)


def local_maxima(heights, sigma, distance, lowest):
    smooth = ndimage.gaussian_filter(np.nan_to_num(heights), sigma)
    return smooth, peak_local_max(smooth, distance, lowest, exclude_border=False)


def rival_crowns(heights):
    smooth, tops = local_maxima(heights, 1, 2, 2)
    markers = np.zeros(heights.shape, np.int32)
    markers[tuple(tops.T)] = np.arange(1, len(tops) + 1)
    return watershed(-smooth, markers, mask=smooth > 2)


def heights_in(path):
    band = (dataset := gdal.Open(str(path))).GetRasterBand(1)
    values = band.ReadAsArray()
    return np.where(values == band.GetNoDataValue(), np.nan, values), dataset.GetGeoTransform()


def stems():
    """A top matches a stem within 2.1 m + 14 % of its height, in three dimensions."""
    path, source = (
        DATA / "chablais_stems/chm.tif",
        ogr.Open(str(DATA / "chablais_stems/stems.gpkg")),
    )
    heights, t = heights_in(path)
    field = np.array(
        [(*own.GetGeometryRef().GetPoint_2D(), own["height"]) for own in source.GetLayer()]
    )
    highest = ndimage.maximum_filter(np.nan_to_num(heights), 3)
    above = highest[
        ((field[:, 1] - t[3]) / t[5]).astype(int), ((field[:, 0] - t[0]) / t[1]).astype(int)
    ]
    canopy, plot = field[field[:, 2] >= above - 3], Delaunay(field[:, :2])

    def scored(tops):
        tops = tops[plot.find_simplex(tops[:, :2]) >= 0]
        return scores(cdist(canopy, tops) <= 2.1 + 0.14 * canopy[:, 2:])

    def rival(*settings):
        rows, columns = local_maxima(heights, *settings)[1].T
        return scored(
            np.column_stack(
                [t[0] + (columns + 0.5) * t[1], t[3] + (rows + 0.5) * t[5], highest[rows, columns]]
            )
        )

    tops = tool("treecrowns", INPUT=path, OUTPUT=CROWNS, TOPS="TEMPORARY_OUTPUT")["TOPS"]
    ours = np.array([(*own.geometry().asPoint(), own["height"]) for own in tops.getFeatures()])
    tried = [rival(*own) for own in itertools.product((0, 0.5, 1, 1.5, 2), (1, 2, 3, 4, 5), (2, 5))]
    heading(f"The {len(canopy)} canopy trees of Chablais", "Method", "F1", "Precision", "Recall")
    results = {
        "CanopyMap, defaults": scored(ours),
        "The best of 50 settings": max(tried),
        "The median one": sorted(tried)[25],
    }
    for name, own in results.items():
        row(name, *(f"{value:.3f}" for value in own))


def height_speed():
    heading("From a height model", "Input", "Work", "CanopyMap", "scikit-image", "Faster by")
    for folder, side in (("chablais_stems", 2000), ("kootenay_uav", 3000)):
        path = mirrored(DATA / folder / "chm.tif", "chm.tif", side)

        def rival_polygons(path=path):
            labels = gdal_array.OpenArray(rival_crowns(heights_in(path)[0]))
            target = ogr.GetDriverByName("GPKG").CreateDataSource(scratch("rival.gpkg"))
            layer = target.CreateLayer("crowns")
            layer.CreateField(ogr.FieldDefn("tree", ogr.OFTInteger))
            layer.StartTransaction()
            gdal.Polygonize(labels.GetRasterBand(1), labels.GetRasterBand(1), layer, 0)
            layer.CommitTransaction()

        def our_polygons(path=path):
            Path(CROWNS).unlink(missing_ok=True)  # both write a new file
            tool("treecrowns", INPUT=path, OUTPUT=CROWNS)

        finder = new_search(Scene(path), CrownSettings(), RunContext()).finder
        works = {
            "Labels, one thread": (
                lambda finder=finder: finder.find(finder.grid.window),
                lambda path=path: rival_crowns(heights_in(path)[0]),
            ),
            "Polygons in a GeoPackage": (our_polygons, rival_polygons),
        }
        for name, (ours, rival) in works.items():
            ours()
            own, other = seconds(ours, 2), seconds(rival, 2)
            row(f"{folder}, {side}²", name, own, other, times_faster(other, own))


def orthophoto():
    """Denmark's small crowns, enlarged until a gigapixel holds over a million of them."""
    base, scene = megabytes("VmRSS"), OUTLINED["denmark_crowns"]()
    source = gdal.Translate(
        scratch("fine.tif"), scene.image, options="-b 1 -b 2 -b 3 -outsize 180% 180% -r cubic"
    )
    source.FlushCache()
    plots, drawn = scene.draw(SEEDS[0])
    given = {
        "EXAMPLES": scene.file("examples", [scene.trees[n] for n in drawn]),
        "PLOTS": scene.file("plots", plots),
    }
    given.update(OUTPUT=CROWNS, REPORT=scratch("report.html"))
    tool("treecrowns", INPUT=scratch("fine.tif"), **given)
    heading(
        "An orthophoto",
        "Megapixels",
        "Trees",
        "Seconds",
        "Processor seconds",
        "Peak MB",
        "Above QGIS",
    )
    for megapixels in os.environ.get("CANOPYMAP_MEGAPIXELS", "20;1000").split(";"):
        *spent, peak = measured(
            "treecrowns", {"INPUT": mosaic(scratch("fine.tif"), float(megapixels)), **given}
        )
        count = QgsVectorLayer(CROWNS).featureCount()
        row(megapixels, f"{count:,}", *(f"{own:.1f}" for own in spent), peak, peak - base)


def panel():
    heading(
        "From a click to the new count",
        "Scene",
        "Trees in view",
        "Median",
        "Slowest",
        "Longest stall",
    )
    for name in ("generated orchard", "denmark_crowns", "neon_crowns"):
        scene, analyst, times = OUTLINED[name](), Analyst(1000, 800), []
        analyst.open_image(scene.image)
        analyst.panel.modes.setCurrentIndex(1)
        trees, stalls = analyst.panel.trees, Stalls()
        analyst.click(trees.marks.click)
        grid = Scene(scene.image).grid
        for centre in np.random.default_rng(0).permutation(centres_of(scene.boxes))[:15]:
            began = time.perf_counter()
            analyst.click_map(*grid.to_pixels(*centre))
            analyst.settle()
            times.append(time.perf_counter() - began)
        row(
            name, len(trees.preview.crowns), statistics.median(times), max(times[1:]), stalls.take()
        )
        if os.environ.get("CANOPYMAP_MAPS"):
            analyst.iface.window.grab().save(f"{os.environ['CANOPYMAP_MAPS']}/{name}.png")
        analyst.leave()


PARTS = {own.__name__: own for own in (examples, points, stems, height_speed, orthophoto, panel)}


def main():
    for name in picked(PARTS):
        PARTS[name]()
