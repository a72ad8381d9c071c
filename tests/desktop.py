"""A window of QGIS's real widgets in place of the desktop's, and an analyst's hands on it."""

import sys
import time

import numpy as np
from qgis.core import QgsPointXY, QgsProject, QgsRasterLayer, QgsRectangle
from qgis.gui import (
    QgsAdvancedDigitizingDockWidget,
    QgsLayerTreeMapCanvasBridge,
    QgsMapCanvas,
    QgsMapToolPan,
    QgsMessageBar,
)
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QEventLoop, QPoint, Qt, QThreadPool, QTimer
from qgis.PyQt.QtGui import QFont, QKeySequence
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMainWindow

from canopymap.ui.menu import Menu

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class Interface:
    """The part of QGIS's `iface` that the plugin uses, which only the desktop program has."""

    def __init__(self, width=600, height=400):
        QApplication.setFont(QFont(QApplication.font().family(), 9))  # as on a desktop
        self.window = QMainWindow()
        self.canvas, self.bar = QgsMapCanvas(self.window), QgsMessageBar(self.window)
        self.canvas.setFixedSize(width, height)
        self.canvas.setFrameShape(QgsMapCanvas.Shape.NoFrame)
        self.canvas.setParallelRenderingEnabled(True)
        self.canvas.setCachingEnabled(True)
        self.window.setCentralWidget(self.canvas)
        root = QgsProject.instance().layerTreeRoot()
        self.bridge = QgsLayerTreeMapCanvasBridge(root, self.canvas, self.window)
        self.bridge.setAutoSetupOnFirstLayer(False)
        self.cad = QgsAdvancedDigitizingDockWidget(self.canvas, self.window)
        self.cad.hide()
        self.menu = self.window.menuBar().addMenu("Raster")
        self.toolbar = self.window.addToolBar("Plugins")
        self.pan_tool = QgsMapToolPan(self.canvas)
        self.pan = self.toolbar.addAction("Pan", lambda: self.canvas.setMapTool(self.pan_tool))
        undo = self.toolbar.addAction("Undo", lambda: self.canvas.currentLayer().undoStack().undo())
        undo.setShortcut(QKeySequence("Ctrl+Z"))
        QgsProject.instance().layersWillBeRemoved.connect(self._forget_active_layer)
        self.window.resize(width + 340, 800)
        self.window.show()
        self.window.activateWindow()
        self.mainWindow, self.mapCanvas = lambda: self.window, lambda: self.canvas
        self.messageBar, self.cadDockWidget = lambda: self.bar, lambda: self.cad
        self.rasterMenu, self.actionPan = lambda: self.menu, lambda: self.pan
        self.addToolBarIcon = self.toolbar.addAction
        self.removeToolBarIcon = self.toolbar.removeAction
        self.addTabifiedDockWidget = self.window.addDockWidget
        self.removeDockWidget = self.window.removeDockWidget
        self.setActiveLayer = self.canvas.setCurrentLayer

    def close(self):
        QgsProject.instance().layersWillBeRemoved.disconnect(self._forget_active_layer)
        self.canvas.freeze()
        self.canvas.stopRendering()
        # A cancelled drawing job still uses the canvas's cache when it ends.
        for _stage in ("layers", "labels"):
            QThreadPool.globalInstance().waitForDone()
            flush()
        self.window.deleteLater()
        flush()

    def _forget_active_layer(self):
        self.canvas.setCurrentLayer(None)


def flush():
    QCoreApplication.processEvents()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def wait_until(condition, seconds=120):
    deadline, loop = time.monotonic() + seconds, QEventLoop()
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        QTimer.singleShot(3, loop.quit)
        loop.exec()


class Analyst:
    """`errors` collects what slots raise, which Qt would otherwise only print."""

    def __init__(self, width=600, height=400, with_plugin=True):
        self.errors, self._hook = [], sys.excepthook
        sys.excepthook = lambda *error: (self.errors.append(error), sys.__excepthook__(*error))
        self.iface = Interface(width, height)
        self.canvas = self.iface.canvas
        if with_plugin:
            self.load_plugin()

    def load_plugin(self):
        self.menu = Menu(self.iface)
        self.click(self.iface.toolbar.widgetForAction(self.menu.panel_action))
        self.panel = self.menu.panel

    def leave(self):
        if self.menu:
            self.menu.remove()
        QgsProject.instance().clear()
        self.iface.close()
        sys.excepthook = self._hook
        assert not self.errors

    def open_image(self, path):
        self.image = QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), "image"))
        self.canvas.setDestinationCrs(self.image.crs())
        self.canvas.setExtent(self.image.extent())
        self.settle()

    def open_sites(self, layer):
        QgsProject.instance().addMapLayer(layer)
        self.settle()
        return layer

    def settle(self):
        flush()
        wait_until(lambda: not self.panel.busy)

    def click(self, widget):
        flush()
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.iface.window.activateWindow()
        wait_until(lambda: QApplication.activeWindow() is self.iface.window)
        self.canvas.setFocus()
        QTest.keyClick(self.canvas, key, modifier)

    def undo(self):
        self.press("z", Qt.KeyboardModifier.ControlModifier)
        self.settle()

    def type_into(self, box, text):
        box.setFocus()
        box.selectAll()
        QTest.keyClicks(box, text) if text.isascii() else box.insert(text)
        QTest.keyClick(box, Qt.Key.Key_Return)
        flush()

    def add_class(self, name):
        self.type_into(self.panel.class_list.name_box, name)

    def place(self, row, column):
        """The map's coordinates of a position in the image's pixels."""
        extent, size = self.image.extent(), self.image.rasterUnitsPerPixelX()
        point = QgsPointXY(extent.xMinimum() + column * size, extent.yMaximum() - row * size)
        return self.canvas.mapSettings().layerToMapCoordinates(self.image, point)

    def on_screen(self, row, column):
        point = self.canvas.getCoordinateTransform().transform(self.place(row, column))
        return QPoint(round(point.x()), round(point.y()))

    def look_at(self, top, left, bottom, right):
        self.canvas.setExtent(QgsRectangle(self.place(bottom, left), self.place(top, right)))
        self.canvas.refresh()

    def click_map(self, row, column, button=LEFT):
        QTest.mouseClick(self.canvas.viewport(), button, pos=self.on_screen(row, column))

    def draw(self, top, left, bottom, right):
        for corner in ((top, left), (top, right), (bottom, right), (bottom, left)):
            self.click_map(*corner)
        self.click_map(bottom, left, RIGHT)

    def table(self):
        table = self.panel.class_list.table
        items = map(table.topLevelItem, range(table.topLevelItemCount()))
        return [tuple(item.text(column) for column in range(4)) for item in items]

    def colours_seen(self, *pixels):
        picture = self.canvas.viewport().grab().toImage()
        ratio = picture.devicePixelRatio()
        places = (self.on_screen(*np.add(pixel, 0.5)) * ratio for pixel in pixels)
        return [picture.pixelColor(place).name() for place in places]

    def message(self):
        item = self.iface.bar.currentItem()
        return item.text() if item else ""
