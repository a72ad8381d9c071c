"""Stand features beside QGIS's zonal statistics, and the regression beside scikit-learn."""

import csv
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import DATA, heading, ours, row, scratch, times_faster, tool
from osgeo import gdal, ogr
from qgis.core import QgsVectorLayer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import r2_score

from canopymap.algorithms.options import STATISTICS
from canopymap.algorithms.registry import REGRESSORS
from canopymap.processing_provider import packages

SENTINEL = str(DATA / "aberystwyth_sentinel2/sentinel2.tif")
TALLY = {"INPUT": DATA / "tally_lake/tally_lake.csv", "TARGET": "derived_vol_m3ha"}
TALLY_IMAGE = [
    *(f"tmb{band}m" for band in range(1, 7)),
    *("msavim", "ndvim", "ctim", "elevm", "eevsqrd", "slopem", "slpcosaspm", "slpsinaspm"),
    *("durm", "insom", "crvm", "tancrvm", "tancrvsd"),
]
WITH_INVENTORY = {
    "PREDICTORS": [*TALLY_IMAGE, "TopHt", "CCover"],
    "CATEGORIES": ["derived_dom_species"],
}


def write_stands(image, rows, columns, side, wobble):
    """A GeoPackage of stands with 16 corners, which share their edges, and two fields."""
    source, path = gdal.Open(image), scratch(f"stands{rows}.gpkg")
    nodes = np.mgrid[: 4 * rows + 1, : 4 * columns + 1] * side / 4
    nodes += np.random.default_rng(0).uniform(-wobble, wobble, nodes.shape)
    t = source.GetGeoTransform()
    places = np.dstack([t[0] + nodes[1] * t[1], t[3] + nodes[0] * t[5]])
    down = np.array([0, 0, 0, 0, 0, 1, 2, 3, 4, 4, 4, 4, 4, 3, 2, 1, 0])
    across, start = np.append(down[4:], down[1:5]), np.array([3, 1, 17], "<u4").tobytes()
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(path)
    layer = dataset.CreateLayer("stands", source.GetSpatialRef(), ogr.wkbPolygon)
    layer.CreateFields([ogr.FieldDefn("name"), ogr.FieldDefn("age", ogr.OFTInteger)])
    layer.StartTransaction()
    for top, left in np.ndindex(rows, columns):
        feature = ogr.Feature(layer.GetLayerDefn())
        ring = places[4 * top + down, 4 * left + across].astype("<f8").tobytes()
        feature.SetGeometry(ogr.CreateGeometryFromWkb(b"\1" + start + ring))
        feature["name"], feature["age"] = f"{top}-{left}", left
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    return path


def column(path, name):
    return np.array([feature[name] for feature in QgsVectorLayer(path).getFeatures()])


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def county():
    """The Sentinel-2 scene repeated to 3,250 × 4,000 pixels, under 130,000 stands."""
    source, image = gdal.Open(SENTINEL), scratch("county.tif")
    target = gdal.GetDriverByName("GTiff").Create(
        image, 4000, 3250, 10, gdal.GDT_UInt16, ["TILED=YES"]
    )
    target.SetGeoTransform(source.GetGeoTransform())
    target.SetProjection(source.GetProjection())
    target.WriteArray(np.tile(source.ReadAsArray(), (1, 4, 5))[:, :3250, :4000])
    del target
    return image, write_stands(image, 325, 400, 10, 1.2)


def zonal():
    heading("Means of 10 bands", "Stands", "CanopyMap", "QGIS, band by band", "Faster by")
    image, stands = county()
    own = ours("standfeatures", INPUT=image, STANDS=stands, OUTPUT=scratch("ours.gpkg"))

    def band_by_band():
        layer = stands
        for band in range(1, 11):
            output = scratch("theirs.gpkg") if band == 10 else "TEMPORARY_OUTPUT"
            settings = {"RASTER_BAND": band, "COLUMN_PREFIX": f"b{band}_", "STATISTICS": [2]}
            layer = tool(
                "native:zonalstatisticsfb",
                INPUT=layer,
                INPUT_RASTER=image,
                OUTPUT=output,
                **settings,
            )["OUTPUT"]

    rival = timed(band_by_band)[0]
    np.testing.assert_allclose(
        column(scratch("ours.gpkg"), "Band_10_mean"), column(scratch("theirs.gpkg"), "b10_mean")
    )
    row("130,000", own, rival, times_faster(rival, own))


def large_table():
    """40,000 cells of the Sentinel-2 scene: 50 statistics of bands and textures, and elevation."""
    cells, path = write_stands(SENTINEL, 250, 250, 3.7, 0), scratch("table.gpkg")
    cells = tool(
        "standfeatures",
        INPUT=DATA / "aberystwyth_sentinel2/dem.tif",
        STANDS=cells,
        OUTPUT=scratch("heights.gpkg"),
    )["OUTPUT"]
    cells = QgsVectorLayer(cells)
    target = next(name for name in cells.fields().names() if name.endswith("_mean"))
    cells.setSubsetString("pixels > 0")
    cells.setSubsetString(f"pixels > 0 AND fid <= {sorted(cells.allFeatureIds())[39_999]}")
    tool(
        "standfeatures",
        INPUT=SENTINEL,
        STANDS=cells,
        FEATURES=["bands", "GLCM"],
        STATISTICS=list(STATISTICS)[:4],
        OUTPUT=path,
    )
    names = QgsVectorLayer(path).fields().names()
    names = names[names.index("old_data_share") + 1 :]
    return path, target, names[:40] + names[40::4][:10]


