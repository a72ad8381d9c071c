"""The default `classify` beside a 100-tree scikit-learn forest on the bands, on held-out polygons.

Each scene is reported with the settings that did best on the other four.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
from harness import DATA, heading, row, scratch
from osgeo import gdal
from scenes import FILES, Labelled
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.features.builder import RecipeBuilder
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.labels import read_labels
from canopymap.algorithms.samples.sites import read_sites
from canopymap.algorithms.training.pipelines import Automatic
from canopymap.algorithms.training.trainer import Trainer

# The method was designed on other splits: seeds 100 to 109, and 2000 to 2004.
SEEDS = range(4000, 4006)
# The smoothing's tolerance, and the weight of the surroundings' view.
CANDIDATES = list(product((0.2, 0.3, 0.4), (0.4, 0.55)))
RIVAL, SHIPPED, LARGE = "forest", "as shipped", "large stands"


def planted(labelled, tested, seed):
    """An image with 2 × 2 and 3 × 3 pieces of test polygons moved into those of other classes."""
    random, site = (
        np.random.default_rng(seed),
        np.where(np.isin(labelled.site, tested), labelled.site, -1),
    )
    roomy = (
        ndimage.minimum_filter(site, 4, mode="constant", cval=-1) == ndimage.maximum_filter(site, 4)
    ) & (site >= 0)
    places, classes = np.argwhere(roomy), labelled.truth[roomy]
    bands, taken, objects = labelled.bands.copy(), np.zeros(site.shape, bool), []
    for y, x in random.permutation(places):
        if not taken[y, x] and len(objects) < 100:
            kind = random.choice(np.setdiff1d(classes, labelled.truth[y, x]))
            (v, u), size = random.choice(places[classes == kind]), 2 + len(objects) % 2
            at = np.s_[y - 1 : y - 1 + size, x - 1 : x - 1 + size]
            bands[(..., *at)] = labelled.bands[:, v - 1 : v - 1 + size, u - 1 : u - 1 + size]
            taken[max(y - 6, 0) : y + 7, max(x - 6, 0) : x + 7] = True
            objects.append((at, kind))
    dataset = gdal.Translate(
        scratch(f"planted{seed}.tif"), str(labelled.path), outputType=gdal.GDT_Float32
    )
    dataset.WriteArray(bands)
    del dataset
    return Scene(scratch(f"planted{seed}.tif")), bands, objects


def with_settings(model, tolerance, context):
    classifier, own = model.classifier, (1 - context) / 3
    views = replace(
        classifier.predictor, linear_weight=own, pixel_weight=2 * own, context_weight=context
    )
    smoothing = replace(classifier.after[0], tolerances=(tolerance, 0.8 * tolerance))
    return replace(model, estimator=replace(classifier, predictor=views, after=(smoothing,)))


def mapped(trainer, model, wanted):
    """An image with the model's classes at the `wanted` pixels."""
    rows, columns = np.nonzero(wanted)
    image, nothing = np.full(wanted.shape, -1), np.zeros(rows.size, int)
    image[wanted] = trainer.classes_at(np.stack([rows, columns]), {0: model}, nothing, RunContext())
    return image


def by_forest(forest, bands, wanted):
    image = np.full(wanted.shape, -1)
    image[wanted] = forest.predict(bands[:, wanted].T)
    return image


def trials(title):
    """By method: the mean accuracy, share of objects found, and accuracy on North Carolina's points."""
    labelled, progress, results = Labelled(title), RunContext(), defaultdict(list)
    points = np.full(labelled.truth.shape, -1)
    builders = {preset: RecipeBuilder(labelled.scene, progress) for preset in ("balanced", LARGE)}
    trainers = [
        Trainer(Automatic(preset).pipeline(builder), builder.reader)
        for preset, builder in builders.items()
    ]
    if title == "North Carolina":
        points = labelled.classes(
            read_sites(DATA / "nc_landsat7/points.gpkg", "class", labelled.scene.grid.crs)
        )
    for seed in SEEDS:
        trained, tested = labelled.split(seed)
        layer, seen, test = (
            labelled.sites(trained),
            np.isin(labelled.site, trained),
            np.isin(labelled.site, tested),
        )
        scene, bands, objects = planted(labelled, tested, seed)
        wanted, moved = test | (points >= 0), np.zeros(test.shape, bool)
        for at, _ in objects:
            moved[at] = True
        forest = RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(
            labelled.bands[:, seen].T, labelled.truth[seen]
        )
        maps = {RIVAL: (by_forest(forest, labelled.bands, wanted), by_forest(forest, bands, moved))}
        for trainer, name in zip(trainers, (SHIPPED, LARGE)):
            model = trainer.fit(
                trainer.collect(layer, read_labels(layer, progress), progress), progress
            )[0]
            elsewhere = Trainer(trainer.pipeline, trainer.pipeline.recipe.reader(scene, progress))
            variants = {
                settings: with_settings(model, *settings)
                for settings in CANDIDATES
                if name == SHIPPED
            }
            for key, variant in {name: model, **variants}.items():
                maps[key] = mapped(trainer, variant, wanted), mapped(elsewhere, variant, moved)
        for key, (plain, with_objects) in maps.items():
            found = np.mean([np.mean(with_objects[at] == kind) >= 0.5 for at, kind in objects])
            at_points = (plain == points)[points >= 0].sum() / max((points >= 0).sum(), 1)
            results[key].append(((plain == labelled.truth)[test].mean(), found, at_points))
    return {key: 100 * np.mean(values, axis=0) for key, values in results.items()}


def gains(pairs):
    """Errors cut, and objects found, against the rival, for pairs of (ours, the rival's) results."""
    ours, theirs = np.mean(pairs, axis=0)
    return 100 * (1 - (100 - ours[0]) / (100 - theirs[0])), 100 * ours[1] / theirs[1]


def best_for(scenes):
    """The fewest errors among the settings that keep 83 % of the objects."""
    scored = {key: gains([(own[key], own[RIVAL]) for own in scenes]) for key in CANDIDATES}
    return max(CANDIDATES, key=lambda key: (min(scored[key][1], 83), scored[key][0]))


def main():
    results = {title: trials(title) for title in FILES}
    heading(
        "Accuracy, and planted objects found, in %",
        *("Scene", "Forest", "CanopyMap", "Its settings", "As shipped", "Large stands"),
    )
    chosen = {t: best_for([own for other, own in results.items() if other != t]) for t in results}
    for title, own in results.items():
        cells = [
            f"{own[key][0]:.1f}, {own[key][1]:.0f}"
            for key in (RIVAL, chosen[title], SHIPPED, LARGE)
        ]
        row(title, *cells[:2], chosen[title], *cells[2:])
    own = results["North Carolina"]
    cells = [f"{own[key][2]:.1f}" for key in (RIVAL, chosen["North Carolina"], SHIPPED, LARGE)]
    row("North Carolina points", *cells[:2], "", *cells[2:])
    picks = (chosen, dict.fromkeys(results, SHIPPED), dict.fromkeys(results, LARGE))
    totals = [
        gains([(own[pick[title]], own[RIVAL]) for title, own in results.items()]) for pick in picks
    ]
    for index, title in enumerate(
        ("Fewer errors than the forest", "Objects, against the forest's")
    ):
        cells = [f"{total[index]:.0f} %" for total in totals]
        row(title, "", cells[0], "", *cells[1:])
