"""How near a report's cross-validated accuracy comes to the accuracy on held-out polygons.

Each scene's sites are split at random, class by class. `classify` runs on one part, and is
scored on the other. CANOPYMAP_SPLITS sets the splits a scene, and CANOPYMAP_SCENES picks scenes.
"""

import os
from dataclasses import replace

import numpy as np
from harness import DATA, heading, row
from scenes import WITH_ONE_LAYER

from canopymap.algorithms.features.builder import RecipeBuilder
from canopymap.algorithms.jobs.methods import Automatic
from canopymap.algorithms.jobs.training import Trainer, cross_validated
from canopymap.algorithms.progress import Progress
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.labels import read_labels
from canopymap.algorithms.samples.sites import read_sites

# The interval's settings were chosen on the seeds under 50, with a small forest on the bands.
FIRST_SEED = 1000


def trials(image, sites, splits):
    """Rows of (held-out accuracy, estimate, interval's low, interval's high)."""
    scene, progress = Scene(DATA / image), Progress()
    builder = RecipeBuilder(scene, progress)
    trainer = Trainer(Automatic().design(builder), builder.reader)
    layer = read_sites(DATA / sites, "class", scene.grid.crs)
    whole = trainer.collect(layer, read_labels(layer, progress), progress)
    pixels = whole.samples.pixels
    for seed in range(FIRST_SEED, FIRST_SEED + splits):
        random, share, kept = np.random.default_rng(seed), (1 / 2, 2 / 3)[seed % 2], []
        for index in range(len(whole.legend)):
            own = random.permutation(np.unique(pixels.sites[pixels.classes == index]))
            kept += [*own[: max(min(int(np.ceil(share * own.size)), own.size - 1), 1)]]
        trained, trainer.seed = np.isin(pixels.sites, kept), seed
        training, tested = (
            replace(whole, samples=whole.samples.where(trained)),
            pixels.where(~trained),
        )
        folds = trainer.folds(training)
        found = cross_validated(
            training, folds, trainer.held_out_classes(training, folds, progress)
        )
        model = trainer.fit(training, progress)[0]
        mapped = trainer.classes_at(tested, {0: model}, np.zeros(len(tested), int), progress)
        truth = np.average(mapped == tested.classes, weights=tested.weights)
        yield truth, found.confusion.overall, *found.interval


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
    heading(
        "Cross-validation against held-out sites, in points of accuracy",
        *("Scene", "Held out", "Bias / mean error"),
        *("Interval holds it", "Width"),
    )
    everything, splits = [], int(os.environ.get("CANOPYMAP_SPLITS", "10"))
    for title in os.environ.get("CANOPYMAP_SCENES", ",".join(WITH_ONE_LAYER)).split(","):
        results = list(trials(*WITH_ONE_LAYER[title], splits))
        summary(title, results)
        everything += results
    summary("All", everything)
