"""How near a report's cross-validated accuracy comes to the accuracy on held-out polygons.

Each scene's sites are split at random, class by class. `classify` runs on one part, and is
scored on the other. CANOPYMAP_SPLITS sets the splits a scene, and CANOPYMAP_SCENES picks scenes.
"""

import os
from dataclasses import replace
from itertools import product

import numpy as np
from harness import DATA, heading, row
from osgeo import ogr
from scenes import WITH_ONE_LAYER

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.features.builder import RecipeBuilder
from canopymap.algorithms.jobs.classify import Outputs, classify
from canopymap.algorithms.learning.cross_validation import CrossValidator
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.labels import read_labels
from canopymap.algorithms.samples.rasterise import point_shapes, rasterise
from canopymap.algorithms.samples.sites import read_sites
from canopymap.algorithms.training.pipelines import Automatic
from canopymap.algorithms.training.trainer import Trainer
from canopymap.algorithms.training.validation import cross_validated

# The interval's settings were chosen on the seeds under 50, with a small forest on the bands.
FIRST_SEED = 1000


def trials(image, sites, splits):
    """Rows of (held-out accuracy, estimate, interval's low, interval's high)."""
    scene, progress = Scene(DATA / image), RunContext()
    builder = RecipeBuilder(scene, progress)
    trainer = Trainer(Automatic().pipeline(builder), builder.reader)
    layer = read_sites(DATA / sites, "class", scene.grid.crs)
    whole = trainer.collect(layer, read_labels(layer, progress), progress)
    pixels = whole.samples
    for seed in range(FIRST_SEED, FIRST_SEED + splits):
        random, share, kept = np.random.default_rng(seed), (1 / 2, 2 / 3)[seed % 2], []
        for index in range(len(whole.legend)):
            own = random.permutation(np.unique(pixels.sites[pixels.target == index]))
            kept += [*own[: max(min(int(np.ceil(share * own.size)), own.size - 1), 1)]]
        trained, trainer.seed = np.isin(pixels.sites, kept), seed
        training, tested = (
            whole.where(trained),
            pixels.where(~trained),
        )
        folds = CrossValidator.of(training.samples, trainer.seed)
        found = cross_validated(
            training.samples, folds, trainer.held_out_classes(training, folds, progress)
        )
        model = trainer.fit(training, progress)[0]
        mapped = trainer.classes_at(
            tested.positions, {0: model}, np.zeros(len(tested), int), progress
        )
        truth = np.average(mapped == tested.target, weights=tested.weights)
        yield truth, found.confusion.overall, *found.interval


def in_other_geometries(layer, grid, seed):
    """The same sites as a random third of their pixels, as points, and cut into quarters."""
    random = np.random.default_rng(seed)
    owner, pixel = rasterise([site.wkb for site in layer.sites], grid, RunContext()).runs.pixels()
    kept = random.random(owner.size) < 1 / 3
    rows, columns = np.divmod(pixel[kept], grid.width)
    shapes = point_shapes(*grid.to_world(rows + 0.5, columns + 0.5))
    points = [layer.sites[site]._replace(wkb=wkb) for site, wkb in zip(owner[kept], shapes)]
    quarters = []
    for site in layer.sites:
        whole = ogr.CreateGeometryFromWkb(site.wkb).Buffer(0)
        west, east, south, north = whole.GetEnvelope()
        x, y = (west + east) / 2, (south + north) / 2
        for far_x, far_y in product((west, east), (south, north)):
            corners = f"{x} {y},{far_x} {y},{far_x} {far_y},{x} {far_y},{x} {y}"
            part = whole.Intersection(ogr.CreateGeometryFromWkt(f"POLYGON(({corners}))"))
            if part.GetArea():
                quarters.append(site._replace(wkb=bytes(part.ExportToIsoWkb())))
    return replace(layer, sites=points), replace(layer, sites=quarters)


def by_geometry(image, sites, seeds):
    """For each seed, the estimates from polygons, from dense points and from split polygons."""
    scene = Scene(DATA / image)
    layer = read_sites(DATA / sites, "class", scene.grid.crs)
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        forms = (layer, *in_other_geometries(layer, scene.grid, seed))
        found = (classify(scene, form, Outputs(), seed=seed) for form in forms)
        yield [100 * each.accuracy.confusion.overall for each in found]


def summary(title, results):
    truth, ours, low, high = 100 * np.array(results).T
    error = f"{np.mean(ours - truth):+.1f} / {np.mean(np.abs(ours - truth)):.1f}"
    held = np.sum((low - 1e-9 <= truth) & (truth <= high + 1e-9))
    row(
        title,
        f"{truth.mean():.1f} %",
        error,
        f"{held} of {truth.size}",
        f"{np.mean(high - low):.0f}",
    )


def main():
    splits = int(os.environ.get("CANOPYMAP_SPLITS", "10"))
    titles = os.environ.get("CANOPYMAP_SCENES", ",".join(WITH_ONE_LAYER)).split(",")
    heading(
        "The same sites in three geometries: the estimate, in %",
        *("Scene", "Polygons", "Dense points", "Split polygons", "Largest difference of one run"),
    )
    for title in (title for title in titles if "points" not in title):
        found = np.array(list(by_geometry(*WITH_ONE_LAYER[title], max(splits // 2, 1))))
        row(title, *(f"{mean:.1f}" for mean in (*found.mean(axis=0), np.ptp(found, axis=1).max())))
    heading(
        "Cross-validation against held-out sites, in points of accuracy",
        *("Scene", "Held out", "Bias / mean error"),
        *("Interval holds it", "Width"),
    )
    everything = []
    for title in titles:
        results = list(trials(*WITH_ONE_LAYER[title], splits))
        summary(title, results)
        everything += results
    summary("All", everything)
