"""The result of an accuracy assessment."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from ..legend import Legend
from ..raster.tally import MapTally
from ..tables import ResultTable
from .confusion import Confusion
from .estimate import AccuracyEstimate
from .stratified import AreaAdjustedAccuracy


@dataclass(frozen=True)
class Assessment:
    """The accuracy of one map.

    `counted` is the unweighted confusion matrix. `estimate` is None for a reference raster, which
    is not a sample. `pairing` is a sentence that says how the classes were matched.
    `masked_areas` has the area of each class, and of Unclassified, inside a sample's mask.
    """

    map_name: str
    reference_name: str
    legend: Legend
    counted: Confusion
    pairing: str
    estimate: AccuracyEstimate | None = None
    adjusted: AreaAdjustedAccuracy | None = None
    tally: MapTally | None = None
    masked_areas: np.ndarray | None = None

    @property
    def best(self) -> Confusion:
        """The area-weighted confusion matrix if the sample allows one, and else the unweighted one."""
        return self.adjusted.confusion if self.adjusted else self.counted

    @property
    def interval(self) -> tuple[float, float]:
        """The 95 % interval of the overall accuracy. A reference raster has no sampling error."""
        if self.adjusted:
            return self.adjusted.overall.interval
        return self.estimate.interval if self.estimate else (self.best.overall, self.best.overall)

    @property
    def in_hectares(self) -> bool:
        return self.tally is not None and self.tally.square_metres is not None

    @property
    def mapped_areas(self) -> np.ndarray:
        """Hectares or pixels for each row of the matrix."""
        areas = np.zeros(len(self.counted.counts))
        if self.tally:
            square_metres = self.tally.square_metres
            class_areas = self.tally.pixels if square_metres is None else square_metres / 1e4
            if self.masked_areas is not None:
                class_areas = self.masked_areas
            areas[: len(self.legend)], areas[-1] = class_areas[:-1], class_areas[-1]
        return areas

    def table(self) -> ResultTable:
        """The counts, with the map in rows and the reference in columns, then each row's figures."""
        names, best = self.counted.names, self.best
        figures = {"users_accuracy": best.users, "producers_accuracy": best.producers}
        figures["f1"] = best.f1
        if self.adjusted:
            unit, mapped = "ha" if self.in_hectares else "pixels", self.mapped_areas
            figures["users_ci95"] = np.array(self.adjusted.users)[:, 1]
            figures["producers_ci95"] = np.array(self.adjusted.producers)[:, 1]
            figures[f"mapped_{unit}"] = mapped
            areas = np.array(self.adjusted.areas).T * mapped.sum()
            figures[f"adjusted_{unit}"], figures[f"adjusted_ci95_{unit}"] = areas
        titles = [*names, "Unclassified"] if self.counted.counts[-1].any() else names
        rows = [
            [
                title,
                *(round(count) for count in self.counted.counts[row].tolist()),
                *(float(each[row]) if row < each.size else None for each in figures.values()),
            ]
            for row, title in enumerate(titles)
        ]
        # GDAL would take a CSV's header for data if it held a number.
        heads = [f"ref_{name}" if re.fullmatch(r"[-+\d.]+", name) else name for name in names]
        columns: list[tuple[str, type]] = [("map_class", str), *((head, int) for head in heads)]
        return ResultTable([*columns, *((name, float) for name in figures)], rows)
