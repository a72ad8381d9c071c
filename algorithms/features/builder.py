"""Fits steps on a scene, one after another, into a recipe."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Callable, TypeVar

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..options import normalised_name
from ..raster import runner
from ..raster.bands import pick_bands
from ..raster.sampling import evenly_ordered
from ..raster.scene import IMAGE, Scene
from ..raster.window import Window
from .band_matching import InputBand
from .cloudy_dates import fit_gap_filling
from .gap_filling import GapFilling
from .pca import Pca
from .reader import FeatureReader
from .recipe import Recipe
from .step import Step

Result = TypeVar("Result")
# Fitting reads every pixel of an image up to this size, and this many pixels of a larger one.
SAMPLED_PIXELS = 1 << 22


class RecipeBuilder:
    """Collects fitted steps into a recipe. It is also the `ImageSampler` that they are fitted on."""

    def __init__(self, scene: Scene, context: RunContext) -> None:
        self.scene = scene
        self.context = context
        self.reader = FeatureReader(scene)
        self._components: dict[tuple[str, ...], tuple[Pca, int]] = {}
        self._gap_filling: GapFilling | None = None
        self._empty_bands: list[str] | None = None

    @property
    def image_bands(self) -> list[str]:
        names = [name for name, entry in self.scene.bands.items() if entry.layer == IMAGE]
        return self._without_empty(names) or names

    @property
    def date_count(self) -> int:
        """The number of dates whose gaps are filled."""
        return len(set(self._gap_filling.dates)) if self._gap_filling else 0

    @property
    def _computed_bands(self) -> set[str]:
        return {name for step in self.reader.steps for name in step.names}

    def fill_gaps(self, bands: Sequence[str]) -> list[str]:
        """From now on, estimate the cloudy dates among `bands`. Only the first call chooses them.

        Returns the bands without the dates that have no clear pixel.
        """
        if self._empty_bands is None:
            self._gap_filling, self._empty_bands = fit_gap_filling(self.scene, bands, self.context)
            self.scene = self.reader.scene = self.scene.with_gap_filling(self._gap_filling)
        return self._without_empty(bands)

    def _without_empty(self, bands: Sequence[str]) -> list[str]:
        return [name for name in bands if name not in (self._empty_bands or ())]

    def add(self, step: Step) -> list[str]:
        """Append a fitted step and return its bands' names."""
        made = self._computed_bands
        if made.issuperset(step.names):
            return step.names
        clashing = [name for name in step.names if name in made or name in self.scene.bands]
        if clashing:
            raise CanopyError(
                f"There is already a band called {comma_list(clashing, 3)}, which this run would "
                "compute again. Leave that feature or that layer out."
            )
        limits.require_range("The number of features", len(made) + len(step.names), 1, limits.BANDS)
        self.reader.append(step)
        return step.names

    def components(self, bands: Sequence[str], count: int) -> list[str]:
        """The first principal components of `bands`, fitted once however many steps use them."""
        steps = self.reader.steps
        if tuple(bands) not in self._components:
            fitted = Pca.fit(self, bands, len(bands), prefix=self.component_prefix())
            self._components[tuple(bands)] = fitted, len(steps)
            self.add(replace(fitted, axes=fitted.axes[:1]))
        fitted, index = self._components[tuple(bands)]
        # The step computes only as many components as have been asked for.
        steps[index] = replace(fitted, axes=fitted.axes[: max(count, len(steps[index].names))])
        return fitted.names[:count]

    def component_prefix(self) -> str:
        """The prefix for the names of new components: 'PC', or 'new PC' if that is taken."""
        taken = {*self.scene.bands, *self._computed_bands}
        prefix = "PC"
        while any(re.fullmatch(rf"{prefix}\d+", name) for name in taken):
            prefix = "new " + prefix
        return prefix

    def pick(self, text: str, what: str, components_of: Sequence[str] = ()) -> list[str]:
        """Select bands from a typed list, which may name PC1, PC2... of the bands `components_of`."""
        existing = {normalised_name(name) for name in self.scene.bands}
        offered = [f"PC{n}" for n in range(1, len(components_of) + 1) if f"pc{n}" not in existing]
        return [
            self.components(components_of, int(name[2:]))[-1] if name in offered else name
            for name in pick_bands(text, self.scene.numbered, what, offered)
        ]

    def recipe(self, outputs: Sequence[str]) -> Recipe:
        """The steps and input bands that `outputs` need."""
        inputs = [
            InputBand.of(name, layer, band, len(self.scene.layers[layer].bands))
            for name, (layer, band) in self.scene.bands.items()
        ]
        steps = tuple(self.reader.steps)
        return Recipe(tuple(inputs), steps, tuple(outputs), self._gap_filling).pruned(outputs)

    def scan(
        self,
        names: Sequence[str],
        summarise: Callable[[np.ndarray], Result],
        whole: bool = False,
        limit: int = SAMPLED_PIXELS,
    ) -> list[Result]:
        """Apply `summarise` to the valid pixels (bands, pixels) of each sampled cell.

        About `limit` pixels of a large image are read, or all of them if `whole` is true.
        """

        def summary(cell: Window) -> list[Result]:
            values = self.reader.read(names, cell).reshape(len(names), -1)
            valid = ~np.isnan(values).any(axis=0)
            if not valid.any():
                return []
            counts.append(int(valid.sum()))
            return [summarise(values if valid.all() else values.compress(valid, axis=1))]

        counts: list[int] = []
        results: list[Result] = []
        for cells in self._cell_rounds(whole, limit):
            for summaries in runner.run(summary, cells, self.context.part(0, 0)):
                results += summaries
            if sum(counts) >= limit // 16:
                break
        if not results:
            listed = comma_list(names, 6)
            raise CanopyError(f"No pixel has a value in {listed}: all are nodata or masked.")
        return results

    def sample(self, name: str) -> np.ndarray:
        """Return a sorted sample of one band's valid values."""
        # One band's percentiles need far fewer pixels than a covariance or a clustering does.
        return np.sort(self.pixels([name], 1 << 18, SAMPLED_PIXELS // 4)[0])

    def pixels(
        self, names: Sequence[str], wanted: int = 0, limit: int = SAMPLED_PIXELS
    ) -> np.ndarray:
        """float32 (names, pixels) from all over the image, without nodata.

        About `wanted` pixels are returned. The default is 130,000, or fewer with many bands.
        """
        size = self.scene.grid.window.pixels
        wanted = wanted or min(1 << 17, (1 << 23) // len(names))
        # An odd step cannot divide a cell's width, which would sample only a few columns.
        step = (size if size <= SAMPLED_PIXELS else limit) // wanted | 1
        return np.hstack(self.scan(names, lambda values: values[:, ::step].copy(), limit=limit))

    def whole_image_cells(self) -> list[Window]:
        return self.scene.grid.window.split(256 if len(self.scene.bands) <= 32 else 64, 512)

    def _cell_rounds(self, whole: bool, limit: int) -> list[list[Window]]:
        """Cells to read, in rounds. Later rounds are for images that are mostly nodata."""
        image = self.scene.grid.window
        if whole or image.pixels <= SAMPLED_PIXELS:
            return [self.whole_image_cells()]
        cells, size = evenly_ordered(image.split(128, 128)), limit // 128**2
        return [sorted(cells[first : first + size]) for first in range(0, len(cells), size)]
