"""A headless QGIS with the plugin, the rivals' commands, and tables of timings."""

import atexit
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsApplication, QgsProcessingFeedback

import canopymap

if not os.environ.get("CANOPYMAP_DATA"):
    sys.exit("Set CANOPYMAP_DATA to the reference data (docs/development.md).")
SCRATCH = Path(tempfile.mkdtemp(prefix="canopymap-bench-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
# Links to the files, so that QGIS saves its statistics here and not beside the reference data.
DATA = shutil.copytree(
    Path(os.environ["CANOPYMAP_DATA"]).resolve(), SCRATCH / "data", copy_function=os.symlink
)
# The rivals are the system's builds, and must not pick up a conda environment's libraries.
RIVALS_ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "HOME": str(SCRATCH),
    "LC_ALL": "C.UTF-8",
    "OTB_MAX_RAM_HINT": "2048",
}

gdal.UseExceptions()
APPLICATION = QgsApplication([], True)
APPLICATION.initQgis()
PLUGIN = canopymap.classFactory(None)


def start():
    from processing.core.Processing import Processing

    Processing.initialize()
    PLUGIN.initProcessing()


def scratch(name):
    return str(SCRATCH / name)


def tool(name, **parameters):
    """Runs a tool as a script would. OUTPUT is a GeoTIFF in the scratch folder unless given."""
    import processing

    given = {"OUTPUT": scratch("ours.tif"), **parameters}
    given = {key: str(value) if isinstance(value, Path) else value for key, value in given.items()}
    qualified = name if ":" in name else f"canopymap:{name}"
    return processing.run(qualified, given, feedback=QgsProcessingFeedback())


def command(*words, environment=RIVALS_ENVIRONMENT):
    done = subprocess.run([*map(str, words)], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout + done.stderr


def otb(line):
    """`line` is an application and its arguments. None may hold a space."""
    return command(*f"otbcli_{line} -progress false".split())


def seconds(work, budget=3.0):
    """The median of up to five warm runs. Work that takes longer than `budget` runs once.

    Work that times itself returns its seconds.
    """
    times = []
    while len(times) < 6 and sum(times[1:]) < budget:
        began = time.perf_counter()
        own = work()
        times.append(own if isinstance(own, float) else time.perf_counter() - began)
        if times[0] > budget:
            return times[0]
    return statistics.median(times[1:])


def ours(name, **parameters):
    """Seconds for a tool, once its kernels are compiled."""
    tool(name, **parameters)
    return seconds(lambda: tool(name, **parameters))


def cut(source, name, options=""):
    """A plain GeoTIFF made from reference data with gdal_translate's options."""
    gdal.Translate(scratch(name), str(DATA / source), options=options)
    return scratch(name)


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    texts = (f"{cell:.3g} s" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def times_faster(rival, own):
    return f"{rival / own:.1f}×"


def picked(titles):
    """The rows that CANOPYMAP_TOOLS names, with semicolons between; or else all."""
    return (
        os.environ["CANOPYMAP_TOOLS"].split(";") if "CANOPYMAP_TOOLS" in os.environ else [*titles]
    )
