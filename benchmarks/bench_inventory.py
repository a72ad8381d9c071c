"""How often the 95 % intervals of 'Inventory totals' hold the true totals of simulated forests."""

import os

import numpy as np
from harness import heading, picked, row, scratch, tool
from osgeo import gdal, gdal_array, ogr, osr
from scipy.ndimage import gaussian_filter

from canopymap.algorithms.stands.estimation import Sample, estimate_means

SIDE, PIXEL, COMPARTMENTS = 160, 20, 20
SEED = int(os.environ.get("CANOPYMAP_SEED", "1"))
UTM = osr.SpatialReference()
UTM.ImportFromEPSG(32632)


def smooth(random, width):
    noise = gaussian_filter(random.normal(size=(SIDE, SIDE)), width)
    return (noise - noise.mean()) / noise.std()


def forest(random):
    """Compartments of unequal size, the volume that an image can show, and the true volume."""
    seeds = random.random((COMPARTMENTS, 2, 1, 1)) * SIDE
    zones = ((np.indices((SIDE, SIDE)) - seeds) ** 2).sum(axis=1).argmin(axis=0)
    zones = np.unique(zones, return_inverse=True)[1].reshape(SIDE, SIDE)
    seen = 280 * np.exp(0.3 * random.normal(size=COMPARTMENTS)[zones] + 0.3 * smooth(random, 3))
    return zones, seen, seen * np.exp(0.1 * smooth(random, 4)) * random.gamma(25, 0.04, seen.shape)


MAPS = {
    "30 % too low": lambda seen, zones, random: 0.7 * seen,
    "saturates": lambda seen, zones, random: 450 * np.tanh(seen / 400),
    "bias differs by compartment": lambda seen, zones, random: (
        seen * random.normal(1.2, 0.15, COMPARTMENTS)[zones]
    ),
    "pure noise": lambda seen, zones, random: 200 + 40 * smooth(random, 3),
}


def at_random(random, count):
    return random.integers(SIDE, size=(2, count)), np.arange(count)


def on_a_grid(random, count):
    across = round(count**0.5)
    positions = (
        (np.indices((across, across)).reshape(2, -1) + random.random((2, 1))) * SIDE / across
    )
    return positions.astype(int), np.arange(across**2)


