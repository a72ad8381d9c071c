"""The regression learners and their parts, against other implementations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, metrics, neighbors, svm

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.estimators.boosting import GradientBoosting
from canopymap.algorithms.estimators.neighbours import Neighbours
from canopymap.algorithms.estimators.ridge import PENALTIES, Ridge
from canopymap.algorithms.estimators.stacking import AutomaticBlend
from canopymap.algorithms.estimators.support_vector_regression import SupportVectorRegression
from canopymap.algorithms.estimators.xg_boost import XgBoost
from canopymap.algorithms.learning.cross_validation import TEST, assign_folds
from canopymap.algorithms.learning.dataset import Dataset
from canopymap.algorithms.model.regression import Interval
from canopymap.algorithms.regression import testing
from canopymap.algorithms.regression.scores import score
from canopymap.algorithms.regression.selection import Lasso
from canopymap.algorithms.regression.table import AttributeTable
from canopymap.algorithms.regression.tuning import Tuning, read_grids

SEEDS = st.integers(0, 10**6)


def rows_of(seed, count=200):
    random = np.random.default_rng(seed)
    values = random.normal(size=(5, count)).astype(np.float32)
    target = values[0] * values[1] + np.sin(2 * values[2]) + 0.1 * random.normal(size=count)
    return Dataset.of(values, target / target.std())


def predict(fitted, values):
    return getattr(fitted, "predictor", fitted).predict_values(values)


@settings(max_examples=15)
@given(SEEDS, st.integers(1, 5), st.integers(1, 12))
def test_boosting_is_scikit_learns_while_every_value_has_a_bin(seed, depth, leaf):
    rows = rows_of(seed)
    ours = GradientBoosting(12, 0.2, depth, leaf, 1.0).fit(rows, 0, RunContext())
    theirs = ensemble.GradientBoostingRegressor(
        n_estimators=12, learning_rate=0.2, max_depth=depth, min_samples_leaf=leaf
    )
    expected = theirs.fit(rows.features.T, rows.target).predict(rows.features.T)
    np.testing.assert_allclose(predict(ours, rows.features), expected, atol=1e-4)


def test_boosting_on_shared_bins_predicts_as_well():
    rows, new = rows_of(0, 2000), rows_of(1, 2000)
    ours = predict(GradientBoosting(40, 0.2, 4, 10, 1.0).fit(rows, 0, RunContext()), new.features)
    theirs = ensemble.GradientBoostingRegressor(
        n_estimators=40, learning_rate=0.2, max_depth=4, min_samples_leaf=10, random_state=0
    )
    assert (
        metrics.r2_score(new.target, ours)
        > theirs.fit(rows.features.T, rows.target).score(new.features.T, new.target) - 0.03
    )


@settings(max_examples=8)
@given(SEEDS, st.integers(1, 8))
def test_xgboosts_trees_predict_as_it_does_also_on_its_thresholds(seed, depth):
    import xgboost

    rows = rows_of(seed)
    ours = XgBoost(40, 0.2, depth, 5, 1, 1).fit(rows, 0, RunContext())
    theirs = xgboost.XGBRegressor(
        n_estimators=40,
        learning_rate=0.2,
        max_depth=depth,
        min_child_weight=5,
        max_bin=64,
        n_jobs=1,
    )
    expected = theirs.fit(rows.features.T, rows.target).predict(rows.features.T)
    np.testing.assert_allclose(predict(ours, rows.features), expected, atol=1e-5)


@given(SEEDS, st.integers(1, 30))
def test_neighbours_are_scikit_learns(seed, count):
    rows, new = rows_of(seed, 60), rows_of(seed + 1, 20).features
    theirs = neighbors.KNeighborsRegressor(count).fit(rows.features.T, rows.target).predict(new.T)
    np.testing.assert_allclose(
        predict(Neighbours(count).fit(rows, 0, RunContext()), new), theirs, atol=1e-6
    )


def test_svr_is_libsvms():
    rows, new = rows_of(0), rows_of(1).features
    theirs = svm.SVR(C=2, gamma=0.7 / float(rows.features.var(axis=1).sum())).fit(
        rows.features.T, rows.target
    )
    ours = SupportVectorRegression(2, 0.7).fit(rows, 0, RunContext())
    np.testing.assert_allclose(predict(ours, new), theirs.predict(new.T), atol=1e-4)


@settings(max_examples=12)
@given(SEEDS, st.sampled_from([8, 40, 1500]))
def test_ridge_is_scikit_learns_at_the_penalty_of_least_generalised_error(seed, count):
    rows = rows_of(seed, count)
    values = rows.features.T.astype(float)
    spreads = np.linalg.svd(values - values.mean(axis=0), compute_uv=False) ** 2
    fits = [
        linear_model.Ridge(alpha).fit(values, rows.target).predict(values) for alpha in PENALTIES
    ]
    freedom = count - 1 - (spreads / (spreads + PENALTIES[:, None])).sum(axis=1)
    best = np.argmin(((np.array(fits) - rows.target) ** 2).sum(axis=1) / freedom**2)
    np.testing.assert_allclose(
        predict(Ridge().fit(rows, 0, RunContext()), rows.features), fits[best], atol=1e-5
    )


def test_a_large_blend_drops_a_member_that_cannot_fit():
    rows, new = rows_of(0, 2400), rows_of(1, 1000)
    blend = AutomaticBlend().fit(rows, 0, RunContext())
    best = max(
        metrics.r2_score(new.target, predict(own, new.features)) for own in blend.predictor.members
    )
    assert metrics.r2_score(new.target, predict(blend, new.features)) > max(best - 0.01, 0.85)
    assert blend.predictor.top.weights.sum() == pytest.approx(1)


@given(SEEDS, st.sampled_from([0.003, 0.04, 0.2]))
def test_the_lasso_is_scikit_learns(seed, alpha):
    rows = rows_of(seed)
    theirs = (
        linear_model.Lasso(alpha, tol=1e-8).fit(rows.features.T.astype(float), rows.target).coef_
    )
    np.testing.assert_allclose(
        Lasso(alpha).select(rows, 0, RunContext()).coefficients, theirs, atol=1e-3
    )


def test_the_search_finds_the_settings_that_the_data_needs():
    tuning = Tuning(
        typed=read_grids("Gradient Boosting: depth = 1, 4; trees=60; rate = 0.001, 0.2")
    )
    best = tuning.tuned("gradient boosting", rows_of(0, 400), 0, RunContext())
    assert (best.depth, best.trees, best.rate) == (4, 60, 0.2)


@given(SEEDS)
def test_scores_are_scikit_learns(seed):
    observed, predicted = np.random.default_rng(seed).uniform(1, 400, (2, 30))
    mse, mae = (
        metrics.mean_squared_error(observed, predicted),
        metrics.mean_absolute_error(observed, predicted),
    )
    mape, mean = metrics.mean_absolute_percentage_error(observed, predicted), observed.mean()
    expected = (
        30,
        metrics.r2_score(observed, predicted),
        mse,
        mse**0.5,
        mae,
        mape,
        mse / mean,
        mae / mean,
        predicted.mean() - mean,
        mse**0.5 / mean,
        predicted.mean() / mean - 1,
    )
    assert score(observed, predicted) == pytest.approx(expected)
    assert score(np.append(observed, 0), np.append(predicted, 5)).mape == pytest.approx(mape)


def test_intervals_cover_small_and_large_stands_alike():
    random = np.random.default_rng(0)
    predicted = random.uniform(10, 500, (2, 4000))
    observed = predicted * random.gamma(9, 1 / 9, predicted.shape)
    low, high = Interval.fit(predicted[0], observed[0]).around(predicted[1])
    inside = (low <= observed[1]) & (observed[1] <= high)
    assert 0.87 < inside[predicted[1] < 150].mean() < 0.93
    assert 0.87 < inside[predicted[1] > 350].mean() < 0.93


@given(
    st.lists(st.integers(0, 30), min_size=10, max_size=200).filter(lambda u: len(set(u)) > 2), SEEDS
)
def test_folds_and_splits_keep_units_whole(units, seed):
    units = np.array(units)
    both = testing.TestDesign(5, 0.3).cross_validator(units, seed).fold
    for fold in (assign_folds(units, 5, seed), both):
        assert len(set(zip(units, fold))) == len(set(units))
    assert {TEST, 1, 2} <= set(both)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8),
    st.sampled_from(
        [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", ".")]
    ),
)
def test_numbers_in_any_countrys_spelling(cents, marks):
    texts = [
        f"{value / 100:,.2f}".translate(str.maketrans(dict(zip(",.", marks)))) for value in cents
    ]
    found = AttributeTable("t", {"v": [*texts, " NA", None]}).numbers("v")
    np.testing.assert_allclose(found, [*np.divide(cents, 100), np.nan, np.nan])


@pytest.mark.parametrize(
    ("column", "beside", "mark", "expected"),
    [
        (["1,234", "2"], "0,5", "automatic", [1.234, 2]),
        (["1.234", "2"], "x", "automatic", [1.234, 2]),
        (["1,234", "2"], "x", "point", [1234, 2]),
        (["1.234", "2"], "0,5", "comma", [1234, 2]),
        (["−1,5E3", "１２"], "x", "automatic", [-1500, 12]),
        ([-3.4028235e38, 1], "x", "automatic", [np.nan, 1]),
        (["1,234", "2"], "x", "automatic", "'1,234' in row 1, where the mark may"),
        (["2", "1.234"], "0,5", "automatic", "'1.234' in row 2, where the mark may"),
        (["1.5", "2,5"], "x", "automatic", "'2,5' in row 2, but its other numbers"),
        (["12", "14 m"], "x", "automatic", "'14 m' in row 2, which is not a number"),
    ],
)
def test_an_unclear_number_is_settled_or_refused(column, beside, mark, expected):
    table = AttributeTable("t", {"v": column, "w": [beside] * 2}, decimal_mark=mark)
    if isinstance(expected, str):
        with pytest.raises(CanopyError, match=f"field 'v' of 't' holds {expected}"):
            table.numbers("v")
    else:
        np.testing.assert_allclose(table.numbers("v"), expected)
