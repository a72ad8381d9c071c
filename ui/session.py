"""Keeps the model, the preview and the review in step with the layers and the map canvas."""

from __future__ import annotations

import time
from functools import partial
from typing import Any, cast

from qgis.core import QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError
from ..algorithms.samples.labels import Key, label_key
from ..algorithms.samples.sites import SiteLayer
from . import corrections, live_work, training_layer
from .background import Calls, Lane
from .class_style import ClassEntry
from .classes import Classes, Undo
from .live_work import DETECT, Extent, LiveWork, Request
from .more_layers import OptionalLayers
from .widgets import Connections, single_shot_timer

_EDITS = (*training_layer.EDITS, "rendererChanged", "styleChanged")
_RENDERING_SECONDS = 0.12


class Session(QObject):
    """Retrains when the inputs change. `problem` explains why there is no model.

    A signal that carries None withdraws its earlier result. `outdated` says that the figures belong
    to earlier sites or settings, and `inputs_changed` is emitted when that happens.
    """

    changed = pyqtSignal()
    sites_changed = pyqtSignal()
    inputs_changed = pyqtSignal()
    previewed = pyqtSignal(object)
    counted = pyqtSignal(object)
    reviewed = pyqtSignal(object)
    recalled = pyqtSignal(float)
    suggested = pyqtSignal(object)

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.image: QgsRasterLayer | None = None
        self.classes: Classes | None = None
        self.sites: SiteLayer | None = None
        self.more = OptionalLayers()
        self.corrections: QgsVectorLayer | None = None
        self._area: list[bytes] | None = None
        self._strokes: SiteLayer | None = None
        self.problem, self.outdated = "", False
        self._preset, self.target, self.threshold = "", "", 0.5
        self._active = self._previewing = self._suggesting = False
        self.work = LiveWork()
        self._hashes = [0, 0]
        self._watched = Connections()
        # Reading has a lane of its own, so the class list never waits for a model.
        self._reading, self.training = Lane(), Lane()
        self._read_timer = single_shot_timer(self, self._read)
        self._view_timer = single_shot_timer(self, self._update)
        for lane in (self._reading, self.training):
            lane.failed.connect(self._fail)
        canvas.extentsChanged.connect(self._view_moved)
        canvas.destinationCrsChanged.connect(self._view_moved)

    @property
    def busy(self) -> bool:
        waiting = self._read_timer.isActive() or self._view_timer.isActive()
        return waiting or self._reading.busy or self.training.busy

    @property
    def detecting(self) -> bool:
        return self._preset == DETECT

    @property
    def trainable(self) -> bool:
        drawn = [entry.key for entry in self.classes.drawn] if self.image and self.classes else []
        return label_key(self.target) in drawn if self.detecting else len(drawn) > 1

    def use(
        self, image: QgsRasterLayer | None, layer: QgsVectorLayer | None, field: str, preset: str
    ) -> None:
        chosen = (layer, field) if layer is not None and field else None
        same_sites = chosen == (self.classes and (self.classes.layer, self.classes.field))
        if same_sites and image is self.image and preset == self._preset:
            return
        if image is not self.image:
            self.work = LiveWork()  # frees the old image's file and features
        if not same_sites:
            self.classes = Classes(*chosen, self._move_corrections) if chosen else None
        self.image, self._preset = image, preset
        self._clear_results()
        self.counted.emit({})
        self.sites_changed.emit()
        self._start_again()

    def use_more(self, more: OptionalLayers) -> None:
        if more != self.more:
            if more.rasters != self.more.rasters:
                self.work = LiveWork()
            self.more = more
            self._start_again()

    def use_corrections(self, layer: QgsVectorLayer | None) -> None:
        if layer is not self.corrections:
            self.corrections = layer
            self._watch()
            self._edited()

    def use_target(self, target: str, threshold: float) -> None:
        is_other = target != self.target
        self.target, self.threshold = target, threshold
        if self.detecting:
            if is_other:
                self._clear_results()
            self._outdate()
            self.sites_changed.emit()
            self._view_timer.start(0)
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
        self.more, self.corrections = OptionalLayers(), None
        self.use(None, None, "", "")
        self._watched.clear()
        self._reading.close()
        self.training.close()

    def _start_again(self) -> None:
        self.problem = ""
        self._watch()
        self._outdate()
        self._edited()
        self.changed.emit()

    def _outdate(self) -> None:
        self.outdated = self.trainable
        self.inputs_changed.emit()

    def _watch(self) -> None:
        self._watched.clear()
        for raster in (self.image, *self.more.rasters) if self.image is not None else ():
            self._watched.add(raster, "dataChanged", self._raster_reloaded)
            self._watched.add(raster, "crsChanged", self._edited)
            self._watched.add(raster, "repaintRequested", self._view_moved)  # new nodata values
        sites = self.classes.layer if self.classes else None
        for layer in (sites, self.more.area, self.corrections):
            for name in _EDITS:
                self._watched.add(layer, name, self._edited)

    def _move_corrections(self, key: Key, label: object) -> Undo:
        layer_id = "" if self.corrections is None else self.corrections.id()
        return corrections.move_class(layer_id, key, label)

    def _raster_reloaded(self) -> None:
        self.work = LiveWork()
        self._outdate()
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
            self._view_timer.start(live_work.PANNING_MS)

    def _read(self) -> None:
        if self.classes is None:
            self._update()
            return
        layer, field = self.classes.layer, self.classes.field
        crs = (self.image or layer).crs()
        read = training_layer.snapshot(layer, field, crs)
        read_area = training_layer.area_snapshot(self.more.area, crs)
        read_strokes = corrections.snapshot(self.corrections, crs)

        def work(_: RunContext) -> Calls:
            sites, area, strokes = read(), read_area(), read_strokes()
            # Saving gives new ids, but changes no site.
            hashes = [
                sum(hash((site.wkb, str(site.label))) for site in own.sites) if own else 0
                for own in (sites, strokes)
            ]
            drawn = training_layer.drawn_classes(sites)
            yield partial(self._set_sites, sites, drawn, area, strokes, hashes)

        self._reading.replace(work)

    def _set_sites(
        self,
        sites: SiteLayer,
        drawn: list[ClassEntry],
        area: list[bytes] | None,
        strokes: SiteLayer | None,
        hashes: list[int],
    ) -> None:
        if self.classes:
            self.sites, self.classes.drawn, self.problem = sites, drawn, ""
            if hashes[0] != self._hashes[0] or area != self._area:
                self._outdate()
            if hashes != self._hashes or self.outdated:
                self.sites_changed.emit()
            self._area, self._strokes, self._hashes = area, strokes, hashes
            if not self.trainable:
                self._clear_results()
            self._update()
            self.changed.emit()

    def _update(self) -> None:
        self._view_timer.stop()
        if not self._active or self.image is None or (self.classes and self.sites is None):
            return
        try:
            sources = self.more.sources(self.image)
        except CanopyError as error:
            self._fail(str(error))
            return
        extent = live_work.visible_extent(self._canvas, self.image)
        sites = self.sites if self.classes and self.classes.drawn else None
        drawn, detection = (sites, self._area, self._strokes), (self.target, self.threshold)
        request = Request(sources, self._preset, extent, *drawn, *detection)
        refresh = self._refresh if self.trainable else self._prepare
        self.training.replace(partial(refresh, self.work, request))

    def _prepare(self, work: LiveWork, request: Request, run_context: RunContext) -> Calls:
        live, sites = work.live_map(request, run_context), request.sites
        yield partial(self.counted.emit, live.pixel_counts(sites, run_context) if sites else {})
        live.prepare(live_work.view_of(live, request.extent), run_context)

    def _refresh(self, work: LiveWork, request: Request, run_context: RunContext) -> Calls:
        """Updates the results, the most urgent first. Results of earlier runs are reused."""
        live, sites = work.live_map(request, run_context), cast(SiteLayer, request.sites)
        if self._suggesting:
            yield partial(
                self._emit_suggestion, live_work.suggested_place(live, sites, run_context)
            )
        if self._previewing:
            yield partial(self._show, live_work.preview_files(live, sites, request, run_context))
        yield partial(self.counted.emit, live.pixel_counts(sites, run_context))
        # Cross-validation takes every core, so let QGIS draw the preview first.
        resume = time.monotonic() + _RENDERING_SECONDS
        while time.monotonic() < resume:
            run_context.check()
            time.sleep(0.01)
        if request.method == DETECT:
            yield partial(self._set_figures, self.recalled, live.recall(sites, run_context))
        else:
            yield partial(self._set_figures, self.reviewed, live.review(sites, run_context))

    def _emit_suggestion(self, place: Extent | None) -> None:
        self._suggesting = False
        self.suggested.emit(place)

    def _show(self, files: object) -> None:
        self.previewed.emit(files if self._previewing else None)

    def _set_figures(self, signal: Any, figures: object) -> None:
        self.problem, self.outdated = "", False
        signal.emit(figures)
        self.changed.emit()

    def _fail(self, text: str) -> None:
        self.problem = text
        self._clear_results()
        self.changed.emit()

    def _clear_results(self) -> None:
        self._suggesting = self.outdated = False
        self.previewed.emit(None)
        self.reviewed.emit(None)
