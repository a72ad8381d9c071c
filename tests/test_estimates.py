"""Cross-validated estimates and their intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canopymap.algorithms.assessment.estimate import estimate
from canopymap.algorithms.context import RunContext
from canopymap.algorithms.estimators.centres import MinimumDistance
from canopymap.algorithms.learning.cross_validation import CrossValidator
from canopymap.algorithms.learning.dataset import Dataset
from canopymap.algorithms.training.validation import cross_validated


def crossed(right_by_polygon, cut=()):
    """Two classes of polygons with 100 pixels each, so many of which are right."""
    right = np.concatenate(right_by_polygon)
    unit = np.repeat(np.arange(right.size), 100)
    reference = np.repeat([0, 1], [100 * len(each) for each in right_by_polygon])
    mapped = np.where(np.arange(unit.size) % 100 < right[unit], reference, 1 - reference)
    return estimate("ab", mapped, reference, np.ones(unit.size), unit, unit % 5, cut)


def test_the_figure_is_the_matrixs_own():
    assert crossed([[80, 80], [100, 60, 80]]).confusion.overall == pytest.approx(0.8)


def test_a_class_tested_on_its_only_polygon_does_not_narrow_the_interval():
    others = [90, 50, 70]
    found = crossed([others, [100] * 5], cut=[1])
    assert np.ptp(found.interval) > np.ptp(crossed([others, [100] * 5]).interval)
    assert crossed([[100] * 5] * 2, cut=[0, 1]).interval == (0, 1)


@given(st.lists(st.lists(st.integers(0, 100), min_size=2, max_size=9), min_size=2, max_size=2))
def test_the_interval_holds_the_estimate(right):
    found = crossed(right)
    assert 0 <= found.interval[0] <= found.confusion.overall + 1e-12 <= found.interval[1] + 2e-12
    assert not found.clearly_beats(found)


@pytest.mark.parametrize(("polygons", "accuracy"), [(8, 0.7), (20, 0.95), (60, 0.8)])
def test_intervals_cover_the_truth_when_polygons_are_right_or_wrong_together(polygons, accuracy):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        unit = np.repeat(np.arange(polygons), random.lognormal(3, 0.8, polygons).astype(int) + 1)
        wrong = random.random(unit.size) > random.beta(accuracy, 1 - accuracy, polygons)[unit]
        low, high = estimate("ab", wrong * 1, unit * 0, np.ones(unit.size), unit).interval
        covered.append(low <= accuracy <= high)
    assert np.mean(covered) >= 0.93


def test_only_a_steady_lead_is_clear():
    base = crossed([[70, 90, 50, 80]] * 2)
    assert crossed([[76, 95, 55, 86]] * 2).clearly_beats(base)
    assert not crossed([[70, 90, 100, 80], [70, 90, 50, 80]]).clearly_beats(base)


def test_cross_validated_intervals_cover_the_accuracy_on_new_polygons():
    """Polygons differ around their class's mean, so a model's true accuracy can be simulated."""
    random, classifier, covered = np.random.default_rng(0), MinimumDistance(False), []

    def polygons(count, size):
        groups = np.repeat(np.arange(count), size)
        classes = groups % 2
        features = random.normal(size=(3, count))[:, groups] + classes
        features += 0.4 * random.normal(size=features.shape)
        return Dataset.of(features.astype("f4"), classes, groups=groups, class_names="ab")

    population = polygons(4000, 1)
    for seed in range(150):
        samples = polygons(16, 30)
        folds, mapped = CrossValidator.of(samples, seed), np.zeros(len(samples), int)
        for train, test in folds.split():
            predictor = classifier.fit(samples.where(train), 0, RunContext()).predictor
            mapped[test] = predictor.predict(samples.features[:, test])
        final = classifier.fit(samples, 0, RunContext()).predictor
        truth = np.mean(final.predict(population.features) == population.target)
        low, high = cross_validated(samples, folds, mapped).interval
        covered.append((low <= truth <= high, high - low))
    coverage, width = np.mean(covered, axis=0)
    assert coverage >= 0.93
    assert width < 0.6
