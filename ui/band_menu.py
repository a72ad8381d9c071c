"""The button that shows the image in another band combination."""

from __future__ import annotations

from functools import partial
from typing import Callable

from qgis.core import QgsApplication, QgsRasterLayer
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QMenu, QToolButton

from ..algorithms.errors import CanopyError
from ..algorithms.features.display import band_combinations, display_channels
from ..algorithms.raster.scene import Scene
from ..processing_provider import layers
from ..processing_provider.styling import composite_renderer
from .class_style import EARLIER_STYLE


class BandMenu(QToolButton):
    """It changes only how the image is drawn. The earlier style is kept among the layer's styles."""

    refused = pyqtSignal(str)

    def __init__(self, image: Callable[[], QgsRasterLayer | None]) -> None:
        super().__init__()
        self._image = image
        self.setIcon(QgsApplication.getThemeIcon("/styleicons/multibandcolor.svg"))
        self.setText("Bands")
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setToolTip("Show the image in another band combination. The map does not change.")
        self.setMenu(QMenu(self))
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.menu().aboutToShow.connect(self._list)

    def _list(self) -> None:
        menu, image = self.menu(), self._image()
        menu.clear()
        if image is None:
            return
        try:
            dates = band_combinations(Scene(layers.raster_source(image)))
        except CanopyError as error:
            self.refused.emit(str(error))
            return
        for date, combinations in dates.items():
            parent = menu.addMenu(date.replace("&", "&&")) if len(dates) > 1 else menu
            for title, bands in combinations.items():
                parent.addAction(title, partial(self._show, image, bands))
        if EARLIER_STYLE in image.styleManager().styles():
            menu.addSeparator()
            menu.addAction("Original style", partial(self._restore, image))
        if menu.isEmpty():
            menu.addAction("This image has too few bands").setEnabled(False)

    def _show(self, image: QgsRasterLayer, bands: list[str]) -> None:
        try:
            channels = display_channels(Scene(layers.raster_source(image)), bands)
        except CanopyError as error:
            self.refused.emit(str(error))
            return
        if not channels:
            self.refused.emit("These bands have no values.")
            return
        image.styleManager().addStyleFromLayer(EARLIER_STYLE)  # only the first time
        renderer = composite_renderer(image, channels)
        renderer.setOpacity(image.renderer().opacity())
        renderer.setAlphaBand(image.renderer().alphaBand())
        image.setRenderer(renderer)
        image.triggerRepaint()

    def _restore(self, image: QgsRasterLayer) -> None:
        image.styleManager().style(EARLIER_STYLE).writeToLayer(image)
        image.styleManager().removeStyle(EARLIER_STYLE)
        image.triggerRepaint()
