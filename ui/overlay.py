"""Shows the preview on the map canvas without adding a layer to the project."""

from __future__ import annotations

import math
import uuid
import weakref
from typing import TYPE_CHECKING

from osgeo import gdal, gdal_array
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsMapRendererParallelJob,
    QgsMapSettings,
    QgsPointXY,
    QgsRasterLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QPointF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QPixmap, QTransform
from qgis.PyQt.QtWidgets import QGraphicsPixmapItem

from ..algorithms.raster.gdal_errors import gdal_errors
from ..processing_provider.styling import class_renderer, ramp_renderer

if TYPE_CHECKING:
    from ..algorithms.interactive.preview import Preview

SHOWS = ("classes", "confidence")


class PreviewFiles:
    """The rasters of one preview, which stay in memory for as long as this object does."""

    def __init__(self, preview: Preview) -> None:
        legend = self.legend = preview.legend
        self.step = preview.step
        stem = f"/vsimem/canopymap-{uuid.uuid4().hex}"
        self.paths = {name: f"{stem}-{name}.tif" for name in SHOWS}
        contents = (
            (legend.to_values(preview.classes), legend.nodata),
            (preview.confidence, math.nan),
        )
        for path, (values, nodata) in zip(self.paths.values(), contents):
            # Uncompressed, and with no CRS, which QGIS can take 0.4 s to look up.
            with gdal_errors("keep the preview"):
                dataset = gdal_array.OpenArray(values)
                dataset.SetGeoTransform(preview.grid.transform)
                dataset.GetRasterBand(1).SetNoDataValue(nodata)
                # Nothing uses them, but QGIS would work them out and leave them in a side file.
                dataset.GetRasterBand(1).SetStatistics(0, 1, 0.5, 0.5)
                gdal.GetDriverByName("GTiff").CreateCopy(path, dataset)
            weakref.finalize(self, _remove, path).atexit = False


def _remove(raster: str) -> None:
    for path in (raster, f"{raster}.aux.xml"):
        if gdal.VSIStatL(path):
            gdal.Unlink(path)


class Overlay(QObject):
    """QGIS renders the preview as it will the map, with the training sites on top of it."""

    painted = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.files: PreviewFiles | None = None
        self._layer: QgsRasterLayer | None = None
        self._sites: QgsMapLayer | None = None
        self._shows, self._crs = SHOWS[0], QgsCoordinateReferenceSystem()
        # Each job holds on to what it reads.
        self._jobs: dict[QgsMapRendererParallelJob, object] = {}
        self._newest: QgsMapRendererParallelJob | None = None
        self._corners: list[QgsPointXY] = []
        self.item = QGraphicsPixmapItem()
        self.item.setZValue(-5)  # over the map, under rubber bands
        self.item.setShapeMode(QGraphicsPixmapItem.ShapeMode.BoundingRectShape)
        self.item.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        canvas.scene().addItem(self.item)
        canvas.extentsChanged.connect(self._place)
        canvas.destinationCrsChanged.connect(self._wipe)
        canvas.layersChanged.connect(self._render)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def use(self, image: QgsMapLayer | None, sites: QgsMapLayer | None) -> None:
        self._crs = QgsCoordinateReferenceSystem() if image is None else image.crs()
        self._sites = sites

    def show(self, files: PreviewFiles | None) -> None:
        self._layer, self.files = None, files
        if files is None:
            self._wipe()
            return
        options = QgsRasterLayer.LayerOptions(False)
        options.skipCrsValidation = True
        layer = self._layer = QgsRasterLayer(files.paths[self._shows], "preview", "gdal", options)
        layer.setCrs(self._crs)
        is_map = self._shows == SHOWS[0]
        layer.setRenderer(class_renderer(layer, files.legend) if is_map else ramp_renderer(layer))
        self._render()

    def switch_to(self, shows: str) -> None:
        self._shows = shows
        self.show(self.files)

    def remove(self) -> None:
        self._canvas.extentsChanged.disconnect(self._place)
        self._canvas.destinationCrsChanged.disconnect(self._wipe)
        self._canvas.layersChanged.disconnect(self._render)
        self.show(None)
        for job in list(self._jobs):
            job.cancel()
        self._jobs.clear()
        self._canvas.scene().removeItem(self.item)

    def _wipe(self) -> None:
        self._newest, self._corners = None, []
        self.item.setPixmap(QPixmap())

    def _render(self) -> None:
        if self._layer is None:
            return
        for job in list(self._jobs):
            job.cancelWithoutBlocking()
        settings = QgsMapSettings(self._canvas.mapSettings())
        on_top = [layer for layer in settings.layers() if layer is self._sites]
        settings.setLayers([*on_top, self._layer])
        settings.setBackgroundColor(QColor(0, 0, 0, 0))
        settings.setFlag(QgsMapSettings.Flag.DrawLabeling, False)
        job = self._newest = QgsMapRendererParallelJob(settings)
        self._jobs[job] = self._layer, self.files
        job.finished.connect(self._collect, Qt.ConnectionType.QueuedConnection)
        job.start()

    def _collect(self) -> None:
        for job in [job for job in self._jobs if not job.isActive()]:
            held = self._jobs.pop(job)
            if job is self._newest:
                self._paint(job)
            sip.delete(job)
            del held

    def _paint(self, job: QgsMapRendererParallelJob) -> None:
        to_map = job.mapSettings().mapToPixel().toMapCoordinates
        self._corners = [to_map(x, y) for x, y in ((0, 0), (1000, 0), (0, 1000))]
        self._newest = None
        self.item.setPixmap(QPixmap.fromImage(job.renderedImage()))
        self._place()
        self.painted.emit()

    def _place(self) -> None:
        """Keeps the last picture aligned with the map until the next one is ready."""
        if self._corners:
            to_screen = self._canvas.mapSettings().mapToPixel().transform
            origin, right, down = (QPointF(to_screen(at).toQPointF()) for at in self._corners)
            x, y = (right - origin) / 1000, (down - origin) / 1000
            self.item.setTransform(QTransform(x.x(), x.y(), y.x(), y.y(), origin.x(), origin.y()))
