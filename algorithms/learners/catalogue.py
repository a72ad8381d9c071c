"""The learners by name, each with its default settings."""

from __future__ import annotations

from typing import Callable

from ..options import LEARNERS, choose
from .c50 import C50
from .centres import MinimumDistance, Parallelepiped, SpectralAngle
from .forest import RandomForest
from .gaussian import MaximumLikelihood
from .learner import Learner
from .neighbours import Neighbours
from .svm import Svm

_BY_NAME: dict[str, Callable[[], Learner]] = {
    "random forest": RandomForest,
    "SVM": Svm,
    "C5.0": C50,
    "maximum likelihood": MaximumLikelihood,
    "k nearest neighbours": Neighbours,
    "minimum distance": MinimumDistance,
    "parallelepiped": Parallelepiped,
    "spectral angle": SpectralAngle,
}


def learner_named(name: str) -> Learner:
    """`name` is one of `options.LEARNERS`."""
    return _BY_NAME[choose(name, LEARNERS, "Learner")]()
