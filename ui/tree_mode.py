"""The panel's second mode: mark a few trees, and see and count the others."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsMapLayerProxyModel,
    QgsProcessing,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgisInterface
from qgis.PyQt.QtWidgets import QLabel

from ..algorithms.errors import CanopyError, counted
from . import training_layer
from .more_layers import OptionalLayers
from .run_controls import RunControls
from .tree_marks import TreeMarks, create_examples
from .tree_preview import TreePreview
from .widgets import Note, hint_note, layer_box, row, shows_any, stack, valid_layer

_ENOUGH_EXAMPLES = 10


class TreeMode(RunControls):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("Count all trees")
        self._image: QgsRasterLayer | None = None
        self._active, self._total = False, ""
        self._more = OptionalLayers()
        self.box = layer_box(QgsMapLayerProxyModel.Filter.PolygonLayer, "A new layer")
        self.box.setAccessibleName("Examples")
        self.preview = TreePreview(iface.mapCanvas())
        self.marks = TreeMarks(iface, self.preview, self._layers)
        self.hint, self.count = hint_note(), Note(" ")
        self.count.setStyleSheet("QLabel { font-size: 16pt; padding: 6px; }")
        parts = row(QLabel("Examples"), self.box), self.hint, self.marks, self.count, self.buttons
        stack(self, *parts).addStretch()
        self.box.layerChanged.connect(self._inputs_changed)
        self.preview.edited.connect(self.outdate)
        self.preview.changed.connect(self.refresh)
        self.marks.refused.connect(self.refused)
        self.refresh()

    @property
    def tool(self) -> str:
        return "canopymap:treecrowns"

    @property
    def examples(self) -> QgsVectorLayer | None:
        return valid_layer(self.box.currentLayer())

    @property
    def marked(self) -> bool:
        return self.examples is not None and self.examples.featureCount() != 0

    @property
    def ready(self) -> bool:
        return self._image is not None and (self.marked or self._more.height is not None)

    @property
    def busy(self) -> bool:
        return self.preview.busy or bool(self.run)

    def set_active(self, active: bool) -> None:
        self._active = active
        self._use_layers()

    def use(self, image: QgsRasterLayer | None, more: OptionalLayers) -> None:
        if image is not self._image or more.for_trees() != self._more:
            self._image, self._more = image, more.for_trees()
            self._inputs_changed()

    def restore(self, layer_id: str) -> None:
        self.abandon()
        self.box.setLayer(QgsProject.instance().mapLayer(layer_id))

    def forget(self, layer_ids: list[str]) -> None:
        if shows_any(self.box, layer_ids):
            self.box.setLayer(None)

    def remove(self) -> None:
        self.abandon()
        self.box.blockSignals(True)
        self.marks.remove()
        self.preview.remove()

    def refresh(self) -> None:
        super().refresh()
        crowns, working = self.preview.crowns, "…" if self.preview.busy else ""
        before_first = "Learning your trees" if working else " "
        shown = before_first if crowns is None else f"{counted(len(crowns), 'tree')} in view"
        self.count.setText(shown + working)
        self.count.setEnabled(not self.preview.busy)
        self.marks.setEnabled(self._image is not None)
        self.hint.say(self.preview.problem or self._next_step())

    def _next_step(self) -> str:
        if self._image is None:
            return "Choose an image on which single trees can be seen."
        if self._total and not self.preview.outlines.isVisible():
            return self._total
        if not self.ready:
            return "Press Outline, and draw around a typical crown. Then press Click, and click a few more."
        if not self.marked:
            return "These are the peaks of the canopy height. Mark trees to use the image too."
        if self.examples.featureCount() < _ENOUGH_EXAMPLES:
            return "Mark more trees, of every size and colour. Outlines also set the size of the crowns."
        return (
            "Click any tree that was missed. Press Wrong, and click any outline that is not a tree."
        )

    def _inputs_changed(self, *_: object) -> None:
        self._use_layers()
        self.outdate()

    def _use_layers(self) -> None:
        self.marks.stop()
        self.preview.use(self._image if self._active else None, self.examples, self._more)
        self.refresh()

    def _layers(self) -> tuple[QgsRasterLayer, QgsVectorLayer]:
        if self._image is None:
            raise CanopyError("Choose an image first.")
        examples = create_examples(self._image) if self.examples is None else self.examples
        self.box.setLayer(examples)
        return self._image, examples

    def _parameters(self) -> dict[str, Any]:
        examples, more = self.examples if self.marked else None, self._more
        if examples is not None and training_layer.made_here(examples):
            training_layer.save(examples)  # so that the history's entry can be repeated
        chosen = {
            "INPUT": self._image,
            "EXAMPLES": examples,
            "HEIGHT": more.height,
            "MASK": more.mask,
            "AREA": more.area,
        }
        outputs = dict.fromkeys(("MODEL", "REPORT"), QgsProcessing.TEMPORARY_OUTPUT)
        outputs["OUTPUT"] = QgsProcessingUtils.generateTempFilename("crowns.gpkg")
        return {**{name: own.id() for name, own in chosen.items() if own is not None}, **outputs}

    def _show_results(self, results: dict[str, Any]) -> None:
        from ..processing_provider.tree_outputs import style_crowns

        crowns = QgsVectorLayer(results["OUTPUT"], "Tree crowns", "ogr")
        style_crowns(crowns)
        training_layer.add_on_top(crowns)
        self.preview.outlines.hide()
        counted_in = "image" if self._more.area is None else "study area"
        self._total = (
            f"The {counted_in} has {counted(results['COUNT'], 'tree')}. The layer 'Tree crowns' is "
            "temporary: export it to keep it."
        )
