"""What the plugin adds to QGIS's start, and the first run's compiling."""

import os
import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from harness import command, heading, row, scratch, seconds

SAMPLE = Path(__file__).resolve().parent.parent / "resources/sample"
LOAD = """
import time
from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QMainWindow
application = QgsApplication([], True)
application.initQgis()
began = time.perf_counter()
import canopymap, canopymap.ui.menu
plugin = canopymap.classFactory(None)
plugin.initProcessing()
canopymap.processing_provider.packages.missing()
print("took", time.perf_counter() - began)
plugin.unload()
"""


def classify_in_a_new_process():
    inputs = [f"INPUT={SAMPLE}/landsat7.tif", f"TRAINING={SAMPLE}/polygons.gpkg", "FIELD=class"]
    began = time.perf_counter()
    words = (
        "qgis_process",
        "run",
        "canopymap:classify",
        "--",
        *inputs,
        f"OUTPUT={scratch('map.tif')}",
    )
    command(*words, environment={**os.environ, "XDG_CACHE_HOME": scratch("cache")})
    return time.perf_counter() - began


def main():
    heading("Starting", "What", "Time")
    logs = (command(sys.executable, "-c", LOAD, environment=None) for _ in range(5))
    loading = statistics.median(float(re.search(r"took ([\d.]+)", log)[1]) for log in logs)
    row("Loading the plugin", loading)
    native = (
        "qgis_process",
        "run",
        "native:rasterlayerproperties",
        "--",
        f"INPUT={SAMPLE}/landsat7.tif",
    )
    for title, profile in (
        ("without the plugin", {"QGIS_CUSTOM_CONFIG_PATH": scratch("bare")}),
        ("with it", {}),
    ):
        work = partial(command, *native, environment={**os.environ, **profile})
        row(f"`qgis_process` running one of QGIS's own tools, {title}", seconds(work, 10))
    first, second = classify_in_a_new_process(), classify_in_a_new_process()
    row("Compiling, in the first `classify` only", first - second)
    row("`qgis_process run canopymap:classify` on the sample", second)
