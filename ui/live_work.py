"""What the panel asks of the live job. All of this runs off the main thread.

Jobs are imported here, late, so that loading numba does not hold up the window.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..algorithms.context import RunContext
from ..algorithms.raster.source import Source
from ..algorithms.raster.window import Window
from ..algorithms.samples.sites import SiteLayer
from .overlay import PreviewFiles

if TYPE_CHECKING:
    from qgis.core import QgsRasterLayer
    from qgis.gui import QgsMapCanvas

    from ..algorithms.interactive.live_map import LiveMap
    from ..algorithms.samples.grow import RegionGrower

Extent = tuple[float, float, float, float]


@dataclass(frozen=True)
class Setup:
    """The inputs that the features depend on."""

    image: Source
    preset: str


class LiveWork:
    """Caches the features and the region grower until the image or the method changes."""

    def __init__(self) -> None:
        self._cached: tuple[Setup, LiveMap] | None = None
        self._grower: tuple[Source, RegionGrower] | None = None

    def grower(self, image: Source, run_context: RunContext) -> RegionGrower:
        from ..algorithms.raster.scene import Scene
        from ..algorithms.samples.grow import RegionGrower

        if self._grower is None or self._grower[0] != image:
            self._grower = image, RegionGrower(Scene(image), context=run_context)
        return self._grower[1]

    def live_map(self, setup: Setup, run_context: RunContext) -> LiveMap:
        from ..algorithms.interactive.live_map import LiveMap
        from ..algorithms.raster.scene import Scene
        from ..algorithms.training.pipelines import method_named

        if self._cached is None or self._cached[0] != setup:
            self._cached = None
            self._cached = (
                setup,
                LiveMap(Scene(setup.image), method_named(setup.preset), run_context),
            )
        return self._cached[1]


def visible_extent(canvas: QgsMapCanvas, image: QgsRasterLayer) -> Extent:
    """In the image's CRS. Only this runs on the main thread."""
    settings = canvas.mapSettings()
    box = settings.mapToLayerCoordinates(image, settings.visibleExtent())
    return box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()


def view_of(live: LiveMap, extent: Extent) -> Window:
    return live.scene.grid.covering(*np.meshgrid(extent[::2], extent[1::2]))


def preview_files(
    live: LiveMap, sites: SiteLayer, extent: Extent, run_context: RunContext
) -> PreviewFiles | None:
    preview = live.preview(sites, view_of(live, extent), run_context)
    return PreviewFiles(preview) if preview else None


def suggested_place(live: LiveMap, sites: SiteLayer, run_context: RunContext) -> Extent | None:
    """The 5 × 5 pixels around the place, in the image's CRS."""
    place = live.suggest(sites, run_context)
    if place is None:
        return None
    rows, columns = np.meshgrid(*(np.array([-2, 3]) + centre for centre in place))
    x, y = live.scene.grid.to_world(rows, columns)
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())
