"""Computes the panel's previews and suggestions, on a background thread.

Jobs are imported here, late, so that loading numba does not hold up the window.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..algorithms.context import RunContext
from ..algorithms.raster.source import Source
from ..algorithms.raster.window import Window
from ..algorithms.samples.sites import SiteLayer
from .more_layers import SceneSources
from .overlay import PreviewFiles

if TYPE_CHECKING:
    from qgis.core import QgsRasterLayer
    from qgis.gui import QgsMapCanvas

    from ..algorithms.interactive.live_map import LiveMap
    from ..algorithms.interactive.wand import Wand

DETECT = "detect one species"
# A preview starts when the view has been still for this long.
PANNING_MS = 100
Extent = tuple[float, float, float, float]


class Request(NamedTuple):
    """All that a preview depends on. Only the method `DETECT` has a target and a threshold."""

    sources: SceneSources
    method: str
    extent: Extent
    sites: SiteLayer | None
    area: list[bytes] | None
    corrections: SiteLayer | None
    target: str
    threshold: float


class LiveWork:
    """Caches the features and the wand until the layers or the method change."""

    def __init__(self) -> None:
        self._cached: tuple[tuple[SceneSources, str], LiveMap] | None = None
        self._wand: tuple[Source, Wand] | None = None

    def wand(self, image: Source, run_context: RunContext) -> Wand:
        from ..algorithms.interactive.wand import Wand
        from ..algorithms.raster.scene import Scene

        if self._wand is None or self._wand[0] != image:
            self._wand = image, Wand(Scene(image), run_context)
        return self._wand[1]

    def live_map(self, request: Request, run_context: RunContext) -> LiveMap:
        from ..algorithms.interactive.live_map import LiveMap
        from ..algorithms.jobs.detect import DetectionSettings
        from ..algorithms.raster.scene import Scene
        from ..algorithms.training.pipelines import method_named

        key, detects = (request.sources, request.method), request.method == DETECT
        threshold = request.threshold if detects else None
        if self._cached is None or self._cached[0] != key:
            self._cached = None
            method = DetectionSettings() if detects else method_named(request.method)
            self._cached = key, LiveMap(Scene(*request.sources), method, run_context, 0, threshold)
        live = self._cached[1]
        live.exact.target, live.threshold = request.target if detects else "", threshold
        live.use_area(request.area, run_context)
        return live


def visible_extent(canvas: QgsMapCanvas, image: QgsRasterLayer) -> Extent:
    """In the image's CRS. Only this runs on the main thread."""
    settings = canvas.mapSettings()
    box = settings.mapToLayerCoordinates(image, settings.visibleExtent())
    return box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()


def view_of(live: LiveMap, extent: Extent) -> Window:
    return live.scene.grid.covering(*np.meshgrid(extent[::2], extent[1::2]))


def preview_files(
    live: LiveMap, sites: SiteLayer, request: Request, run_context: RunContext
) -> PreviewFiles | None:
    from ..algorithms.refining.corrections import Corrections

    preview = live.preview(sites, view_of(live, request.extent), run_context)
    if preview and request.corrections:
        # In a context of its own, or the Check tab would list those that are out of view.
        painted = Corrections(request.corrections, preview.legend, preview.grid, RunContext())
        classes = painted.apply(preview.classes, preview.grid.window)
        preview = replace(preview, legend=painted.legend, classes=classes)
    return PreviewFiles(preview) if preview else None


def suggested_place(live: LiveMap, sites: SiteLayer, run_context: RunContext) -> Extent | None:
    """The 5 × 5 pixels around the place, in the image's CRS."""
    place = live.suggest(sites, run_context)
    if place is None:
        return None
    rows, columns = np.meshgrid(*(np.array([-2, 3]) + centre for centre in place))
    x, y = live.scene.grid.to_world(rows, columns)
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())
