import numpy as np
import pytest
from sklearn import datasets, ensemble, metrics

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.estimators.boosted_classifier import BoostedClassifier
from canopymap.algorithms.learning.dataset import Dataset


@pytest.mark.parametrize("classes", [2, 5])
def test_it_is_as_accurate_and_as_well_calibrated_as_scikit_learn(classes):
    rows, target = datasets.make_classification(
        4000, 12, n_informative=6, n_classes=classes, flip_y=0.05, random_state=classes
    )
    train, test = rows.astype("f4").reshape(2, 2000, 12)
    # The last class has no sample, as can happen in a fold.
    samples = Dataset.of(train.T, target[:2000], class_names="abcdef"[: classes + 1])
    ours = BoostedClassifier().fit(samples, 0, RunContext()).predictor.decision_function(test.T).T
    theirs = ensemble.HistGradientBoostingClassifier(max_depth=4, early_stopping=False)
    theirs = theirs.fit(train, target[:2000]).predict_proba(test)
    assert ours[:, -1].max() < 1e-20
    np.testing.assert_allclose(ours.sum(axis=1), 1, atol=1e-5)
    scores = [
        (np.mean(own.argmax(axis=1) == target[2000:]), metrics.log_loss(target[2000:], own))
        for own in (ours[:, :-1], theirs)
    ]
    assert scores[0][0] > scores[1][0] - 0.02
    assert scores[0][1] < scores[1][1] + 0.03
