"""Series of dates: accuracy beside the best single date, a composite's speed, and memory.

CANOPYMAP_TOOLS picks among accuracy, speed and memory. The last needs Linux and 15 GB of disk.
"""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from bench_scale import measured, megabytes
from harness import DATA, heading, ours, picked, row, scratch, seconds, times_faster, tool
from osgeo import gdal
from scipy.ndimage import gaussian_filter
from toolbox import SENTINEL, mirrored, write_like

from canopymap.algorithms.jobs.classify import Outputs, classify
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.sites import read_sites
from canopymap.algorithms.series import composite

SEEDS = range(20, 25)
DATES = [f"2021-{month:02}-15" for month in range(1, 13)]


def clouds(dates, side, proportion=0.4):
    field = np.random.default_rng(1).normal(size=(dates, *side))
    field = gaussian_filter(field, (0, side[0] / 8, side[0] / 8))
    return field < np.quantile(field, proportion)


def saved(original, name, values):
    return write_like(original, name, values.astype(np.float32))


def slovenia():
    """The series with its real clouds. A single date must be clear to map every site."""
    original = gdal.Open(str(DATA / "slovenia/ndvi_series.tif"))
    cloudy = gdal.Open(str(DATA / "slovenia/clouds.tif")).ReadAsArray() > 0
    values = np.where(cloudy, np.nan, original.ReadAsArray())
    clear = np.flatnonzero(~cloudy.any(axis=(1, 2)))
    singles = [saved(original, f"ndvi{n}.tif", values[n, None]) for n in clear]
    return [saved(original, "series.tif", values)], [*singles, DATA / "slovenia/image.tif"]


def mato_grosso():
    """Its dates have no clouds, so 40 % of the series is hidden. The single dates stay clear."""
    paths, layers = sorted((DATA / "mato_grosso/dates").glob("*.tif")), []
    originals = [gdal.Open(str(path)) for path in paths]
    hidden = clouds(len(paths), (originals[0].RasterYSize, originals[0].RasterXSize))
    for path, original, cloudy in zip(paths, originals, hidden):
        layers.append(saved(original, path.name, np.where(cloudy, -9999, original.ReadAsArray())))
    return layers, paths


def halves(sites, seed):
    """Half of each class's sites to train on, and the others to test on."""
    order, parts = np.random.default_rng(seed).permutation(len(sites.sites)), ([], [])
    for n, site in enumerate(sorted((sites.sites[n] for n in order), key=lambda site: site.label)):
        parts[n % 2].append(site)
    return [replace(sites, sites=part) for part in parts]


def scores(layers, labels):
    """Overall accuracy and mean F1 on the other half of the sites, and then cross-validated."""
    scene = Scene(layers[0], layers[1:])
    sites = read_sites(labels, "class", scene.grid.crs)
    splits = (halves(sites, seed) for seed in SEEDS)
    halved = [classify(scene, train, Outputs(), validation=test) for train, test in splits]
    crossed = [classify(scene, sites, Outputs(), seed=seed) for seed in SEEDS[:2]]
    tables = ([run.accuracy.confusion for run in runs] for runs in (halved, crossed))
    return np.ravel([np.mean([(t.overall, t.mean_f1) for t in own], axis=0) for own in tables])


def accuracy():
    """The best single date is picked on the test sites, for each column, which favours it."""
    columns = "Half of the sites", "Mean F1", "Cross-validated", "Mean F1"
    heading("Overall accuracy of `classify`", "Scene", "Input", *columns)
    for scene in (slovenia, mato_grosso):
        (layers, singles), labels = scene(), DATA / scene.__name__ / "labels.gpkg"
        seasons = tool("timeseries", LAYERS=layers, SEASONS=scratch("seasons.tif"))["SEASONS"]
        by_date = [scores([single], labels) for single in singles]
        found = {
            "cloudy series": scores(layers, labels),
            "its seasonal statistics": scores([seasons], labels),
            "best single date": np.max(by_date, axis=0),
            "median single date": np.median(by_date, axis=0),
        }
        for title, figures in found.items():
            row(scene.__name__, title, *(f"{100 * each:.1f} %" for each in figures))


def numpy_median(values, _, out):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        out[:] = np.nanmedian(values, axis=0)


def speed():
    """The rival is the same tool with numpy's median, so reading, writing and threads are equal."""
    side = 4096
    original = gdal.Open(mirrored(SENTINEL.image, "bands.tif", side, [1, 2, 3, 7]), gdal.GA_Update)
    original.GetRasterBand(1).SetNoDataValue(0)
    values, random, layers = original.ReadAsArray(), np.random.default_rng(0), []
    for date, cloudy in zip(DATES, clouds(12, (128, 128))):
        noisy = values + random.integers(1, 30, values.shape, np.uint16)
        noisy[:, np.kron(cloudy, np.ones((side // 128,) * 2, bool))] = 0
        layers.append(write_like(original, f"{date}.tif", noisy))
    call = {"LAYERS": layers, "COUNT": scratch("count.tif")}
    own = ours("composite", **call)
    with patch.object(composite, "_median", numpy_median):
        rival = seconds(lambda: tool("composite", **call, OUTPUT=scratch("numpy.tif")))
    results = (gdal.Open(scratch(name)).ReadAsArray() for name in ("ours.tif", "numpy.tif"))
    np.testing.assert_array_equal(*results)
    heading("12 dates of 4,096² × 4 bands", "Tool", "Time", "With `nanmedian`", "Faster by")
    row("composite", own, rival, times_faster(rival, own))
    row("timeseries", ours("timeseries", LAYERS=layers), "", "")
    row("seasons", ours("timeseries", LAYERS=layers, OUTPUT=None, SEASONS=scratch("s.tif")), "", "")


def memory():
    """The dates are links to one file, each with its own SCL band of 20 m."""
    base, side = megabytes("VmRSS"), 10980
    image, layers, masks = mirrored(SENTINEL.image, "tile.tif", side), [], []
    for date, cloudy in zip(DATES, clouds(12, (183, 183))):
        layers.append(scratch(f"tile_{date}.tif"))
        os.link(image, layers[-1])
        codes = np.kron(np.where(cloudy, 9, 4).astype(np.uint8), np.ones((30, 30), np.uint8))
        masks.append(write_like(gdal.Open(image), f"SCL_{date}.tif", codes[None], named=False))
        mask = gdal.Open(masks[-1], gdal.GA_Update)
        mask.SetGeoTransform(np.multiply(mask.GetGeoTransform(), (1, 2, 1, 1, 1, 2)))
        del mask
    heading("12 dates of 10,980² × 10 bands", "Tool", "Time", "MB above QGIS's own")
    spent, _, peak = measured(
        "composite", {"LAYERS": layers, "MASKS": masks, "COUNT": scratch("n.tif")}
    )
    row("composite", spent, peak - base)
    for path in (image, *layers, *masks):
        Path(path).unlink()


def main():
    parts = {part.__name__: part for part in (accuracy, speed, memory)}
    for name in picked(parts):
        parts[name]()
