"""The line that gives the held-out accuracy, or the recall of one species."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .widgets import Note

if TYPE_CHECKING:
    from ..algorithms.interactive.review import Review

_UNTESTED = "Too few sites to test"


class AccuracyNote(Note):
    def __init__(self) -> None:
        super().__init__(" ")
        self._figure = self._details = ""

    def show_review(self, review: Review | None) -> None:
        self._figure, self._details = _UNTESTED if review else "", ""
        if review and review.accuracy:
            (low, high), confusion = review.accuracy.interval, review.accuracy.confusion
            self._figure = f"Accuracy {confusion.overall:.0%}"
            self._details = f" ({low:.0%}–{high:.0%}), mean F1 {confusion.mean_f1:.0%}"
        self.setToolTip(
            "<p>The overall accuracy on sites left out of training, with its 95 % interval. "
            "In the mean F1, a rare class counts as much as a common one.</p>"
        )
        self.show_outdated(False)

    def show_recall(self, recall: float) -> None:
        tested = (f"Recall {recall:.0%}", " on held-out sites")
        self._figure, self._details = (_UNTESTED, "") if math.isnan(recall) else tested
        self.setToolTip("<p>The proportion of the species' pixels that are found.</p>")
        self.show_outdated(False)

    def show_outdated(self, outdated: bool) -> None:
        """A figure of earlier sites is grey until the new one arrives."""
        is_old = outdated and bool(self._figure)
        self.setText(f"Updating… ({self._figure})" if is_old else self._figure + self._details)
        self.setEnabled(not is_old)
