"""The dock panel: connects its parts to the session and the project."""

from __future__ import annotations

import html
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from qgis.core import Qgis, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgisInterface

from ..algorithms.errors import CanopyError
from ..processing_provider.styling import RESULTS
from . import advice, corrections, state, training_layer
from .class_list import NUMBER_KEYS
from .likely import likely_field
from .live_work import Extent
from .overlay import PreviewFiles
from .panel_layout import MODES, PanelLayout
from .panel_settings import current_state, show_state
from .sample import load_sample
from .session import Session
from .state import PanelState
from .widgets import shortcut, single_shot_timer

if TYPE_CHECKING:
    from ..algorithms.interactive.review import Review


class Panel(PanelLayout):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("CanopyMap", iface.mainWindow())
        self.setObjectName("CanopyMapPanel")
        self._iface = iface
        self._project = QgsProject.instance()
        self.review: Review | None = None
        self._temporary_hint = ""
        self._guess_timer = single_shot_timer(self, self._guess)
        self._project_links: list[tuple[Any, Callable[..., None]]] = [
            (self._project.layersAdded, self._layers_added),
            (RESULTS.raster_loaded, lambda layer: self.preview.give_way_to(layer)),
            (self._project.layersWillBeRemoved, self._layers_leaving),
            (self._project.layersRemoved, lambda _: self.more.list_rasters()),
            (self._project.cleared, self._restore),
            (self._project.readProject, self._restore),
            (self._project.writeProject, self._store),
        ]
        # Before the layer boxes exist, so that the panel learns of a removed layer before they do.
        for signal, slot in self._project_links:
            signal.connect(slot)
        self._lay_out(iface, Session(iface.mapCanvas()))
        self._connect_signals()
        keys: dict[str, Callable[[], object]] = {"V": self.preview.switch.toggle}
        keys |= {key: partial(self.class_list.choose, n) for n, key in enumerate(NUMBER_KEYS)}
        self._shortcuts = [
            shortcut(key, action, widget)
            for key, action in keys.items()
            for widget in (self, iface.mapCanvas())
        ]
        self._restore()

    @property
    def busy(self) -> bool:
        working = self.drawing.growing.busy or self.preview.overlay.busy or self.finish.run
        working = working or self.labelling.run
        return bool(working or self.session.busy or self.trees.busy or self._guess_timer.isActive())

    def remove(self) -> None:
        self._store()
        for signal, slot in self._project_links:
            signal.disconnect(slot)
        self._guess_timer.stop()
        self.finish.abandon()
        self.drawing.remove()
        self.trees.remove()
        self.labelling.remove()
        self.session.close()
        self.inputs.blockSignals(True)
        self.more.blockSignals(True)
        self.blockSignals(True)
        self.preview.overlay.remove()
        self.marker.remove()
        for key in self._shortcuts:
            key.deleteLater()
        self._iface.removeDockWidget(self)
        self.deleteLater()

    def start_on(self, image: QgsRasterLayer, sites: QgsVectorLayer) -> None:
        """Switches to this image and its sites, and drops the layers that went with another image."""
        if image is not self.inputs.image:
            field, mode = likely_field(sites), current_state(self).mode
            show_state(self, PanelState(image.id(), sites.id(), field, mode=mode))
            self._use_inputs()

    def _connect_signals(self) -> None:
        session = self.session
        self.openedStateChanged.connect(self._opened)
        self.modes.currentChanged.connect(lambda: self._opened(self.isVisible()))
        self.inputs.changed.connect(self._use_inputs)
        self.finish.preset.currentIndexChanged.connect(self._use_inputs)
        self.more.changed.connect(self._use_inputs)
        target = self.finish.target
        target.changed.connect(lambda: session.use_target(target.target, target.threshold))
        self.drawing.tool_changed.connect(self._show_hint)
        session.inputs_changed.connect(self.finish.outdate)
        session.recalled.connect(self.accuracy.show_recall)
        self.inputs.bands.refused.connect(self._warn)
        self.inputs.new_button.clicked.connect(self._make_layer)
        self.sample_button.clicked.connect(lambda: load_sample(self._iface))
        self.class_list.adding.connect(self._ensure_layer)
        self.class_list.edited.connect(self._classes_edited)
        self.checks.edited.connect(self._classes_edited)
        self.class_list.added.connect(self.drawing.start)
        self.draw_here.clicked.connect(session.suggest)
        self.preview.switch.toggled.connect(session.set_previewing)
        self.finish.mapped.connect(self._mapped)
        for part in (self.class_list, self.checks, self.drawing, self.finish, self.trees):
            part.refused.connect(self._warn)
        self.labelling.refused.connect(self._warn)
        self.labelling.started.connect(lambda sample: self.inputs.forget([sample]))
        session.changed.connect(self._refresh)
        session.sites_changed.connect(self._sites_changed)
        session.previewed.connect(self._show_preview)
        session.counted.connect(self.class_list.show_pixels)
        session.reviewed.connect(self._show_review)
        session.suggested.connect(self._show_place)
        session.training.logged.connect(self.hint.say)
        session.training.busy_changed.connect(self._show_work)

    def _opened(self, opened: bool) -> None:
        mapping, counting, labelling = (self.modes.currentIndex() == n for n in range(len(MODES)))
        self._class_mode.setVisible(mapping)
        self.inputs.show_training(mapping)
        self.more.setVisible(not labelling)
        self.more.show_for_trees(counting)
        self.labelling.setVisible(labelling)
        self.labelling.set_active(opened and labelling)
        self.trees.setVisible(counting)
        self.trees.set_active(opened and counting)
        self.session.set_active(opened and mapping)
        for key in self._shortcuts:
            key.setEnabled(opened and mapping)
        if opened:
            self.inputs.guess()
        if not (opened and mapping):
            self.drawing.stop()
            self.marker.clear()

    def _layers_added(self, *_: object) -> None:
        self._guess_timer.start(0)  # once they are in the layer tree too

    def _guess(self) -> None:
        self.more.list_rasters()
        if self.session.corrections is None:
            self.session.use_corrections(corrections.likely_layer())
        if self.isVisible():
            self.inputs.guess()
            self.labelling.guess()

    def _layers_leaving(self, layer_ids: list[str]) -> None:
        self._save_own_layers(layer_ids)
        painted = self.session.corrections
        if painted is not None and painted.id() in layer_ids:
            self.session.use_corrections(None)
        self.more.forget(layer_ids)
        self.inputs.forget(layer_ids)
        self.trees.forget(layer_ids)
        self.labelling.forget(layer_ids)

    def _use_inputs(self, *_: object) -> None:
        inputs = self.inputs
        if inputs.layer is not None and inputs.layer is self.session.corrections:
            self._warn("Corrections cannot be training sites. They would count towards accuracy.")
            inputs.layer_box.setLayer(None)
        self.session.use(inputs.image, inputs.layer, inputs.field, self.finish.preset.currentText())
        self.more.use_image(inputs.image)
        self.session.use_more(self.more.chosen)
        self.trees.use(inputs.image, self.more.chosen)
        self.labelling.use_image(inputs.image)
        self._refresh()

    def _restore(self, *_: object) -> None:
        self.finish.abandon()
        try:
            stored = PanelState.read(self._project)
        except CanopyError as error:
            self._warn(str(error))
            stored = PanelState()
        show_state(self, stored)
        self._layers_added()
        self._use_inputs()

    def _store(self, *_: object) -> None:
        self._save_own_layers(self._project.mapLayers())
        current = current_state(self)
        if current != PanelState() and not state.is_newer(self._project):
            current.write(self._project)

    def _save_own_layers(self, layer_ids: Iterable[str]) -> None:
        for layer in map(self._project.mapLayer, layer_ids):
            if isinstance(layer, QgsVectorLayer) and training_layer.made_here(layer):
                self.drawing.save(layer)

    def _ensure_layer(self) -> None:
        if self.inputs.layer is None:
            self._make_layer()

    def _make_layer(self) -> None:
        if self.inputs.image is None:
            return
        try:
            layer = training_layer.create_layer(self.inputs.image)
        except CanopyError as error:
            self._warn(str(error))
            return
        self.inputs.layer_box.setLayer(layer)
        where = "beside the project" if self._project.homePath() else "in your QGIS profile"
        self._show_message(
            f"Your sites go into {Path(layer.source()).name}, {where}.", Qgis.MessageLevel.Info
        )
        self.class_list.name_box.setFocus()

    def _classes_edited(self) -> None:
        self._iface.setActiveLayer(self.inputs.layer)  # the layer that Undo acts on
        self._refresh()

    def _sites_changed(self) -> None:
        self._temporary_hint = ""
        self.marker.clear()
        if self.session.sites and self.session.trainable:
            self.preview.wake()

    def _show_preview(self, files: PreviewFiles | None) -> None:
        self.preview.overlay.use(self.inputs.image, self.inputs.layer)
        self.preview.scored = self.session.detecting
        self.preview.show_preview(files)

    def _show_review(self, review: Review | None) -> None:
        self.review = review
        for part in (self.class_list, self.checks, self.plots):
            part.show_review(review)
        self.accuracy.show_review(review)
        suspects = len(review.suspects) if review else 0
        self.tabs.setTabText(1, f"Check ({suspects})" if suspects else "Check")

    def _show_place(self, place: Extent | None) -> None:
        self._temporary_hint = "There is no other place to suggest."
        if place:
            self.preview.wake()
            self.marker.show_place(place)
            self.tabs.setCurrentIndex(0)
            self._iface.mapCanvas().setFocus()
            self._temporary_hint = "Draw what is in the yellow frame. If unsure, press again."
        self._refresh()

    def _mapped(self, layer: Any) -> None:
        self.preview.give_way_to(layer)
        self._temporary_hint = f"'{layer.name()}' is in the project. The report has its accuracy."
        if self.finish.corrected:
            self._temporary_hint = (
                f"'{layer.name()}' has your corrections. The report describes the map without them."
            )
        self.marker.clear()
        self._refresh()

    def _show_work(self) -> None:
        self._working.setMaximum(0 if self.session.training.busy else 1)
        if not self.session.training.busy:
            self._show_hint()

    def _refresh(self) -> None:
        has_image = self.session.image is not None
        self.class_list.show_classes(self.session.classes)
        self.finish.target.show_classes(self.class_list.entries)
        painted = self.session.corrections
        if painted is not None:
            corrections.follow_style(painted, self.class_list.entries)
        self.accuracy.show_outdated(self.session.outdated)
        self.class_list.show_outdated(self.session.outdated)
        self.plots.setEnabled(not self.session.outdated)
        for index in (1, 2):  # they compare classes
            self.tabs.setTabEnabled(index, not self.session.detecting)
        self.drawing.refresh()
        self.finish.refresh()
        self.sample_button.setVisible(not has_image)
        for part in (self.inputs.new_button, self.inputs.bands, self.more):
            part.setEnabled(has_image)
        lacks_field = self.inputs.layer is not None and self.session.classes is None
        self.tabs.setEnabled(has_image and not lacks_field)
        self.draw_here.setEnabled(self.session.trainable and not self.session.problem)
        self._show_hint()

    def _show_hint(self) -> None:
        has_layer, classes = self.inputs.layer is not None, self.class_list.entries
        step = advice.next_step(self.session, has_layer, classes, self.review)
        if self.drawing.brush_button.isChecked():
            step = advice.brush_step(self.session)
        self.hint.say(self.session.problem or self._temporary_hint or step)

    def _warn(self, text: str) -> None:
        self._show_message(text, Qgis.MessageLevel.Warning)

    def _show_message(self, text: str, level: Qgis.MessageLevel) -> None:
        self._iface.messageBar().pushMessage("CanopyMap", html.escape(text), level, 10)
