"""The trees in the panel's view. They equal those that 'Tree crowns' finds from the same examples."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..context import RunContext
from ..crowns.counting import trees_in
from ..crowns.examples import read_examples
from ..crowns.finder import TreeFinder
from ..crowns.learned import LearnedFinder
from ..crowns.methods import CrownSettings, height_model, new_search
from ..crowns.training import Channels, CrownTrainer
from ..errors import CanopyError
from ..raster import runner
from ..raster.scene import Scene
from ..samples.region import Region
from ..samples.sites import SiteLayer

# About 8,000 crowns of the typical size, side by side.
_MAX_CELLS = 2_100_000
_TILE = 512


class LiveTrees:
    """Keeps the features while the crowns' size stays the same, and the model while the examples do."""

    def __init__(self, scene: Scene, context: RunContext) -> None:
        self._channels, self._heights = Channels(scene, context), height_model(scene, True, context)
        self._trainer: CrownTrainer | None = None
        self._finder: tuple[list[tuple[bytes, object]], TreeFinder] | None = None

    def crowns(
        self,
        sites: SiteLayer | None,
        region: Region,
        extent: tuple[float, ...],
        context: RunContext,
    ) -> list[bytes]:
        """The WKB of the crowns whose tops lie in the extent (x min, y min, x max, y max).

        Without sites, they are the peaks of the height model.
        """
        finder = self._finder_for(sites, context)
        crop = region.on(finder.grid, context)
        view = finder.grid.covering(*np.meshgrid(extent[::2], extent[1::2])).clipped(crop.window)
        if view.pixels > _MAX_CELLS:
            raise CanopyError("The view is too wide for a preview. Zoom in, or count all trees.")
        tiles = view.split(_TILE, _TILE) if view.pixels else []
        found = runner.run(partial(trees_in, finder, crop=crop), tiles, context)
        return [polygon for trees in found for polygon in trees.polygons]

    def _finder_for(self, sites: SiteLayer | None, context: RunContext) -> TreeFinder:
        marks = [(site.wkb, site.label) for site in sites.sites] if sites else []
        if self._finder and self._finder[0] == marks:
            return self._finder[1]
        if sites is None:
            self._finder = marks, new_search(self._channels.scene, CrownSettings(), context).finder
        else:
            examples = read_examples(sites, None, self._channels.scene.grid, context)
            diameter = self._channels.diameter(examples, None, context)
            if self._trainer is None or self._trainer.diameter != diameter:
                self._trainer = CrownTrainer(self._channels, diameter, None, context)
            examples = self._channels.with_sizes(examples, diameter, context)
            model = self._trainer.train(examples, 0, context).model
            finder = LearnedFinder(self._trainer.features, model, self._heights, examples)
            self._finder = marks, finder
        return self._finder[1]