def in_clusters(random, count):
    corners = random.integers(SIDE, size=(2, count // 4, 1))
    positions = (corners + np.array([[0, 0, 2, 2], [0, 2, 0, 2]])[:, None]) % SIDE
    return positions.reshape(2, -1), np.arange(count) // 4


def coverage(hits):
    return f"{100 * np.mean(hits):.1f} %" if len(hits) >= 100 else "–"


def simulate(make_map, design, count, forests=200, samples=5):
    random, hits = np.random.default_rng(SEED), [[], [], [], [], []]
    for _ in range(forests):
        zones, seen, truth = forest(random)
        mapped, areas = make_map(seen, zones, random), np.bincount(zones.ravel())
        map_means, means = (np.bincount(zones.ravel(), v.ravel()) / areas for v in (mapped, truth))
        for _ in range(samples):
            (rows, columns), cluster = design(random, count)
            plots = (values[rows, columns] for values in (mapped, truth - mapped, zones))
            sample = Sample(*plots, cluster)
            one = sample._replace(compartment=cluster * 0)
            alone = estimate_means(one, np.array([mapped.mean()]), np.ones(1)).whole
            each, whole, is_direct = estimate_means(sample, map_means, areas)
            holds = np.abs(each.mean - means) <= each.margin
            has_plots = np.isin(np.arange(areas.size), sample.compartment)
            for found, total in zip(hits, (alone, whole)):
                found.append(abs(total.mean - truth.mean()) <= total.margin)
            for found, kind in zip(hits[2:], (is_direct, has_plots & ~is_direct, ~has_plots)):
                found += holds[kind].tolist()
    return map(coverage, hits)


def write_image(name, values):
    dataset = gdal.GetDriverByName("GTiff").CreateCopy(scratch(name), gdal_array.OpenArray(values))
    dataset.SetGeoTransform((500000, PIXEL, 0, 5200000, 0, -PIXEL))
    dataset.SetSpatialRef(UTM)
    return scratch(name)


def write_layer(name, shapes, values):
    dataset = ogr.GetDriverByName("FlatGeobuf").CreateDataSource(scratch(name))
    layer = dataset.CreateLayer("layer", UTM, options=["SPATIAL_INDEX=NO"])
    layer.CreateField(ogr.FieldDefn("volume", ogr.OFTReal))
    for wkt, value in zip(shapes, values):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkt(wkt))
        feature["volume"] = float(value)
        layer.CreateFeature(feature)
    return scratch(name)


def trained_on_the_plots(runs=200, count=80, side=60):
    """The whole chain of tools, with a regressor that fits its own plots far too well."""
    random, hits = np.random.default_rng(SEED), [[], [], [], []]
    edges = [500000 + n * side * PIXEL / 4 for n in range(5)]
    north, south = 5200000, 5200000 - side * PIXEL
    strips = [
        f"POLYGON(({a} {north},{b} {north},{b} {south},{a} {south},{a} {north}))"
        for a, b in zip(edges, edges[1:])
    ]
    zones = write_layer("strips.fgb", strips, range(4))
    for run in range(runs):
        _, seen, truth = (values[:side, :side] for values in forest(random))
        bands = np.log(seen) + random.normal(0, 0.3, (6, side, side))
        image = write_image(f"image{run}.tif", bands)
        rows, columns = np.divmod(random.choice(side**2, count, replace=False), side)
        x, y = 500000 + (columns + 0.5) * PIXEL, north - (rows + 0.5) * PIXEL
        points = [f"POINT({a} {b})" for a, b in zip(x, y)]
        plots = write_layer(f"plots{run}.fgb", points, truth[rows, columns])
        recipe, model = scratch("recipe.canopymodel"), scratch("volume.canopymodel")
        temporary = {"OUTPUT": "TEMPORARY_OUTPUT"}
        table = tool("standfeatures", INPUT=image, STANDS=plots, MODEL=recipe, **temporary)[
            "OUTPUT"
        ]
        learner = {"LEARNER": ["extra trees"], "GRID": "extra trees: leaf = 2; trees = 30"}
        tool(
            "regression",
            INPUT=table,
            TARGET="volume",
            RECIPE=recipe,
            MODEL=model,
            **learner,
            **temporary,
        )
        mapped = tool("applymodel", INPUT=image, MODEL=model, OUTPUT=scratch(f"map{run}.tif"))
        totals = truth.reshape(side, 4, -1).sum(axis=(0, 2)) * PIXEL**2 / 1e4
        given = {"INPUT": mapped["OUTPUT"], "PLOTS": plots, "FIELD": "volume", "ZONES": zones}
        for first, rmse in ((0, None), (2, 0)):
            found = tool("inventorytotals", **given, HELD_OUT_RMSE=rmse, **temporary)
            hits[first].append(abs(found["TOTAL"] - totals.sum()) <= found["MARGIN"])
            for zone, total in zip(found["OUTPUT"].getFeatures(), totals):
                hits[first + 1].append(zone["total_low"] <= total <= zone["total_high"])
    heading("A map trained on the same plots", "Residuals", "Total", "Compartments")
    row("Enlarged, the default", *map(coverage, hits[:2]))
    row("As they are", *map(coverage, hits[2:]))


def independent_plots():
    columns = ("Total", "Total by compartments", "Own plots", "Few plots", "No plots")
    heading("Intervals that hold the truth, in 1,000 inventories", "Map", "Plots", *columns)
    for name, make_map in MAPS.items():
        for count in (30, 150):
            row(name, f"{count} at random", *simulate(make_map, at_random, count))
    row("saturates", "144 on a grid", *simulate(MAPS["saturates"], on_a_grid, 144))
    row("saturates", "100 clusters of 4", *simulate(MAPS["saturates"], in_clusters, 400))


def main():
    parts = {"independent": independent_plots, "trained": trained_on_the_plots}
    for name in picked(parts):
        parts[name]()
