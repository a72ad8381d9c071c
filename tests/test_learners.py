"""Each learner against an independent answer."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import chi2, multivariate_normal
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.estimators.c50 import C50
from canopymap.algorithms.estimators.centres import MinimumDistance, Parallelepiped, SpectralAngle
from canopymap.algorithms.estimators.gaussian import MaximumLikelihood
from canopymap.algorithms.estimators.neighbours import Neighbours
from canopymap.algorithms.estimators.svm import Svm
from canopymap.algorithms.learning.dataset import Dataset
from canopymap.algorithms.learning.decision import decide
from canopymap.algorithms.registry import CLASSIFIERS

SEEDS = st.integers(0, 10**6)


def table(rows, classes, count=None):
    sites = np.arange(len(rows))
    names = [str(index) for index in range(count or classes.max() + 1)]
    features = [f"f{n}" for n in range(rows.shape[1])]
    named = {"feature_names": features, "class_names": names, "band_names": features}
    return Dataset.of(np.array(rows.T, np.float32), classes, groups=sites, sites=sites, **named)


def blobs(seed, classes=4, features=5):
    """Overlapping classes of unequal size and shape, and pixels to classify."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), random.integers(30, 70, classes))
    mixes, centres = (
        random.normal(size=(classes, features, features)),
        random.normal(20, 2, (classes, features)),
    )
    rows = centres[labels] + np.einsum(
        "nij,nj->ni", mixes[labels], random.normal(size=(labels.size, features))
    )
    rows *= random.uniform(1, 9, features)
    new = rows[random.integers(labels.size, size=300)] + random.normal(0, 3, (300, features))
    return rows.astype(np.float32).astype(float), labels, new.astype(np.float32).astype(float)


def scores(learner, rows, classes, new):
    return learner.fit(table(rows, classes), 0, RunContext()).predictor.decision_function(
        np.array(new.T, np.float32)
    )


def predicted(*arguments):
    return decide(scores(*arguments)).classes


@given(SEEDS)
def test_minimum_distance(seed):
    rows, classes, new = data = blobs(seed)
    plain, scaled = (
        NearestCentroid().fit(rows, classes),
        make_pipeline(StandardScaler(), NearestCentroid()),
    )
    np.testing.assert_array_equal(predicted(MinimumDistance(), *data), plain.predict(new))
    np.testing.assert_array_equal(
        predicted(MinimumDistance(True), *data), scaled.fit(rows, classes).predict(new)
    )
    near = cdist(new, plain.centroids_).min(axis=1) <= 25
    np.testing.assert_array_equal(
        predicted(MinimumDistance(limit=25), *data), np.where(near, plain.predict(new), 4)
    )


@given(SEEDS)
def test_parallelepiped_and_spectral_angle(seed):
    rows, classes, new = data = blobs(seed)
    means, spreads = np.array(
        [[rows[classes == c].mean(0), rows[classes == c].std(0, ddof=1)] for c in range(4)]
    ).swapaxes(0, 1)
    inside = (np.abs(new[:, None] - means) <= 1.5 * spreads).all(axis=2)
    expected = np.where(
        inside.any(axis=1), np.where(inside, cdist(new, means), np.inf).argmin(axis=1), 4
    )
    np.testing.assert_array_equal(predicted(Parallelepiped(1.5), *data), expected)
    angles = np.degrees(np.arccos(1 - cdist(new, means, "cosine")))
    expected = np.where(angles.min(axis=1) <= 5, angles.argmin(axis=1), 4)
    np.testing.assert_array_equal(predicted(SpectralAngle(5), *data), expected)


@given(SEEDS, st.sampled_from(["equal", "proportional", "typed"]))
def test_maximum_likelihood(seed, kind):
    rows, classes, new = data = blobs(seed, features=3)
    priors = {
        "equal": np.ones(4),
        "proportional": np.bincount(classes),
        "typed": np.array([5, 1, 1, 0.2]),
    }[kind]
    typed = dict(zip("0123", priors)) if kind == "typed" else {}
    fits = [
        multivariate_normal(rows[classes == c].mean(0), np.cov(rows[classes == c].T))
        for c in range(4)
    ]
    logs = np.array([fit.logpdf(new) for fit in fits]) + np.log(priors)[:, None]
    odds = np.exp(logs - logs.max(axis=0))
    np.testing.assert_allclose(
        scores(MaximumLikelihood(kind, typed), *data), odds / odds.sum(axis=0), atol=5e-3
    )
    squares = np.array([2 * (fit.logpdf(fit.mean) - fit.logpdf(new)) for fit in fits])
    best = logs.argmax(axis=0)
    expected = np.where(chi2.sf(squares[best, np.arange(300)], 3) < 0.05, 4, best)
    assert (predicted(MaximumLikelihood(kind, typed, 0.05), *data) != expected).sum() <= 1


