"""Keeps the model, the preview and the review in step with the layers and the map canvas."""

from __future__ import annotations

import time
from functools import partial
from typing import Any

from qgis.core import QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError
from ..algorithms.samples.sites import SiteLayer
from ..processing_provider import layers
from . import live_work, training_layer
from .background import Calls, Lane
from .class_style import ClassEntry
from .classes import Classes
from .live_work import Extent, LiveWork, Setup
from .widgets import Connections

_EDITS = (*training_layer.EDITS, "rendererChanged", "styleChanged")
_PANNING_MS = 100
_RENDERING_SECONDS = 0.12


class Session(QObject):
    """Retrains when the inputs change. `problem` explains why there is no model.

    A signal that carries None withdraws its earlier result.
    """

    changed = pyqtSignal()
    sites_changed = pyqtSignal()
    previewed = pyqtSignal(object)
    counted = pyqtSignal(object)
    reviewed = pyqtSignal(object)
    suggested = pyqtSignal(object)

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.image: QgsRasterLayer | None = None
        self.classes: Classes | None = None
        self.sites: SiteLayer | None = None
        self.problem = ""
        self._preset = ""
        self._active = self._previewing = self._suggesting = False
        self.work = LiveWork()
        self._sites_hash = 0
        self._watched = Connections()
        # Reading has a lane of its own, so the class list never waits for a model.
        self._reading, self.training = Lane(), Lane()
        self._read_timer, self._view_timer = QTimer(self), QTimer(self)
        for timer, action in ((self._read_timer, self._read), (self._view_timer, self._update)):
            timer.setSingleShot(True)
            timer.timeout.connect(action)
        for lane in (self._reading, self.training):
            lane.failed.connect(self._fail)
        canvas.extentsChanged.connect(self._view_moved)
        canvas.destinationCrsChanged.connect(self._view_moved)

    @property
    def busy(self) -> bool:
        waiting = self._read_timer.isActive() or self._view_timer.isActive()
        return waiting or self._reading.busy or self.training.busy

    @property
    def trainable(self) -> bool:
        return bool(self.image and self.classes and len(self.classes.drawn) > 1)

    def use(
        self, image: QgsRasterLayer | None, layer: QgsVectorLayer | None, field: str, preset: str
    ) -> None:
        chosen = (layer, field) if layer is not None and field else None
        same_sites = chosen == (self.classes and (self.classes.layer, self.classes.field))
        if same_sites and image is self.image and preset == self._preset:
            return
        self._watched.clear()
        if image is not self.image:
            self.work = LiveWork()  # lets go of the old image's file and features
        if not same_sites:
            self.classes = Classes(*chosen) if chosen else None
        self.image, self._preset, self.problem = image, preset, ""
        if image is not None:
            self._watched.add(image, "dataChanged", self._image_reloaded)
            self._watched.add(image, "crsChanged", self._edited)
            self._watched.add(
                image, "repaintRequested", self._view_moved
            )  # after a new nodata value
        for name in _EDITS if chosen else ():
            self._watched.add(layer, name, self._edited)
        self._clear_results()
        self.counted.emit({})
        self.sites_changed.emit()
        self._edited()
        self.changed.emit()

    def set_active(self, active: bool) -> None:
        """Starts or stops the work. A closed panel uses no time or memory."""
        if active != self._active:
            self._active, self.work = active, LiveWork()
            self._clear_results()
            self._edited()

    def set_previewing(self, previewing: bool) -> None:
        self._previewing = previewing
        if previewing:
            self._view_moved()
        else:
            self.previewed.emit(None)

    def suggest(self) -> None:
        self._suggesting = True
        self._update()

    def close(self) -> None:
        self._canvas.extentsChanged.disconnect(self._view_moved)
        self._canvas.destinationCrsChanged.disconnect(self._view_moved)
        self.set_active(False)
        self.use(None, None, "", "")
        self._reading.close()
        self.training.close()

    def _image_reloaded(self) -> None:
        self.work = LiveWork()
        self._edited()

    def _edited(self, *_: object) -> None:
        self.sites = None
        self._read_timer.stop()
        if self._active:
            self._read_timer.start(0)  # once, however many features the edit touched
        if self._reading.busy or self.training.busy:
            self._reading.cancel()
            self.training.cancel()

    def _view_moved(self, *_: object) -> None:
        if self._active and self._previewing:
            self._view_timer.start(_PANNING_MS)

    def _read(self) -> None:
        if self.classes is None:
            self._update()
            return
        layer, field = self.classes.layer, self.classes.field
        read = training_layer.snapshot(layer, field, (self.image or layer).crs())

        def work(_: RunContext) -> Calls:
            sites = read()
            # Saving gives new ids, but changes no site.
            sites_hash = sum(hash((site.wkb, str(site.label))) for site in sites.sites)
            yield partial(self._set_sites, sites, training_layer.drawn_classes(sites), sites_hash)

        self._reading.replace(work)

    def _set_sites(self, sites: SiteLayer, drawn: list[ClassEntry], sites_hash: int) -> None:
        if self.classes:
            self.sites, self.classes.drawn, self.problem = sites, drawn, ""
            if sites_hash != self._sites_hash:
                self._sites_hash = sites_hash
                self.sites_changed.emit()
            if not self.trainable:
                self._clear_results()
            self._update()
            self.changed.emit()

    def _update(self) -> None:
        self._view_timer.stop()
        if not self._active or self.image is None or (self.classes and self.sites is None):
            return
        try:
            setup = Setup(layers.raster_source(self.image), self._preset)
        except CanopyError as error:
            self._fail(str(error))
            return
        extent = live_work.visible_extent(self._canvas, self.image)
        sites = self.sites if self.classes and self.classes.drawn else None
        refresh = self._refresh if self.trainable else self._prepare
        self.training.replace(partial(refresh, self.work, setup, sites, extent))

    def _prepare(
        self, work: LiveWork, setup: Setup, sites: Any, extent: Extent, run_context: RunContext
    ) -> Calls:
        live = work.live_map(setup, run_context)
        yield partial(self.counted.emit, live.pixel_counts(sites, run_context) if sites else {})
        live.prepare(live_work.view_of(live, extent), run_context)

    def _refresh(
        self, work: LiveWork, setup: Setup, sites: Any, extent: Extent, run_context: RunContext
    ) -> Calls:
        """Updates the results, the most urgent first. Results of earlier runs are reused."""
        live = work.live_map(setup, run_context)
        if self._suggesting:
            yield partial(
                self._emit_suggestion, live_work.suggested_place(live, sites, run_context)
            )
        if self._previewing:
            yield partial(self._show, live_work.preview_files(live, sites, extent, run_context))
        yield partial(self.counted.emit, live.pixel_counts(sites, run_context))
        # Cross-validation takes every core, so let QGIS draw the preview first.
        resume = time.monotonic() + _RENDERING_SECONDS
        while time.monotonic() < resume:
            run_context.check()
            time.sleep(0.01)
        yield partial(self._set_review, live.review(sites, run_context))

    def _emit_suggestion(self, place: Extent | None) -> None:
        self._suggesting = False
        self.suggested.emit(place)

    def _show(self, files: object) -> None:
        self.previewed.emit(files if self._previewing else None)

    def _set_review(self, review: object) -> None:
        self.problem = ""
        self.reviewed.emit(review)
        self.changed.emit()

    def _fail(self, text: str) -> None:
        self.problem = text
        self._clear_results()
        self.changed.emit()

    def _clear_results(self) -> None:
        self._suggesting = False
        self.previewed.emit(None)
        self.reviewed.emit(None)
