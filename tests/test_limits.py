"""Each limit of docs/inputs.md, in a child process with a cap on its memory and processor time."""

import json
import re
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import conftest
import numpy as np
from qgis.core import QgsProcessingException
from stand_support import write_csv
from support import ROOT, box, temporary, write_raster
from tool_calls import Kit, call

from canopymap.algorithms import limits
from canopymap.algorithms.model.file import load_model, save_model

MORE_BYTES, REFUSAL_SECONDS, RUN_SECONDS = 1500 << 20, 10, 120
HUGE = 2**31 - 1
EIGHT_MEASURES = [
    "contrast",
    "dissimilarity",
    "homogeneity",
    "ASM",
    "entropy",
    "mean",
    "variance",
    "correlation",
]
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
    ("randomforest", "TREES", limits.TREES, HUGE),
    ("kmeans", "CLUSTERS", limits.CLASSES, HUGE),
]


def holding(values, **more):
    return Kit(lambda _, **placing: write_raster(values, **placing), **more)


def with_classes(count):
    rows = [(box(n // 30, n % 30, n // 30 + 1, n % 30 + 1), f"c{n // 3}") for n in range(3 * count)]
    return Kit(edit=lambda _: rows)


def with_bands(count):
    return holding(np.random.default_rng(0).integers(1, 999, (count, 4, 4), np.uint16))


def with_plot(width):
    values = np.random.default_rng(0).integers(1, 999, (1, 9, 1100), np.uint16)
    return holding(values, edit=lambda _: [(box(2, 0, 4, width), "a")])


def predictors(count):
    columns = {f"p{n}": own for n, own in enumerate(np.random.default_rng(0).random((count, 30)))}
    table = write_csv({**columns, "volume": range(30)})
    return {"INPUT": table, "PREDICTORS": list(columns), "CATEGORIES": []}


def categories(count):
    rows = range(4 * count)
    return {"INPUT": write_csv({"age": rows, "class": [n // 4 for n in rows], "volume": rows})}


def metadata(size):
    path = Path(temporary("MTD.xml"))
    path.write_bytes(b"<QUANTIFICATION_VALUE>10000</QUANTIFICATION_VALUE>".ljust(size))
    return {"METADATA": path, "GAINS": "", "INPUT": with_bands(4).image}


def model_of(megabytes):
    """Nearest neighbours among rows that unpack to just under this size, and a row to predict."""
    # The child process finds numba only after the plugin has started.
    from canopymap.algorithms.estimators.neighbours import NeighbourMean

    path = call("regression", Kit(), **predictors(256), LEARNER=["k-NN"], MODEL=temporary("m.zip"))
    model, count = load_model(path["MODEL"]), ((megabytes << 20) - (1 << 19)) // (4 * 256 + 8)
    predictor = NeighbourMean(np.broadcast_to(np.float32(0), (256, count)), np.zeros(count), 1)
    with mock.patch.object(limits, "MODEL_BYTES", HUGE):
        save_model(
            replace(model, estimator=replace(model.regression, predictor=predictor)), path["MODEL"]
        )
    return {"MODEL": path["MODEL"], "INPUT": write_csv({f"p{n}": [1] for n in range(256)})}


def combinations(count):
    """Of features that are quick to compute: six sets in each of 50 windows, and bands alone."""
    sets = [f"window statistics{more}" for more in ("", "+bands", "+GLCM", "+bands+GLCM")] + [
        "GLCM",
        "GLCM+bands",
    ]
    return {
        "FEATURE_SETS": ";".join(sets + ["bands"] * (count - 300)),
        "WINDOWS": "3-52",
        "TEXTURE_BANDS": "1",
    }


def formula(text):
    return {"FORMULAS": f"x = {text}"}


# The tool, the limit, and the kit or the settings that reach a given size.
SIZES = [
    ("minimumdistance", limits.CLASSES, with_classes),
    (
        "cleanmap",
        limits.CLASSES,
        lambda n: holding(np.arange(900, dtype="u2").reshape(30, 30) % n + 1),
    ),
    ("regression", limits.CLASSES, categories),
    ("regression", 1000, predictors),
    ("hierarchical", limits.VALUE, lambda n: {"RULES": f"band1 > 1400 -> 3\n-> {n}"}),
    ("histogrampeaks", limits.LEVELS, lambda n: {"BINS": n, "BANDS": "1-2"}),
    ("stack", limits.BANDS, with_bands),
    (
        "glcm",
        limits.BANDS,
        lambda n: {"INPUT": with_bands(-(-n // 8)).image, "BANDS": "", "MEASURES": EIGHT_MEASURES},
    ),
    (
        "cleanspectra",
        limits.BANDS,
        lambda n: {"INPUT": with_bands(limits.BANDS).image, "KEEP": f"1-{n}"},
    ),
    ("standfeatures", 1500, lambda n: {"INPUT": with_bands(n).image, "FEATURES": ["bands"]}),
    ("growsamples", 1000, with_plot),
    ("indices", limits.FORMULA, lambda n: formula("band1 + 0.".ljust(n, "1"))),
    ("indices", limits.FORMULA_DEPTH, lambda n: formula("-" * n + "band1")),
    ("reflectance", limits.METADATA_BYTES, metadata),
    ("applyregression", limits.MODEL_BYTES >> 20, model_of),
    (
        "stratifiedsample",
        1_000_000,
        lambda n: {"INPUT": write_raster(np.ones((1001, 1000), "u1")), "COUNT": n},
    ),
    ("compare", 300, combinations),
]


def cases():
    """(tool, kit, settings, the limit that the refusal names, or None for a run that works)."""
    clean = Kit()
    for tool, name, limit, far in NUMBERS:
        yield from ((tool, clean, {name: value}, limit) for value in (limit + 1, far))
        yield tool, clean, {name: limit}, None
    for tool, limit, sized in SIZES:
        for made, named in ((sized(limit), None), (sized(limit + 1), limit)):
            yield (tool, made, {}, named) if isinstance(made, Kit) else (tool, clean, made, named)
    yield "histogrampeaks", clean, {"BINS": HUGE}, limits.LEVELS
    yield "stratifiedsample", clean, {"COUNT": HUGE}, 1_000_000
    yield "pca", clean, {"BANDS": "1-999999999"}, limits.BANDS
    yield "indices", clean, formula("-" * 900 + "band1"), limits.FORMULA_DEPTH


def try_all():
    conftest.pytest_sessionstart()
    call("minimumdistance", Kit())  # the libraries are loaded before the cap is set
    for tool, kit, settings, limit in cases():
        print(f"\ntrying {tool} {settings!r:.60}", file=sys.stderr, flush=True)
        held = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (held + MORE_BYTES, resource.RLIM_INFINITY))
        seconds = int(time.process_time()) + (REFUSAL_SECONDS if limit else RUN_SECONDS)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY))
        try:
            said, _ = None, call(tool, kit, **settings)
        except QgsProcessingException as error:
            said = str(error)
        print(json.dumps([f"{tool} {settings!r:.60}", limit, said]), flush=True)
    conftest.pytest_unconfigure()


def test_each_limit_can_be_reached_and_is_named_when_passed():
    child = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=False)
    assert child.returncode == 0, child.stderr[-2000:]
    found = [json.loads(line) for line in child.stdout.splitlines() if line.startswith('["')]
    assert len(found) > 3 * len(NUMBERS) + 2 * len(SIZES)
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