@given(SEEDS, st.integers(1, 8))
def test_neighbours(seed, count):
    rows, classes, new = data = blobs(seed)
    reference = KNeighborsClassifier(count).fit(rows, classes)
    votes, (distances, indices) = reference.predict_proba(new), reference.kneighbors(new)
    summed = np.array([(distances * (classes[indices] == c)).sum(axis=1) for c in range(4)]).T
    expected = np.where(votes == votes.max(axis=1, keepdims=True), summed, np.inf).argmin(axis=1)
    assert (predicted(Neighbours(count), *data) != expected).sum() <= 1
    np.testing.assert_array_equal(
        predicted(Neighbours(count, limit=6), *data) == 4, distances[:, 0] > 6
    )


@given(SEEDS, st.integers(2, 6), st.integers(1, 9))
def test_svm(seed, count, features):
    rows, classes, new = data = blobs(seed, count, features)
    reference = make_pipeline(
        StandardScaler(), SVC(C=10, gamma=0.3, decision_function_shape="ovo")
    ).fit(rows, classes)
    vote = Svm(10, 0.3).fit(table(rows, classes), 0, RunContext()).predictor
    margins = reference.decision_function(new).reshape(300, -1).T * (-1 if count == 2 else 1)
    np.testing.assert_allclose(vote.machine.decision_function(new.T), margins, atol=0.02)
    wins = np.round(
        reference.set_params(svc__decision_function_shape="ovr").decision_function(new)
    ).reshape(300, -1)
    clear = ((wins == wins.max(axis=1, keepdims=True)).sum(axis=1) == 1) & (
        np.abs(margins).min(axis=0) > 0.02
    )
    np.testing.assert_array_equal(
        predicted(Svm(10, 0.3), *data)[clear], reference.predict(new)[clear]
    )


def test_the_svms_search_finds_a_narrow_kernel_where_one_is_needed():
    rows = np.random.default_rng(0).uniform(0, 4, (900, 2))
    chequers = np.floor(rows).sum(axis=1).astype(int) % 2
    searched, smooth = (
        np.mean(predicted(svm, rows[:600], chequers[:600], rows[600:]) == chequers[600:])
        for svm in (Svm(), Svm(1, 0.05))
    )
    assert smooth < 0.65 < 0.8 < searched


@pytest.fixture(scope="module")
def statlog(data):
    with (data / "statlog_landsat/satellite.csv").open() as file:
        records = np.array(list(csv.reader(file))[1:])
    names, classes = np.unique(records[:, 36], return_inverse=True)
    rows, training = records[:, :36].astype(float), records[:, 37] == "train"
    return names, rows[training], classes[training], rows[~training]


@pytest.mark.parametrize("trials", [1, 10])
def test_c50_is_within_a_point_of_the_original(data, statlog, trials):
    with (data / "expected/c50_statlog_predictions.csv").open() as file:
        truth, original = np.array(
            [(row["truth"], row[f"trials{trials}"]) for row in csv.DictReader(file)]
        ).T
    found = statlog[0][predicted(C50(trials), *statlog[1:])]
    print(np.mean(found == truth), np.mean(found == original))
    assert np.mean(found == truth) == pytest.approx(np.mean(original == truth), abs=0.01)
    assert np.mean(found == original) > 0.9


def test_c50_with_missing_values(statlog):
    _, rows, classes, _ = statlog
    holed = np.where(np.random.default_rng(0).random(rows.shape) < 0.15, np.nan, rows)
    assert np.mean(predicted(C50(), holed[::2], classes[::2], holed[1::2]) == classes[1::2]) > 0.8
    # With nothing known, a pixel is shared out like the training cases.
    unknown = scores(
        C50(),
        np.arange(100.0)[:, None],
        (np.arange(100) >= 30).astype(int),
        np.full((1, 1), np.nan),
    )
    np.testing.assert_allclose(unknown[:, 0], [0.3, 0.7], atol=0.01)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_awkward_samples_give_a_usable_predictor(name):
    """Fewer samples than features, a constant and a repeated feature, and a class with none."""
    rows = (
        np.random.default_rng(0).normal(0, 0.1, (12, 30)) + np.kron(np.eye(2), np.ones((6, 15))) * 5
    )
    rows[:, 0], rows[:, 1] = 7, rows[:, 2]
    classes = np.repeat([0, 2], 6)
    predictor = (
        CLASSIFIERS[name].create().fit(table(rows, classes, 4), 0, RunContext(), True).predictor
    )
    centres = np.array([rows[:6].mean(axis=0), rows[6:].mean(axis=0)], np.float32).T
    assert decide(predictor.decision_function(centres)).classes.tolist() == [0, 2]
    assert predictor.decision_function(centres[:, :0]).shape == (4, 0)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_pixels_scores_ignore_its_companions(name):
    rows, classes, new = blobs(0, 9, 11)
    predictor, values = (
        CLASSIFIERS[name].create().fit(table(rows, classes), 0, RunContext()).predictor,
        new.T.astype(np.float32),
    )
    apart = [predictor.decision_function(part) for part in np.split(values, [1, 2, 140], axis=1)]
    np.testing.assert_array_equal(
        np.concatenate(apart, axis=1), predictor.decision_function(values)
    )
