"""Each limit of docs/inputs.md, in a child process with a cap on its memory and processor time."""

import json
import re
import resource
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import conftest
import numpy as np
from qgis.core import QgsProcessingException
from support import ROOT, box, stripes, temporary, write_raster
from tool_calls import Kit, call

from canopymap.algorithms import limits

MORE_BYTES, REFUSAL_SECONDS, RUN_SECONDS = 1500 << 20, 10, 120
HUGE = 2**31 - 1
# The tool, its setting, the limit, and a value far past it.
NUMBERS = [
    ("glcm", "WINDOWS", limits.WINDOW, 999_999_999),
    ("windowstatistics", "WINDOWS", limits.WINDOW, 999_999_999),
    ("fractal", "WINDOWS", limits.WINDOW, 999_999_999),
    ("cleanmap", "WINDOW", limits.WINDOW, HUGE),
    ("glcm", "LEVELS", limits.LEVELS, HUGE),
    ("morphologicalprofile", "RADII", limits.RADIUS, 999_999_999),
    ("cloudmask", "BUFFER", limits.RADIUS, HUGE),
    ("fractal", "SCALES", limits.SCALES, HUGE),
    ("c50", "TRIALS", limits.TRIALS, HUGE),
    ("knn", "NEIGHBOURS", limits.NEIGHBOURS, HUGE),
    ("histogrampeaks", "CLUSTERS", limits.CLASSES, HUGE),
    ("growsamples", "MAX_PIXELS", 40_000, HUGE),
    ("regression", "FOLDS", 100, HUGE),
]
# Work at these limits takes too long for a test, or needs other inputs.
NUMBERS_PAST = [
    ("randomforest", "TREES", limits.TREES, HUGE),
    ("histogrampeaks", "BINS", limits.LEVELS, HUGE),
    ("kmeans", "CLUSTERS", limits.CLASSES, HUGE),
    ("stratifiedsample", "COUNT", 1_000_000, HUGE),
]


def with_classes(count):
    rows = [(box(n // 30, n % 30, n // 30 + 1, n % 30 + 1), f"c{n // 3}") for n in range(3 * count)]
    return Kit(edit=lambda _: rows)


def with_bands(count):
    values = np.random.default_rng(0).integers(1, 999, (count, 4, 4), np.uint16)
    return Kit(lambda _, **placing: write_raster(values, **placing))


def swollen_model():
    """Says that it unpacks to more than the limit."""
    path = temporary("big.canopymodel")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", "{}")
        archive.getinfo("model.json").file_size = limits.MODEL_BYTES + (1 << 20)
    return path


def cases():
    """(tool, kit, settings, the limit that the refusal names, or None for a run that works)."""
    clean = Kit()
    for tool, name, limit, far in NUMBERS + NUMBERS_PAST:
        yield from ((tool, clean, {name: value}, limit) for value in (limit + 1, far))
    for tool, name, limit, _ in NUMBERS:
        yield tool, clean, {name: limit}, None
    yield "minimumdistance", with_classes(limits.CLASSES), {}, None
    yield "minimumdistance", with_classes(limits.CLASSES + 1), {}, limits.CLASSES
    yield "cleanmap", Kit(lambda _, **k: write_raster(stripes()[0])), {}, limits.CLASSES
    yield "hierarchical", clean, {"RULES": f"-> {limits.VALUE + 1}"}, limits.VALUE
    yield "stack", with_bands(limits.BANDS), {}, None
    yield "stack", with_bands(limits.BANDS + 1), {}, limits.BANDS
    yield "glcm", with_bands(500), {"BANDS": ""}, limits.BANDS
    yield "pca", clean, {"BANDS": "1-999999999"}, limits.BANDS
    yield "standfeatures", with_bands(1501), {}, 1500
    formula = "x = band1" + "+1" * limits.FORMULA
    yield "indices", clean, {"FORMULAS": formula}, limits.FORMULA
    yield "indices", clean, {"FORMULAS": "x = " + "-" * 900 + "band1"}, limits.FORMULA_DEPTH
    metadata = Path(temporary("MTL.txt"))
    metadata.write_bytes(b" " * (limits.METADATA_BYTES + 1))
    yield "reflectance", clean, {"METADATA": metadata, "GAINS": ""}, limits.METADATA_BYTES
    yield "applymodel", clean, {"MODEL": swollen_model()}, limits.MODEL_BYTES >> 20
    yield "compare", clean, {"FEATURE_SETS": "GLCM\nfractal", "WINDOWS": "2-200"}, 300


def try_all():
    conftest.pytest_sessionstart()
    call("minimumdistance", Kit())  # the libraries are loaded before the cap is set
    held = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (held + MORE_BYTES, resource.RLIM_INFINITY))
    for tool, kit, settings, limit in cases():
        print(f"\ntrying {tool} {settings!r:.60}", file=sys.stderr, flush=True)
        seconds = int(time.process_time()) + (REFUSAL_SECONDS if limit else RUN_SECONDS)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY))
        try:
            said, _ = None, call(tool, kit, **settings)
        except QgsProcessingException as error:
            said = str(error)
        print(json.dumps([f"{tool} {settings!r:.60}", limit, said]), flush=True)
    conftest.QgsProject.instance().clear()
    conftest.PLUGIN.unload()
    conftest.APPLICATION.exitQgis()


def test_each_limit_can_be_reached_and_is_named_when_passed():
    child = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=False)
    assert child.returncode == 0, child.stderr[-2000:]
    found = [json.loads(line) for line in child.stdout.splitlines() if line.startswith('["')]
    assert len(found) > 3 * len(NUMBERS)
    wrong = [
        (case, said)
        for case, limit, said in found
        if (f"{limit:,}" not in str(said) or "Traceback" in said if limit else said)
    ]
    assert not wrong, "\n".join(map(str, wrong))


def test_the_manual_states_each_limit():
    page = (ROOT / "docs" / "inputs.md").read_text(encoding="utf-8")
    stated = {int(n.replace(",", "")) for n in re.findall(r"(?m)\| ([\d,]+)[ \w]* \|$", page)}
    values = {value for name, value in vars(limits).items() if name.isupper()}
    assert values - stated == {limits.MODEL_BYTES}
    assert limits.MODEL_BYTES >> 20 in stated


if __name__ == "__main__":
    try_all()
