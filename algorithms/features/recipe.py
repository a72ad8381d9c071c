"""A recipe: fitted steps, and the bands that an image must have to repeat them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Optional

from ..context import RunContext
from ..errors import CanopyError
from ..raster.bands import Band
from ..stored import Stored, expect
from .band_matching import InputBand, find_inputs
from .gap_filling import GapFilling
from .reader import FeatureReader
from .step import Step

if TYPE_CHECKING:
    from ..raster.scene import Scene

OTHER_DATES = (
    "A model of a series needs as many dates as in training, at similar times of the year. To use "
    "other dates, train on the seasonal statistics of 'Time series and seasons'."
)


@dataclass(frozen=True)
class Recipe(Stored):
    """Fitted `steps`, the `inputs` that they read, and the names of the bands that are `outputs`.

    With a `gap_filling`, the cloudy dates among the inputs are estimated before any step runs.
    """

    kind = "recipe"
    inputs: tuple[InputBand, ...]
    steps: tuple[Step, ...]
    outputs: tuple[str, ...]
    gap_filling: Optional[GapFilling] = None

    def __post_init__(self) -> None:
        known = Counter(band.name for band in self.inputs)
        expect(known.keys() >= set(self.series), "gap filling")
        for step in self.steps:
            expect(step.inputs and known.keys() >= set(step.inputs), "step input")
            known.update(step.names)
        expect(known.keys() >= set(self.outputs), "recipe output")
        expect(max(known.values(), default=1) == 1, "repeated band name")

    @property
    def series(self) -> tuple[str, ...]:
        """The input bands that fill each other's gaps."""
        return self.gap_filling.bands if self.gap_filling else ()

    @property
    def input_rows(self) -> dict[str, list[int]]:
        """For each layer, the positions of its bands among the inputs."""
        rows: dict[str, list[int]] = {}
        for row, band in enumerate(self.inputs):
            rows.setdefault(band.layer, []).append(row)
        return rows

    def features_from(self, layers: Collection[str], features: Sequence[str]) -> list[int]:
        """The positions of the `features` that are computed from any of these layers."""
        affected = {band.name for band in self.inputs if band.layer in layers}
        for step in self.steps:
            if affected.intersection(step.inputs):
                affected.update(step.names)
        return [index for index, name in enumerate(features) if name in affected]

    def pruned(self, outputs: Sequence[str]) -> Recipe:
        """Only the steps and input bands that `outputs` need."""
        needed, steps = set(outputs), []
        for step in reversed(self.steps):
            if needed.intersection(step.names):
                steps.append(step)
                needed.update(step.inputs)
        gap_filling = self.gap_filling if needed.intersection(self.series) else None
        needed.update(self.series if gap_filling else ())
        inputs = tuple(band for band in self.inputs if band.name in needed)
        return Recipe(inputs, tuple(reversed(steps)), tuple(outputs), gap_filling)

    def reader(self, scene: Scene, context: RunContext, by_position: bool = False) -> FeatureReader:
        """A reader of the recipe's bands, which finds its input bands in `scene`."""
        try:
            scene = find_inputs(self.inputs, scene, by_position, context)
        except CanopyError as error:
            if not self.gap_filling:
                raise
            raise CanopyError(f"{error} {OTHER_DATES}") from error
        scene = scene.with_gap_filling(self.gap_filling)
        bands = {name: entry.band for name, entry in scene.bands.items()}
        return FeatureReader(scene, [step.adapted(bands) for step in self.steps])

    def bands(self, scene: Scene) -> list[Band]:
        """Descriptions of the outputs, given the scene of the recipe's `reader`."""
        known = {name: replace(entry.band, label=name) for name, entry in scene.bands.items()}
        for step in self.steps:
            dates = {known[name].date for name in step.inputs}
            date = dates.pop() if len(dates) == 1 else ""
            made = (replace(band, date=band.date or date) for band in step.bands())
            known.update(zip(step.names, made))
        return [known[name] for name in self.outputs]
