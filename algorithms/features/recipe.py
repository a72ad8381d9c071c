"""A recipe: fitted steps, and the bands that an image must have to repeat them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..errors import CanopyError, counted, listed
from ..options import folded
from ..progress import Progress
from ..raster.bands import Band
from ..stored import Stored, expect
from .reader import FeatureReader
from .step import Step

if TYPE_CHECKING:
    from ..raster.scene import Scene


@dataclass(frozen=True)
class InputBand(Stored):
    """A band that steps know as `name`, and how to find it again.

    It was band `number` of the `count` in `layer`, where it was called `label` (or nothing).
    """

    kind = "input"
    name: str
    layer: str
    label: str
    number: int
    count: int


@dataclass(frozen=True)
class Recipe(Stored):
    kind = "recipe"
    inputs: tuple[InputBand, ...]
    steps: tuple[Step, ...]
    outputs: tuple[str, ...]

    def __post_init__(self) -> None:
        known = Counter(band.name for band in self.inputs)
        for step in self.steps:
            expect(step.inputs and known.keys() >= set(step.inputs), "step input")
            known.update(step.names)
        expect(self.outputs and known.keys() >= set(self.outputs), "recipe output")
        expect(max(known.values()) == 1, "repeated band name")

    def pruned(self, outputs: Sequence[str]) -> Recipe:
        """Only the steps and input bands that `outputs` need."""
        needed, steps = set(outputs), []
        for step in reversed(self.steps):
            if needed.intersection(step.names):
                steps.append(step)
                needed.update(step.inputs)
        inputs = tuple(band for band in self.inputs if band.name in needed)
        return Recipe(inputs, tuple(reversed(steps)), tuple(outputs))

    def reader(self, scene: Scene, progress: Progress, by_position: bool = False) -> FeatureReader:
        """Finds the recipe's bands in `scene`: by name where both sides have names."""
        from ..raster.scene import SceneBand  # needs GDAL, which reading a model does not

        bands = {}
        for layer in dict.fromkeys(band.layer for band in self.inputs):
            expected = [band for band in self.inputs if band.layer == layer]
            if layer not in scene.layers:
                raise CanopyError(
                    f"The model also needs the layer '{layer}', which gave it "
                    f"{listed(band.name for band in expected)}. Give the same layers as in "
                    "training, in the same order."
                )
            given = scene.layers[layer]
            found = _match(expected, given.bands, given.raster.name, by_position, progress)
            bands.update({band.name: SceneBand(layer, own) for band, own in zip(expected, found)})
        return FeatureReader(scene.with_bands(bands), self.steps)

    def bands(self, scene: Scene) -> list[Band]:
        """Descriptions of the outputs, given the scene that `reader` bound."""
        known = {name: replace(entry.band, label=name) for name, entry in scene.bands.items()}
        for step in self.steps:
            known.update(zip(step.names, step.bands()))
        return [known[name] for name in self.outputs]


def _match(
    expected: Sequence[InputBand],
    found: Sequence[Band],
    raster_name: str,
    by_position: bool,
    progress: Progress,
) -> list[Band]:
    by_number = {band.number: band for band in found}
    fits = len(found) == expected[0].count and all(band.number in by_number for band in expected)
    pairs = [(folded(b.label), folded(by_number[b.number].label)) for b in expected if fits]
    if fits and (by_position or all(wanted == own for wanted, own in pairs)):
        return [by_number[band.number] for band in expected]
    labels = Counter(folded(band.label) for band in found if band.label)
    wanted_labels = {folded(band.label) for band in expected}
    if len(wanted_labels) == len(expected) and all(labels[label] == 1 for label in wanted_labels):
        by_label = {folded(band.label): band for band in found}
        return [by_label[folded(band.label)] for band in expected]
    if fits and all(
        wanted == own or not (wanted and (own or labels[wanted])) for wanted, own in pairs
    ):
        progress.warn(f"Band names are missing, so the bands of '{raster_name}' go by position.")
        return [by_number[band.number] for band in expected]
    advice = " If they are the same bands in the same order, tick 'Match bands by position'."
    raise CanopyError(
        f"The bands of '{raster_name}' do not match the model. Expected, of "
        f"{counted(expected[0].count, 'band')}: "
        f"{listed((band.label or f'Band {band.number}' for band in expected), 30)}. "
        f"Found: {listed((band.name for band in found), 30)}.{advice if fits else ''}"
    )
