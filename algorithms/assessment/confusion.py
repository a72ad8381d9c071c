"""The confusion matrix and the accuracies that follow from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import comma_list

# A class is missed when the map finds less than this proportion of it.
_MISSED_RECALL = 0.5


@dataclass(frozen=True)
class Confusion:
    """`counts` has the map in rows and the reference in columns. Its last row is *Unclassified*."""

    names: Sequence[str]
    counts: np.ndarray

    @classmethod
    def tally(
        cls,
        names: Sequence[str],
        mapped: np.ndarray,
        reference: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Confusion:
        """Build the matrix from the mapped and the reference class index of each sample."""
        size = len(names)
        cells = mapped.astype(np.int64) * size + reference
        return cls(names, np.bincount(cells, weights, (size + 1) * size).reshape(size + 1, size))

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    @property
    def mapped(self) -> np.ndarray:
        return self.counts[:-1].sum(axis=1)

    @property
    def reference(self) -> np.ndarray:
        return self.counts.sum(axis=0)

    @property
    def overall(self) -> float:
        return float(ratio(np.trace(self.counts), self.total))

    @property
    def users(self) -> np.ndarray:
        """Precision. NaN for a class that the map never shows."""
        return ratio(np.diag(self.counts), self.mapped)

    @property
    def producers(self) -> np.ndarray:
        """Recall. NaN for a class that the reference lacks."""
        return ratio(np.diag(self.counts), self.reference)

    @property
    def f1(self) -> np.ndarray:
        return ratio(2 * np.diag(self.counts), self.mapped + self.reference)

    @property
    def mean_f1(self) -> float:
        """The mean F1 of the reference's classes. A rare class counts as much as a common one."""
        return float(np.mean(self.f1[self.reference > 0]))

    @property
    def missed_classes(self) -> list[tuple[str, float]]:
        """The name and recall of each class that the map mostly misses, the worst first."""
        recalls = zip(self.names, self.producers.tolist())
        return sorted((p for p in recalls if p[1] < _MISSED_RECALL), key=lambda pair: pair[1])

    def missed_classes_warning(self) -> str:
        """A sentence about the missed classes, or an empty string if there are none."""
        missed = [f"'{name}' ({recall:.0%} found)" for name, recall in self.missed_classes]
        return f"The map misses most of {comma_list(missed, 6)}." if missed else ""

    def figures(self) -> str:
        return f"Overall accuracy: {self.overall:.1%}; mean F1: {self.mean_f1:.1%}."

    def summary(self) -> str:
        """For a log: any missed class first, then the overall accuracy and the mean F1."""
        return f"{self.missed_classes_warning()} {self.figures()}".strip()

    @property
    def kappa(self) -> float:
        chance = ratio(self.mapped.astype(float) @ self.reference, self.total**2)
        return float(ratio(self.overall - chance, 1 - chance))


def ratio(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    """Divide `part` by `whole`, and give NaN where `whole` is 0."""
    return part / np.where(whole == 0, np.nan, whole)