def regression_speed():
    """scikit-learn's folds are alike, so one is timed on each core at once, and that is scaled to ten."""
    heading(
        "Ten folds of 40,000 rows × 50 fields",
        "",
        "CanopyMap",
        "GradientBoostingRegressor",
        "Faster by",
    )
    path, target, fields = large_table()
    outputs = {
        "OUTPUT": scratch("ours.gpkg"),
        "MODEL": scratch("m.canopymodel"),
        "REPORT": scratch("r.html"),
    }
    tool("regression", PREDICTORS=TALLY_IMAGE, FOLDS=2, OUTPUT=None, **TALLY)
    own = timed(
        lambda: tool("regression", INPUT=path, TARGET=target, PREDICTORS=fields, **outputs)
    )[0]
    rows = [
        [f[name] for name in (target, "predicted", *fields)]
        for f in QgsVectorLayer(outputs["OUTPUT"]).getFeatures()
    ]
    (observed, predicted), values = np.array(rows)[:, :2].T, np.array(rows)[:, 2:]
    held_out, cores = column(outputs["OUTPUT"], "held_out"), min(os.cpu_count(), 10)
    folds = [held_out == f"fold {number + 1}" for number in range(cores)]

    def fold(held):
        return (
            GradientBoostingRegressor(random_state=0)
            .fit(values[~held], observed[~held])
            .predict(values[held])
        )

    with ThreadPoolExecutor(cores) as pool:
        rival, theirs = timed(lambda: np.concatenate(list(pool.map(fold, folds))))
    rival *= 10 / cores
    tested = np.concatenate([np.flatnonzero(held) for held in folds])
    row("Time", own, rival, times_faster(rival, own))
    row(
        f"R² on {cores} of the folds",
        *(f"{r2_score(observed[tested], p):.3f}" for p in (predicted[tested], theirs)),
        "",
        "",
    )


def scores(**settings):
    """R², and the intervals' coverage as the report gives it."""
    result = tool("regression", OUTPUT=None, REPORT=scratch("r.html"), **settings)
    report = Path(result["REPORT"]).read_text(encoding="utf-8")
    return f"{result['R2']:.3f}", re.search(r"<b>(\d+ %)</b>of rows", report)[1]


def shuffled_tally():
    with open(TALLY["INPUT"], newline="") as file:
        header, *rows = csv.reader(file)
    place = header.index(TALLY["TARGET"])
    for cells, value in zip(
        rows, np.random.default_rng(0).permutation([cells[place] for cells in rows])
    ):
        cells[place] = value
    with open(scratch("shuffled.csv"), "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return {**TALLY, "INPUT": scratch("shuffled.csv")}


def tally_lake():
    heading(
        "Tally Lake, ten random folds",
        "Learner",
        "R², image and terrain",
        "In the interval",
        "R², with height, cover and species",
        "In the interval",
        "R², shuffled",
    )
    optional = not packages.missing(packages.with_optional(["XGBoost", "CatBoost"]))
    shuffled = {**shuffled_tally(), "SELECTION": "Lasso", "TUNING": "grid search"}
    for name in (n for n in REGRESSORS if optional or n not in ("XGBoost", "CatBoost", "stack")):
        image = scores(LEARNER=name, PREDICTORS=TALLY_IMAGE, **TALLY)
        more = scores(LEARNER=name, **WITH_INVENTORY, **TALLY)
        row(name, *image, *more, scores(LEARNER=name, PREDICTORS=TALLY_IMAGE, **shuffled)[0])


def kootenay():
    heading(
        "Kootenay: canopy height of 5 m cells, ten folds of blocks",
        "Features",
        "R²",
        "In the interval",
    )
    ortho, heights = (str(DATA / "kootenay_uav" / name) for name in ("ortho.tif", "chm.tif"))
    cells = write_stands(ortho, 21, 28, 10, 0)
    cells = tool(
        "standfeatures", INPUT=heights, STANDS=cells, LEAST_COVER=90, OUTPUT=scratch("chm.gpkg")
    )
    for features in (["bands"], ["bands", "GLCM"]):
        made = tool(
            "standfeatures",
            INPUT=ortho,
            STANDS=cells["OUTPUT"],
            FEATURES=features,
            OUTPUT=scratch("cells.gpkg"),
            MODEL=scratch("f.canopymodel"),
        )
        row(
            ", ".join(features),
            *scores(INPUT=made["OUTPUT"], TARGET="canopy_height_mean", RECIPE=made["MODEL"]),
        )


def main():
    zonal()
    regression_speed()
    tally_lake()
    kootenay()
