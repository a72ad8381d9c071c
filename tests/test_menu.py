"""The plugin's life in the desktop: what it adds, and that it takes all of it away."""

import gc
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
from desktop import Analyst, flush, wait_until
from osgeo import gdal
from qgis.core import QgsProject
from qgis.gui import QgsMapToolCapture, QgsMapToolDigitizeFeature
from qgis.PyQt.QtCore import QObject
from support import write_raster

from canopymap.algorithms.threads import end_idle_threads

START = """
import json, sys
sys.path.insert(0, sys.argv[1])
sys.modules["numba"] = sys.modules["sklearn"] = None
from qgis.core import QgsApplication
application = QgsApplication([], True)
application.initQgis()
from desktop import Interface, flush
from qgis.PyQt.QtWidgets import QWidget
import canopymap
iface = Interface()
def added():
    tools = application.processingRegistry().providerById("canopymap")
    return [bool(tools), len(iface.menu.actions()), len(iface.toolbar.actions()), len(iface.bar.items())]
seen = [added()]
plugin = canopymap.classFactory(iface)
plugin.initGui()
seen.append(added())
plugin.menu.panel_action.trigger()
asks = plugin.menu.setup_dialog.isVisible() and not plugin.menu.panel_action.isChecked()
built = [name for name in sys.modules if name in ("canopymap.ui.panel", "scipy", "osgeo.gdal")]
import canopymap.ui.panel  # on the main thread, so it must not need numba either
plugin.unload()
flush()
print("RESULT", json.dumps([*seen, added(), asks, built]), flush=True)
"""


def test_it_loads_without_numba_offers_to_install_and_unloads():
    command = [sys.executable, "-c", START, str(Path(__file__).parent)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert "RESULT" in done.stdout, done.stderr
    before, loaded, after, asks, built = json.loads(re.search("RESULT (.*)", done.stdout)[1])
    assert loaded == [True, before[1] + 1, before[2] + 1, 1]
    assert (after, asks, built) == (before, True, [])


def traces(iface):
    flush()
    gc.collect()
    flush()
    canvas, project = iface.canvas, QgsProject.instance()
    kinds = (type(child) for child in iface.window.findChildren(QObject))
    ours = ("canopymap", "QShortcut", "QgsMapTool", "QgsDockWidget")
    signals = (canvas.extentsChanged, canvas.mapToolSet, canvas.layersChanged)
    return {
        "objects": sorted(str(kind) for kind in kinds if any(word in str(kind) for word in ours)),
        "actions": len(iface.menu.actions() + iface.toolbar.actions()),
        "canvas items": len(canvas.scene().items()),
        "listeners": [canvas.receivers(signal) for signal in signals]
        + [project.receivers(signal) for signal in (project.cleared, project.writeProject)],
        "threads": [each.name for each in threading.enumerate() if "canopymap" in each.name],
        "files": [name for name in gdal.ReadDir("/vsimem/") or [] if "canopymap" in name],
    }


def use_qgis_own_digitiser(iface):
    """The canvas makes a helper for the first one, and keeps it."""
    tool = QgsMapToolDigitizeFeature(
        iface.canvas, iface.cad, QgsMapToolCapture.CaptureMode.CapturePolygon
    )
    iface.canvas.setMapTool(tool)
    iface.pan.trigger()
    tool.deleteLater()


def test_a_used_panel_leaves_nothing_behind():
    analyst = Analyst(with_plugin=False)
    use_qgis_own_digitiser(analyst.iface)
    end_idle_threads()
    before = traces(analyst.iface)
    analyst.load_plugin()
    panel = analyst.panel
    for _ in range(2):
        analyst.menu.entries.actions()[2].trigger()
    wait_until(lambda: panel.preview.overlay.files)
    assert len(QgsProject.instance().mapLayers()) == 3, "the sample is added once"
    assert [row[:2] for row in analyst.table()[:2]] == [("agriculture", "1"), ("developed", "3")]
    analyst.click(panel.drawing.draw_button)
    during = traces(analyst.iface)
    assert not [name for name in before if during[name] == before[name]]
    analyst.menu.remove()
    end_idle_threads()  # as the plugin does when it is unloaded
    analyst.menu = analyst.panel = panel = None
    QgsProject.instance().clear()
    assert analyst.canvas.mapTool() is analyst.iface.pan_tool
    assert traces(analyst.iface) == before
    analyst.leave()


def test_a_closed_panel_takes_its_preview_and_keys_with_it():
    analyst = Analyst()
    panel = analyst.panel
    analyst.click(panel.sample_button)
    wait_until(lambda: not panel.preview.overlay.item.pixmap().isNull())
    panel.close()
    analyst.press("3")
    assert not analyst.menu.panel_action.isChecked()
    assert panel.preview.overlay.item.pixmap().isNull() and not panel.session.busy
    assert panel.class_list.current.name == "agriculture"
    analyst.menu.panel_action.trigger()
    wait_until(lambda: not panel.preview.overlay.item.pixmap().isNull())
    analyst.leave()


RELOAD = """
import sys
from qgis import utils
from qgis.core import QgsApplication
application = QgsApplication([], True)
application.initQgis()
utils.available_plugins.append("canopymap")
for _ in range(2):
    utils.loadPlugin("canopymap")
    plugin = sys.modules["canopymap"].classFactory(None)
    plugin.initProcessing()
    tools = application.processingRegistry().providerById("canopymap").algorithms()
    print("TOOLS", sorted(tool.name() for tool in tools), flush=True)
    plugin.unload()
    utils._unloadPluginModules("canopymap")
"""


def test_every_tool_comes_back_when_qgis_reloads_the_plugin():
    done = subprocess.run(
        [sys.executable, "-c", RELOAD], capture_output=True, text=True, timeout=99
    )
    first, second = re.findall("TOOLS (.*)", done.stdout)
    assert "'classify'" in first and second == first


def test_the_menu_keeps_the_panel_open_and_a_second_sample_takes_it_over():
    analyst = Analyst()
    entries = {action.text(): action for action in analyst.menu.entries.actions()}
    for title in ("Load the Sentinel-2 sample", "Draw and classify", "Load the aerial sample"):
        entries[title].trigger()
        flush()
    inputs = analyst.panel.inputs
    assert analyst.panel.isVisible()
    assert "Aerial" in inputs.image.name() and "Aerial" in inputs.layer.name()
    analyst.leave()


def test_the_panels_map_lies_above_other_dates_and_below_the_sites():
    from canopymap.ui.full_run import add_map
    from canopymap.ui.sample import load_sample

    analyst = Analyst(with_plugin=False)
    image, _ = load_sample(analyst.iface, "sentinel2")
    add_map(write_raster(np.ones((4, 4), np.uint8)), image, True)
    names = [node.name() for node in QgsProject.instance().layerTreeRoot().findLayers()]
    assert names[2:5] == ["Compartments", "Class map", "Sentinel-2, 2018-07-01"]
    analyst.menu = None
    analyst.leave()
