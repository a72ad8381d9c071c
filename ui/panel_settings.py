"""Copies the panel's controls to a `PanelState`, and back."""

from __future__ import annotations

from qgis.core import QgsMapLayer, QgsProject

from . import corrections
from .likely import is_validation_sample
from .panel_layout import MODES, PanelLayout
from .state import PanelState


def current_state(panel: PanelLayout) -> PanelState:
    inputs, preview, finish = panel.inputs, panel.preview, panel.finish
    return PanelState(
        image=_id(inputs.image_box.currentLayer()),
        training=_id(inputs.layer_box.currentLayer()),
        field=inputs.field,
        preset=finish.preset.currentText(),
        preview=preview.wanted,
        shows=preview.shows.currentText(),
        opacity=preview.opacity.value(),
        tolerance=panel.drawing.tolerance.value(),
        output=finish.output.filePath(),
        mode=list(MODES)[panel.modes.currentIndex()],
        trees=_id(panel.trees.box.currentLayer()),
        corrections=_id(panel.session.corrections),
        brush=panel.drawing.brush_size.value(),
        target=finish.target.wanted,
        threshold=finish.target.slider.value(),
        **panel.more.stored,
    )


def show_state(panel: PanelLayout, stored: PanelState) -> None:
    preview, finish = panel.preview, panel.finish
    index = finish.preset.findText(stored.preset) if stored.preset else 0
    finish.preset.setCurrentIndex(max(index, 0))
    finish.output.setFilePath(stored.output)
    finish.target.wanted = stored.target
    preview.switch.setChecked(stored.preview)
    preview.shows.setCurrentText(stored.shows)
    positions = {
        preview.opacity: stored.opacity,
        panel.drawing.tolerance: stored.tolerance,
        panel.drawing.brush_size: stored.brush,
        finish.target.slider: stored.threshold,
    }
    for slider, position in positions.items():
        slider.setValue(min(max(position, 0), 100))
    panel.inputs.restore(stored)
    if is_validation_sample(panel.inputs.layer):  # release 0.2.0 took one for training
        panel.inputs.layer_box.setLayer(None)
    panel.more.restore(stored)
    painted = QgsProject.instance().mapLayer(stored.corrections)
    panel.session.use_corrections(corrections.usable(painted))
    panel.trees.restore(stored.trees)
    panel.modes.setCurrentIndex(list(MODES).index(stored.mode) if stored.mode in MODES else 0)


def _id(layer: QgsMapLayer | None) -> str:
    return "" if layer is None else layer.id()
