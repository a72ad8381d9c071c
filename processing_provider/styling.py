"""Styles a result from its file's metadata when it is added to the project."""

from __future__ import annotations

from typing import Any, Callable, cast

from qgis.core import (
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsContrastEnhancement,
    QgsMapLayer,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtGui import QColor

from ..algorithms.features.display import Channel, display_channels
from ..algorithms.legend import NO_CHANGE, NO_TARGET, Legend
from ..algorithms.raster.scene import Scene
from ..algorithms.raster.source import Raster

_RAMP = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
# QGIS calls a post-processor only while Python still holds it.
_waiting: list[_Styler] = []


class _Results(QObject):
    raster_loaded = pyqtSignal(object)


# The panel listens, since its preview would cover a tool's result.
RESULTS = _Results()


class _Styler(QgsProcessingLayerPostProcessorInterface):
    style: Callable[[Any], None] | None = None

    def postProcessLayer(self, layer: QgsMapLayer | None, context: Any, feedback: Any) -> None:
        if self.style:
            self.style(layer)
        elif isinstance(layer, QgsRasterLayer) and layer.isValid():
            style_raster(layer)
        if isinstance(layer, QgsRasterLayer):
            RESULTS.raster_loaded.emit(layer)
        if self in _waiting:
            _waiting.remove(self)


def style_when_loaded(
    path: str,
    context: QgsProcessingContext,
    style: Callable[[Any], None] | None = None,
    on_top: bool = False,
) -> None:
    """With `on_top`, QGIS 3.32 and later put the layer above the run's other results."""
    if context.willLoadLayerOnCompletion(path):
        styler = _Styler()
        styler.style = style
        _waiting.append(styler)
        details = context.layerToLoadOnCompletionDetails(path)
        details.setPostProcessor(styler)
        if on_top:
            details.layerSortKey = 1


def style_raster(layer: QgsRasterLayer) -> None:
    """Styles a class map, mask, score, prediction or multi-band raster. Others keep QGIS's style."""
    raster = Raster(layer.source())
    if raster.legend:
        renderer = class_renderer(layer, raster.legend)
        if raster.bands[0].label in ("mask", "applicability"):
            masked, kept = renderer.classes()
            cast(QColor, masked.color).setAlpha(190)
            cast(QColor, kept.color).setAlpha(0)
            renderer = QgsPalettedRasterRenderer(layer.dataProvider(), 1, [masked, kept])
        elif raster.legend.entries[0] in (NO_CHANGE, NO_TARGET):
            nothing, *found = renderer.classes()
            cast(QColor, nothing.color).setAlpha(0)
            renderer = QgsPalettedRasterRenderer(layer.dataProvider(), 1, [nothing, *found])
        layer.setRenderer(renderer)
    elif [band.label for band in raster.bands] in (["confidence"], ["score"]):
        layer.setRenderer(ramp_renderer(layer))
    elif raster.bands[0].label.startswith("predicted ") and len(raster.bands) == 1:
        low, high = layer.dataProvider().cumulativeCut(1, 0.02, 0.98, layer.extent(), 250_000)
        layer.setRenderer(ramp_renderer(layer, low, high))
    elif len(raster.bands) > 1 and (channels := display_channels(Scene(raster))):
        number, low, high = channels[0]
        is_single = len(channels) == 1
        layer.setRenderer(
            ramp_renderer(layer, low, high, number)
            if is_single
            else composite_renderer(layer, channels)
        )
    layer.triggerRepaint()


def composite_renderer(layer: QgsRasterLayer, channels: list[Channel]) -> QgsMultiBandColorRenderer:
    provider = layer.dataProvider()
    red, green, blue = (channel.number for channel in channels)
    renderer = QgsMultiBandColorRenderer(provider, red, green, blue)
    setters = (
        renderer.setRedContrastEnhancement,
        renderer.setGreenContrastEnhancement,
        renderer.setBlueContrastEnhancement,
    )
    for (number, low, high), set_stretch in zip(channels, setters):
        stretch = QgsContrastEnhancement(provider.dataType(number))
        stretch.setContrastEnhancementAlgorithm(
            QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        )
        stretch.setMinimumValue(low)
        stretch.setMaximumValue(high)
        set_stretch(stretch)
    return renderer


def class_renderer(layer: QgsRasterLayer, legend: Legend) -> QgsPalettedRasterRenderer:
    classes = [
        QgsPalettedRasterRenderer.Class(c.value, QColor(c.colour), c.name) for c in legend.entries
    ]
    return QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes)


def ramp_renderer(
    layer: QgsRasterLayer, low: float = 0, high: float = 1, number: int = 1
) -> QgsSingleBandPseudoColorRenderer:
    high = high if high > low else low + 1
    ramp = QgsColorRampShader(low, high)
    stops = [low + (high - low) * step / (len(_RAMP) - 1) for step in range(len(_RAMP))]
    item = QgsColorRampShader.ColorRampItem
    ramp.setColorRampItemList([item(at, QColor(c), _rounded(at)) for at, c in zip(stops, _RAMP)])
    ramp.setSourceColorRamp(ramp.createColorRamp())
    legend = QgsColorRampLegendNodeSettings()
    legend.setMinimumLabel(_rounded(low))
    legend.setMaximumLabel(_rounded(high))
    ramp.setLegendSettings(legend)
    shader = QgsRasterShader(low, high)
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), number, shader)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    return renderer


def _rounded(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
