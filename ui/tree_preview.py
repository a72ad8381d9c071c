"""Finds the trees in the view in the background, and draws their outlines on the map canvas."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Callable

from qgis.core import QgsGeometry, QgsPointXY, QgsRasterLayer, QgsVectorLayer, QgsWkbTypes
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtGui import QColor

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError
from ..algorithms.options import CROWN_COLOUR
from ..algorithms.samples.region import Region
from ..algorithms.samples.sites import SiteLayer
from ..processing_provider.layers import geometry_from_wkb
from . import live_work, training_layer
from .background import Calls, Lane
from .likely import FIELD
from .more_layers import OptionalLayers, SceneSources
from .widgets import Connections, outline_band, single_shot_timer

if TYPE_CHECKING:
    from ..algorithms.interactive.live_trees import LiveTrees


class TreePreview(QObject):
    """`crowns` are in the image's CRS, or None if there is no result, which `problem` may explain."""

    changed = pyqtSignal()
    edited = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas, self._watched, self.lane = canvas, Connections(), Lane()
        self._image: QgsRasterLayer | None = None
        self._examples: QgsVectorLayer | None = None
        self._more = OptionalLayers()
        self._cache: list[tuple[SceneSources, LiveTrees]] = []
        self.crowns: list[QgsGeometry] | None = None
        self.problem = ""
        self.outlines = outline_band(canvas, QColor(*CROWN_COLOUR))
        self._timer = single_shot_timer(self, self._update)
        self.lane.failed.connect(partial(self._show, None))
        self.lane.busy_changed.connect(self.changed)

    @property
    def busy(self) -> bool:
        return self._timer.isActive() or self.lane.busy

    def use(
        self, image: QgsRasterLayer | None, examples: QgsVectorLayer | None, more: OptionalLayers
    ) -> None:
        """Without an image, it stops its work and closes the files."""
        if image is self._image and examples is self._examples and more == self._more:
            return
        self._watched.clear()
        self._timer.stop()
        self.lane.cancel()
        self._image, self._examples, self._more, self._cache = image, examples, more, []
        self._show(None)
        if image is not None:
            for layer in (examples, more.area):
                for name in training_layer.EDITS:
                    self._watched.add(layer, name, self._edited)
            for raster in (image, *more.rasters):
                self._watched.add(raster, "dataChanged", self._reloaded)
            self._watched.add(self._canvas, "extentsChanged", self._moved)
            self.outlines.show()
            self._timer.start(0)

    def crown_at(self, point: QgsPointXY) -> QgsGeometry | None:
        return next((QgsGeometry(own) for own in self.crowns or () if own.contains(point)), None)

    def remove(self) -> None:
        self.use(None, None, OptionalLayers())
        self.lane.close()
        self._canvas.scene().removeItem(self.outlines)

    def _reloaded(self) -> None:
        self._cache = []
        self._edited()

    def _edited(self, *_: object) -> None:
        self.outlines.show()
        self._timer.start(0)  # once, however many features the edit touched
        self.edited.emit()

    def _moved(self) -> None:
        self._timer.start(live_work.PANNING_MS)

    def _update(self) -> None:
        examples: Any = self._examples
        has_examples = examples is not None and examples.featureCount() != 0
        if self._image is None or not (has_examples or self._more.height is not None):
            self.lane.cancel()
            self._show(None)
            return
        try:
            source = self._more.sources(self._image)
        except CanopyError as error:
            self._show(None, str(error))
            return
        crs = self._image.crs()
        field = FIELD if has_examples and examples.fields().lookupField(FIELD) >= 0 else ""
        read = training_layer.snapshot(examples, field, crs) if has_examples else lambda: None
        read_area = training_layer.area_snapshot(self._more.area, crs)
        extent = live_work.visible_extent(self._canvas, self._image)
        self.lane.replace(partial(self._find, self._cache, source, read, read_area, extent))

    def _find(
        self,
        cache: list[tuple[SceneSources, LiveTrees]],
        source: SceneSources,
        read: Callable[[], SiteLayer | None],
        read_area: Callable[[], list[bytes] | None],
        extent: Any,
        context: RunContext,
    ) -> Calls:
        from ..algorithms.interactive.live_trees import LiveTrees
        from ..algorithms.raster.scene import Scene

        if not cache or cache[0][0] != source:
            cache[:] = [(source, LiveTrees(Scene(*source), context))]
        crowns = cache[0][1].crowns(read(), Region(area=read_area()), extent, context)
        yield partial(self._show, [*map(geometry_from_wkb, crowns)])

    def _show(self, crowns: list[QgsGeometry] | None, problem: str = "") -> None:
        self.crowns, self.problem = crowns, problem
        visible = self.outlines.isVisible()
        self.outlines.reset(QgsWkbTypes.GeometryType.PolygonGeometry)
        if crowns:
            self.outlines.setToGeometry(QgsGeometry.collectGeometry(crowns), self._image.crs())
        self.outlines.setVisible(visible)
        self.changed.emit()
