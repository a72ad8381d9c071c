"""The panel's third mode: label a validation sample without seeing the map, and assess the map."""

from __future__ import annotations

from typing import Any, Callable

from qgis.core import (
    QgsCsException,
    QgsMapLayerProxyModel,
    QgsProcessing,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QLineEdit, QPushButton

from ..algorithms.errors import CanopyError, counted
from ..algorithms.samples.labels import label_text
from ..algorithms.samples.sites import is_sample
from ..processing_provider.sample_style import prepare_for_labelling
from .label_keys import LabelKeys
from .label_points import SamplePoints, keep_in_file
from .label_view import BlindView
from .likely import is_class_map, likely_map, likely_sample
from .run_controls import RunControls
from .widgets import (
    Connections,
    Form,
    Note,
    hint_note,
    layer_box,
    row,
    shows_any,
    stack,
    tool_button,
    valid_layer,
)


class LabelMode(RunControls):
    """`points` is None unless the analyst is labelling. `started` carries the sample's layer id."""

    started = pyqtSignal(str)

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("Assess the map")
        self._canvas, self.view = iface.mapCanvas(), BlindView(iface.mapCanvas())
        self._image: QgsRasterLayer | None = None
        self.points: SamplePoints | None = None
        self._edits, self._last_result = Connections(), ""
        self.map_box = layer_box(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.sample_box = layer_box(QgsMapLayerProxyModel.Filter.PointLayer)
        tip = "Draw a stratified random sample of the map"
        self.new_button = tool_button("/mIconPointLayer.svg", tip, self._draw_sample, "New")
        self.hint, self.figures, self.keys = hint_note(), Note(), LabelKeys()
        self.start_button, self.progress_button = QPushButton(), QPushButton("Show progress")
        self.name_box = QLineEdit()
        self.name_box.setPlaceholderText("Add a class that the map lacks")
        pickers = Form({"Map": (self.map_box,), "Sample": (self.sample_box, self.new_button)})
        top = pickers, self.hint, row(self.start_button, self.progress_button)
        # The figures come last, so that no button moves when they appear.
        stack(self, *top, self.keys, self.name_box, self.buttons, self.figures).addStretch()
        self.map_box.layerChanged.connect(self.stop)
        self.sample_box.layerChanged.connect(self._use_sample)
        self.start_button.clicked.connect(lambda: self.stop() if self.points else self._start())
        self.progress_button.clicked.connect(self._show_progress)
        self.name_box.returnPressed.connect(self._add_class)
        self.keys.labelled.connect(self._label)
        self.keys.back.clicked.connect(lambda: self._step(SamplePoints.back))
        self.keys.skip.clicked.connect(lambda: self._step(SamplePoints.skip))
        self._canvas.installEventFilter(self.keys)
        self.refresh()

    @property
    def tool(self) -> str:
        return "canopymap:accuracy"

    @property
    def class_map(self) -> QgsRasterLayer | None:
        return valid_layer(self.map_box.currentLayer())

    @property
    def sample(self) -> QgsVectorLayer | None:
        layer = self.sample_box.currentLayer()
        if isinstance(layer, QgsVectorLayer) and is_sample(layer.fields().names()):
            return layer
        return None

    @property
    def ready(self) -> bool:
        return self.class_map is not None and self.sample is not None

    def guess(self) -> None:
        if self.isVisible() and self.sample_box.currentLayer() is None:
            self.sample_box.setLayer(likely_sample())
        if self.isVisible() and self.class_map is None:
            self.map_box.setLayer(likely_map(self.sample))

    def set_active(self, active: bool) -> None:
        if active:
            self.guess()
        else:
            self.stop()

    def use_image(self, image: QgsRasterLayer | None) -> None:
        if image is not self._image:
            self._image = image
            if self.points and self._has_image():
                self.view.use_image(image)
                self._canvas.setFocus()
            else:
                self.stop()

    def forget(self, layer_ids: list[str]) -> None:
        for box in (self.map_box, self.sample_box):
            if shows_any(box, layer_ids):
                self.abandon()
                box.setLayer(None)

    def stop(self, *_: object) -> None:
        self.points, self._last_result = None, ""
        self._edits.clear()
        self.view.use_image(None)
        self.figures.say("")
        self.refresh()

    def remove(self) -> None:
        self.abandon()
        self.stop()
        for box in (self.map_box, self.sample_box):
            box.blockSignals(True)
        self._canvas.removeEventFilter(self.keys)
        self.view.remove()

    def refresh(self) -> None:
        super().refresh()
        labelling = self.points is not None
        self.start_button.setText("Stop labelling" if labelling else "Start labelling")
        self.start_button.setEnabled(self.ready and self._has_image())
        self.progress_button.setEnabled(self.sample is not None)
        self.new_button.setEnabled(self.class_map is not None)
        for widget in (self.keys, self.name_box):
            widget.setEnabled(labelling)
            widget.setVisible(labelling)
        self.keys.show_label(self.points.label if self.points else "")
        self.hint.say(self._next_step())

    def _has_image(self) -> bool:
        return self._image not in (None, self.class_map) and not is_class_map(self._image)

    def _next_step(self) -> str:
        if self.class_map is None:
            return "Choose the class map whose accuracy you want to know."
        if self.sample is None:
            return "Press New to draw a stratified random sample of the map, or choose one."
        if not self._has_image():
            return "Choose the image on which you will judge the points."
        if not self.points:
            return self._last_result or "Press Start labelling. The map is hidden while you label."
        if not self.points.finished:
            return "What is in the yellow square? Press the key of its class."
        if left := self.points.unlabelled:
            return f"You skipped {counted(left, 'point')}. Press Space to see them again."
        return "Every point is labelled. Press Assess the map."

    def _use_sample(self, *_: object) -> None:
        self.stop()
        if self.sample is not None:
            self.map_box.setLayer(likely_map(self.sample, self.class_map))

    def _draw_sample(self) -> None:
        import processing

        earlier = QgsProject.instance().mapLayers()
        processing.execAlgorithmDialog("canopymap:stratifiedsample", {"INPUT": self.class_map})
        if (drawn := likely_sample(earlier)) is not None:
            self.sample_box.setLayer(drawn)

    def _start(self) -> None:
        sample, class_map = self.sample, self.class_map
        if sample is None or class_map is None:
            return
        try:
            path = keep_in_file(sample)
        except CanopyError as error:
            self.refused.emit(str(error))
            return
        self.points = SamplePoints(sample)
        prepare_for_labelling(self.points.classes, class_map.source(), sample)
        self._edits.add(sample, "attributeValueChanged", self.points.note_label)
        for signal in ("featureDeleted", "featureAdded", "subsetStringChanged", "updatedFields"):
            self._edits.add(sample, signal, self._check_points)
        self.started.emit(sample.id())
        self.keys.show_classes(self.points.classes)
        self.view.use_image(self._image)
        self._step(lambda _: None)
        self.figures.say(f"The sample and its labels are now saved in {path}." if path else "")

    def _check_points(self, *_: object) -> None:
        if self.points and not self.points.is_current():
            self.stop()

    def _label(self, name: str) -> None:
        if self.points and not self.points.finished:
            self._step(lambda points: points.set_label(name))
        else:
            self.refresh()

    def _add_class(self) -> None:
        self._step(lambda points: points.add_class(" ".join(self.name_box.text().split())))
        self.keys.show_classes(self.points.classes)
        self.name_box.clear()

    def _step(self, action: Callable[[SamplePoints], None]) -> None:
        """Does something to the points, and shows the point that is then current."""
        points, class_map = self.points, self.class_map
        if points is None or class_map is None:
            return
        # An accuracy that stayed in view would tell whether each label agrees with the map.
        self.figures.say("")
        try:
            action(points)
            self.view.clear()
            if not points.finished:
                self.view.show_pixel(points.location(), points.layer, class_map)
        except CanopyError as error:
            self.refused.emit(str(error))
        except QgsCsException:
            self.refused.emit("This point cannot be placed on the map. Check the sample's CRS.")
        self._canvas.setFocus()
        self.refresh()

    def _show_progress(self) -> None:
        if self.sample is None:
            return
        try:
            self.figures.say((self.points or SamplePoints(self.sample)).progress())
        except CanopyError as error:
            self.refused.emit(str(error))
        self._canvas.setFocus()

    def _parameters(self) -> dict[str, Any]:
        self._canvas.setFocus()
        outputs = dict.fromkeys(("OUTPUT", "REPORT"), QgsProcessing.TEMPORARY_OUTPUT)
        return {"INPUT": self.class_map.id(), "VALIDATION": self.sample.id(), **outputs}

    def _show_results(self, results: dict[str, Any]) -> None:
        self.stop()
        self._last_result = "The report has the accuracy and the area of each class."
        sites = [] if self.sample is None else SamplePoints(self.sample).sites
        left = sum(not label_text(site.label) for site in sites)
        self.figures.say(
            f"Overall accuracy: {results['OVERALL_ACCURACY']:.1%} (95 % interval "
            f"{results['ACCURACY_LOW']:.1%} to {results['ACCURACY_HIGH']:.1%})."
            + (f" This figure is not final. Points with no label yet: {left:,}." if left else "")
        )
