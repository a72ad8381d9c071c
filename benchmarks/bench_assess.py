"""The Samples and Assess tools: speed beside rivals, and how often a wrong label is named first."""

from dataclasses import replace

import numpy as np
from harness import DATA, heading, otb, ours, row, scratch, seconds, times_faster, tool
from osgeo import gdal
from scenes import WITH_ONE_LAYER

from canopymap.algorithms.assessment.suspects import suspects
from canopymap.algorithms.jobs.signatures import examine_sites
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.sites import read_sites

MEMORY = "TEMPORARY_OUTPUT"


def wrong_labels():
    """Gives each polygon each wrong class in turn. The method was chosen on the even ones."""
    heading(
        "One polygon mislabelled",
        "Scene",
        "Trials",
        "Named first",
        "Among the first three",
        "Named when none is wrong",
    )
    for title, (image, sites) in list(WITH_ONE_LAYER.items())[:5]:
        scene = Scene(DATA / image)
        found = examine_sites(scene, read_sites(DATA / sites, "class", scene.grid.crs))
        samples, places = found.samples, []
        trials = [
            (site, wrong)
            for site in np.unique(samples.sites)[1::2]
            for own in samples.target[samples.sites == site][:1]
            for wrong in range(len(found.legend))
            if wrong != own and samples.group_counts[own] > 1
        ]
        for index in np.random.default_rng(0).permutation(len(trials))[:100]:
            site, wrong = trials[index]
            spoilt = np.where(samples.sites == site, wrong, samples.target)
            named = [each.site for each in suspects(replace(samples, target=spoilt))]
            places.append(named.index(site) if site in named else np.inf)
        proportions = (f"{100 * np.mean(np.array(places) < most):.0f} %" for most in (1, 3))
        row(
            title,
            len(places),
            *proportions,
            f"{len(found.suspects)} of {np.unique(samples.sites).size}",
        )


def comparing():
    heading("Aberystwyth, with reports", "`compare`, 4 × 3", "`classify`", "Ratio")
    image, sites = (DATA / name for name in WITH_ONE_LAYER["Aberystwyth"])
    given = {"INPUT": image, "TRAINING": sites, "FIELD": "class", "REPORT": scratch("a.html")}
    classify, compare = ours("classify", **given), ours("compare", OUTPUT=MEMORY, **given)
    row(compare, classify, f"{compare / classify:.1f}")


def large_maps():
    """North Carolina's land cover, repeated to 31 Mpx, against itself shifted by a pixel."""
    source = gdal.Open(str(DATA / "nc_landsat7/landcover1996.tif"))
    values = np.tile(np.maximum(source.ReadAsArray(), 0).astype(np.uint8), (12, 12))
    paths = scratch("map.tif"), scratch("reference.tif")
    for shift, path in enumerate(paths):
        options = ["TILED=YES", "COMPRESS=DEFLATE"]
        target = gdal.GetDriverByName("GTiff").Create(path, *values.shape[::-1], options=options)
        target.SetGeoTransform(source.GetGeoTransform())
        target.SetProjection(source.GetProjection())
        target.GetRasterBand(1).SetNoDataValue(0)
        target.WriteArray(np.roll(values, shift, 1))
        del target
    heading(
        "A 31 Mpx class map from another tool",
        "Work",
        "CanopyMap",
        "Rival",
        "Its time",
        "Faster by",
    )
    own = ours("accuracy", INPUT=paths[0], REFERENCE=paths[1], OUTPUT=MEMORY)
    words = f"-in {paths[0]} -ref raster -ref.raster.in {paths[1]} -out {scratch('a.csv')}"
    rival = seconds(lambda: otb(f"ComputeConfusionMatrix {words}"))
    row("`accuracy` against a raster", own, "OTB", rival, times_faster(rival, own))
    own = ours("classareas", INPUT=paths[0], OUTPUT=MEMORY)
    rival = seconds(
        lambda: tool("native:rasterlayeruniquevaluesreport", INPUT=paths[0], OUTPUT_TABLE=MEMORY)
    )
    row("`classareas`", own, "QGIS's unique values report", rival, times_faster(rival, own))
    cells = {"TYPE": 2, "EXTENT": paths[0], "HSPACING": 3000, "VSPACING": 3000, "CRS": paths[0]}
    zones = tool("native:creategrid", OUTPUT=MEMORY, **cells)["OUTPUT"]
    own = ours("classareas", INPUT=paths[0], ZONES=zones, OUTPUT=MEMORY)
    rival = seconds(
        lambda: tool(
            "native:zonalhistogram", INPUT_RASTER=paths[0], INPUT_VECTOR=zones, OUTPUT=MEMORY
        )
    )
    row(
        f"`classareas`, {zones.featureCount():,} zones",
        own,
        "QGIS's zonal histogram",
        rival,
        times_faster(rival, own),
    )
    own = ours("stratifiedsample", INPUT=paths[0], COUNT=130_000, OUTPUT=scratch("points.gpkg"))
    row("`stratifiedsample`, 130,000 points to a GeoPackage", own, "–", "–", "–")


def main():
    wrong_labels()
    comparing()
    large_maps()
