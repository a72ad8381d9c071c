"""Threshold rules first, then a classifier inside each group of classes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit
from ..legend import Legend
from ..options import arrow_lines
from .combined import Branch, Branches, View, taken_by


class Rule(NamedTuple):
    """A condition and its classes. `gate` is the feature that is 1 where the condition holds.

    An empty condition has no gate, and applies to all remaining pixels.
    """

    rule: str
    classes: Sequence[str]
    gate: int | None = None


def read_rules(text: str) -> list[Rule]:
    """Parse lines such as 'NDVI < 0.1 -> water; town'."""
    example = "NDVI < 0.1 -> water; town"
    rows = [
        Rule(rule, [name.strip() for name in re.split("[;；]", names) if name.strip()])
        for rule, names in arrow_lines(text, example)
    ]
    if not rows or not all(row.classes for row in rows):
        raise CanopyError(f"Each line of the rules needs a class after its arrow, like: {example}")
    if not all(row.rule for row in rows[:-1]):
        raise CanopyError("An empty rule takes all the rest, so only the last line can have one.")
    return rows


@dataclass(frozen=True)
class Hierarchy(Estimator):
    """Fits the classifier `inner` to the classes of each rule.

    `inner` reads the first `features` features. The features after those are the rules' gates.
    """

    rows: Sequence[Rule]
    inner: Estimator
    features: int
    members: Sequence[Sequence[int]] = ()

    def for_legend(self, legend: Legend, context: RunContext) -> tuple[Estimator, Legend]:
        trained = legend
        for row in self.rows:
            if len(row.classes) == 1 and legend.find(row.classes[0]) is None:
                (name,) = row.classes
                if "," in name and all(legend.find(part) is not None for part in name.split(",")):
                    raise CanopyError(f"Put semicolons between the classes in '{name}'.")
                context.warn(f"'{name}' has no training pixels; it is mapped by its rule alone.")
                legend = legend.with_class(name)
        members = [
            sorted({(trained if len(row.classes) > 1 else legend).index(n) for n in row.classes})
            for row in self.rows
        ]
        unused = [name for i, name in enumerate(legend.names) if not any(i in m for m in members)]
        if unused:
            context.warn(f"No rule leads to {comma_list(unused)}, so the map cannot show it.")
        return replace(self, members=members), legend

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        columns, branches, facts = tuple(range(self.features)), [], {}
        masks = taken_by((row.gate for row in self.rows), samples.features)
        for number, (row, members, taken) in enumerate(zip(self.rows, self.members, masks)):
            in_classes = np.isin(samples.target, members)
            present = np.unique(samples.target[in_classes])
            if present.size > 1:
                part = context.part(number / len(self.rows), (number + 1) / len(self.rows))
                inner = self.inner.fit(samples.where(in_classes).with_features(columns), seed, part)
                branches.append(Branch(row.gate, None, View(inner.predictor, columns)))
            else:
                branches.append(Branch(row.gate, int([*present, *members][0]), None))
            names = "; ".join(samples.class_names[index] for index in members)
            facts[f"Rule {number + 1}"] = (
                f"{row.rule or 'The rest'} → {names}. It takes {(taken & in_classes).sum():,} of their "
                f"{in_classes.sum():,} training pixels, and {(taken & ~in_classes).sum():,} of other classes."
            )
        predictor = Branches(len(samples.feature_names), len(samples.class_names), tuple(branches))
        return Fit(predictor, facts=facts)
