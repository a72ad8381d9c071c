"""How long every tool takes to stop, when it is cancelled at several moments of a large run.

CANOPYMAP_TOOLS picks rows, with semicolons between. CANOPYMAP_LATER multiplies the moments, to
reach the later stages of long runs.
"""

import os
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

import processing
from harness import heading, picked, row, scratch
from qgis.core import QgsProcessingException, QgsProcessingFeedback
from toolbox import Inputs

SIDE, POLYGONS = 4000, 50_000
# Seconds to the last cancel: for a tool's usual call, and for one whose title has a slash.
LAST_MOMENTS = 1.5, 5.0
EARLIER_SHARES = 0.55, 0.15


def all_calls(side, polygons):
    inputs, table = Inputs(side, stands=polygons), {"OUTPUT": scratch("table.gpkg")}
    calls, squares = inputs.calls(), inputs.scattered_squares(polygons)
    sites = {"INPUT": inputs.image, "TRAINING": squares, "FIELD": "class_id"}
    rows = {**inputs.regression, **table}
    return {
        **calls,
        "regression/automatic": rows,
        "regression/stack, tuned": {**rows, "LEARNER": ["stack"], "TUNING": "grid search"},
        "compare/default sets": {**calls["classify"], **table},
        "svm/50,000 polygons": sites,
        "classify/50,000 polygons": sites,
    }


def busy_lines():
    """The plugin's innermost line in each thread that is not just waiting for the others."""
    for frame in sys._current_frames().values():
        stack = traceback.extract_stack(frame)
        own = [
            each
            for each in stack
            if "/canopymap/algorithms/" in each.filename
            or "/canopymap/processing_provider/" in each.filename
        ]
        if own and Path(stack[-1].filename).name != "threading.py":
            yield f"{own[-1].filename.rpartition('/canopymap/')[2]}:{own[-1].lineno}"


def cancelled_at(moment, name, parameters):
    """Seconds until the tool returned, and the line where it was most often seen after the cancel."""
    feedback, ended, seen = QgsProcessingFeedback(), threading.Event(), Counter()

    def cancel_and_watch():
        if not ended.wait(moment):
            feedback.cancel()
            while not ended.wait(0.1):
                seen.update(busy_lines())

    watcher, began = threading.Thread(target=cancel_and_watch), time.perf_counter()
    watcher.start()
    try:
        processing.run(
            f"canopymap:{name}", {"OUTPUT": scratch("ours.tif"), **parameters}, feedback=feedback
        )
    except QgsProcessingException as error:
        if "Cancelled" not in str(error):
            raise
    finally:
        spent = time.perf_counter() - began
        ended.set()
        watcher.join()
    return spent, max(seen, key=seen.get, default="")


def worst_delay(name, parameters, last):
    """Counted from the planned moment, since a call that holds Python's lock delays the cancel too."""
    spent, line = cancelled_at(last, name, parameters)
    found = [(spent - last, last, line)]
    # A run that ended by itself is cancelled near its end instead.
    for share in (*EARLIER_SHARES, *([0.85] if spent < last else [])):
        moment = share * min(spent, last)
        again, line = cancelled_at(moment, name, parameters)
        found.append((again - moment, moment, line))
    return max(found)


def main():
    warm_up, calls = all_calls(500, 200), all_calls(SIDE, POLYGONS)
    later = float(os.environ.get("CANOPYMAP_LATER", "1"))
    heading(f"Cancelling, on {SIDE:,}² × 10 bands", "Tool", "Worst delay", "Cancelled at", "Where")
    for title in picked(calls):
        name, slash, _ = title.partition("/")
        cancelled_at(3, name, warm_up[title])  # imports its libraries and loads its kernels
        delay, moment, line = worst_delay(name, calls[title], later * LAST_MOMENTS[bool(slash)])
        row(title, f"{max(delay, 0):.2f} s", f"{moment:.1f} s", line if delay > 0.5 else "")
