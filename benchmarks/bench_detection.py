"""`detectspecies` beside scikit-learn's default one-class SVM, on all the pixels of dense scenes."""

import labelled_images as scenes
import numpy as np
from bench_accuracy import SEEDS, read
from harness import heading, picked, row, tool
from sklearn.metrics import f1_score
from sklearn.svm import OneClassSVM

SITES = {"ten polygons": {"count": 10}, "twelve points": {"count": 12, "radius": 0}}


def trial(image, seed, sites):
    """F1 of the rival and of the default. The target is the scene's second class."""
    site, test = image.discs(seed, **sites)
    site, some = (
        np.where(image.truth == 1, site, -1),
        test & (np.indices(test.shape) % 5 == 0).all(0),
    )
    own = image.bands[:, site >= 0].T
    rival = OneClassSVM().fit(own[:: len(own) // 1500 + 1]).predict(image.bands[:, some].T) > 0
    given = {"INPUT": image.image_file(), "TRAINING": image.sites_file(site)}
    found = read(tool("detectspecies", **given)["OUTPUT"]) == 1
    return f1_score(image.truth[some] == 1, rival), f1_score(image.truth[test] == 1, found[test])


def main():
    columns = (f"{method}, {sites}" for sites in SITES for method in ("OneClassSVM", "CanopyMap"))
    heading("F1 of one class, in %", "Scene", *columns)
    for name in picked(scenes.DENSE):
        image = scenes.DENSE[name]()
        means = [np.mean([trial(image, seed, own) for seed in SEEDS], 0) for own in SITES.values()]
        row(name + " *" * (name in scenes.HELD_OUT), *(f"{100 * f1:.0f}" for f1 in np.ravel(means)))
