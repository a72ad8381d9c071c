"""Gaussian maximum likelihood."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..kernels import kernel
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import by_class, proportions, spreads
from ..legend import Legend
from ..options import PRIORS, choose
from ..stored import expect_array


@dataclass(frozen=True, eq=False)
class Gaussians(Predictor):
    """A class's log-likelihood is its constant − ½|whitener · (pixel − mean)|².

    Whiteners are lower triangles. A pixel whose best class has that squared length over `limit`
    (0 for none) is unclassified.
    """

    kind = "gaussians"
    means: np.ndarray
    whiteners: np.ndarray
    constants: np.ndarray
    limit: float

    def __post_init__(self) -> None:
        expect_array(self.means, np.float64, (None, None), "means")
        classes, features = self.means.shape
        expect_array(self.whiteners, np.float64, (classes, features, features), "covariances")
        expect_array(self.constants, np.float64, (classes,), "priors")

    @property
    def shape(self) -> tuple[int, int]:
        return self.means.shape[1], len(self.means)

    @property
    def rejects(self) -> bool:
        return bool(self.limit)

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.means), values.shape[1]), np.float32)
        arrays = map(np.ascontiguousarray, (values, self.means, self.whiteners, self.constants))
        _relative_log_likelihoods(*arrays, float(self.limit or np.inf), out)
        return proportions(np.exp(out, out=out))


@dataclass(frozen=True)
class MaximumLikelihood(Estimator):
    """One Gaussian distribution per class.

    `typed` holds the user's priors by class name or value. `rejection` is the χ² probability under
    which a pixel is unclassified, or 0 for none.
    """

    priors: str = "equal"
    typed: Mapping[str, float] = field(default_factory=dict)
    rejection: float = 0.0

    def __post_init__(self) -> None:
        limits.require_range("The rejection probability", self.rejection, 0, 0.5)
        if choose(self.priors, PRIORS, "Priors") == "typed" and not self.typed:
            raise CanopyError("Type a prior for each class, such as: forest = 0.6; water = 0.1")
        for name, prior in self.typed.items():
            limits.require_range(f"The prior of '{name}'", prior, 1e-9, 1e9)

    def for_legend(self, legend: Legend, context: RunContext) -> tuple[Estimator, Legend]:
        typed = {legend.names[legend.index(name)]: prior for name, prior in self.typed.items()}
        if typed and (missing := [name for name in legend.names if name not in typed]):
            raise CanopyError(f"No prior is typed for {comma_list(missing)}.")
        return replace(self, typed=typed), legend

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        from scipy.linalg import solve_triangular
        from scipy.special import chdtri

        scale, counts = spreads(samples.features), samples.class_counts
        members = [values / scale[:, None] for values in by_class(samples)]
        means = np.array([values.sum(axis=1) / max(values.shape[1], 1) for values in members])
        centred = [values - mean[:, None] for values, mean in zip(members, means)]
        scatters = np.array([values @ values.T for values in centred])
        pooled = scatters.sum(axis=0) / max(counts.sum() - np.count_nonzero(counts), 1)
        whiteners, constants, size = [], self._log_priors(samples), len(scale)
        for index, (scatter, count) in enumerate(zip(scatters, counts)):
            context.check()
            # The covariance of a class with few pixels is shrunk towards the pooled covariance.
            borrowed = max(10 * size - count, 0) if count < 3 * size else 0
            covariance = (scatter + borrowed * pooled) / (max(count - 1, 0) + borrowed)
            root = np.linalg.cholesky(covariance + np.eye(size) * (1e-3 if borrowed else 1e-8))
            whiteners.append(solve_triangular(root, np.eye(size), lower=True) / scale)
            constants[index] -= np.log(np.diag(root)).sum()
        freedom = np.count_nonzero(np.diag(pooled)) or 1
        limit = float(chdtri(freedom, self.rejection)) if self.rejection else 0
        small = [name for name, count in zip(samples.class_names, counts) if 0 < count < 3 * size]
        facts = {"Blended with the pooled covariance": comma_list(small)} if small else {}
        return Fit(Gaussians(means * scale, np.array(whiteners), constants, limit), facts=facts)

    def _log_priors(self, samples: Dataset) -> np.ndarray:
        totals = np.bincount(samples.target, samples.weights, len(samples.class_names))
        priors = totals if self.priors == "proportional" else np.ones(totals.size)
        if self.typed:
            priors = np.array([self.typed[name] for name in samples.class_names])
        return np.where(totals > 0, np.log(np.maximum(priors, 1e-300)), -np.inf)


@kernel
def _relative_log_likelihoods(
    values: np.ndarray,
    means: np.ndarray,
    whiteners: np.ndarray,
    constants: np.ndarray,
    limit: float,
    out: np.ndarray,
) -> None:
    """Each class's log-likelihood minus the best one's; all -inf for a rejected pixel."""
    size = 128
    centred, logs = np.zeros((len(values), size)), np.zeros((len(means), size))
    whitened, squares = np.zeros(size), np.zeros(size)
    best, best_squares = np.zeros(size), np.zeros(size)
    for start in range(0, values.shape[1], size):
        count = min(size, values.shape[1] - start)
        best[:] = -np.inf
        for index in range(len(means)):
            squares[:] = 0
            for feature in range(len(values)):
                line, offsets = values[feature, start:], centred[feature]
                mean = means[index, feature]
                for i in range(count):
                    offsets[i] = line[i] - mean
                whitened[:] = 0
                for other in range(feature + 1):
                    weight, earlier = whiteners[index, feature, other], centred[other]
                    for i in range(count):
                        whitened[i] += weight * earlier[i]
                for i in range(count):
                    squares[i] += whitened[i] * whitened[i]
            log, constant = logs[index], constants[index]
            for i in range(count):
                log[i] = constant - 0.5 * squares[i]
                best_squares[i] = squares[i] if log[i] > best[i] else best_squares[i]
                best[i] = max(best[i], log[i])
        for index in range(len(means)):
            log, relative = logs[index], out[index, start:]
            for i in range(count):
                # Lower still would make exp give denormal numbers, which are very slow.
                lower = max(log[i] - best[i], -60.0)
                relative[i] = lower if best_squares[i] <= limit and log[i] > -np.inf else -np.inf
