"""`detectspecies` beside scikit-learn's default one-class SVM, each class in turn as the target."""

import numpy as np
from harness import heading, row
from scenes import FILES, Labelled
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from canopymap.algorithms.jobs.detect import DetectionSettings, detect
from canopymap.algorithms.jobs.features import FeatureRun
from canopymap.algorithms.registry import DETECTORS

SEEDS = (3000, 3001)


def trials(labelled, seed):
    """For each class with a test polygon, F1 by the rival (raw, then standardised) and by our methods."""
    trained, tested = labelled.split(seed)
    test = np.isin(labelled.site, tested)
    for index in np.unique(labelled.truth[test]):
        own = labelled.bands[:, np.isin(labelled.site, trained) & (labelled.truth == index)].T
        rivals = (OneClassSVM(), make_pipeline(StandardScaler(), OneClassSVM()))
        found = (
            rival.fit(own[:: len(own) // 1500 + 1]).predict(labelled.bands[:, test].T) > 0
            for rival in rivals
        )
        scores = [f1_score(labelled.truth[test] == index, each) for each in found]
        for method in DETECTORS:
            search, run = (
                DetectionSettings(labelled.names[index], method),
                FeatureRun(labelled.scene, None),
            )
            scores.append(
                detect(run, labelled.sites(trained), search, labelled.sites(tested)).figures()["F1"]
            )
        yield scores


def main():
    heading(
        "Mean F1 on held-out polygons, in %", "Scene", "OneClassSVM", "standardised", *DETECTORS
    )
    means = []
    for title in FILES:
        labelled = Labelled(title)
        means.append(
            100 * np.mean([scores for seed in SEEDS for scores in trials(labelled, seed)], axis=0)
        )
        row(title, *(f"{mean:.0f}" for mean in means[-1]))
    row("Mean", *(f"{mean:.1f}" for mean in np.mean(means, axis=0)))
