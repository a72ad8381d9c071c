"""Whatever is typed into a tool gives a result or a message."""

import os
import random
import re

import pytest
from qgis.core import QgsProcessingException
from tool_calls import CALLS, Kit, algorithm, call

from canopymap.algorithms.raster.bands import pick_bands

ROUNDS = int(os.environ.get("CANOPYMAP_FUZZ_ROUNDS", "25"))
KIT = Kit(labels=("oak", "ash", "water"))
_PIECES = [*" ,;:.-–+*/^()[]<>=\"'\n\t\0\\%{}", "->", "→", "，", "²", "٣", "①", "\xa0", "森", "e"]
_PIECES += ["0", "1", "3", "-1", "0.5", "0,5", "256", "65535", "2147483647", "9" * 12, "9" * 5000]
_PIECES += ["1e99", "1e999", "nan", "inf", "nodata", "unclassified", "oak", "Ash", "band1", "band9"]
_PIECES += ["PC1", "PC0", "PC99", " and ", " not ", "slope", "NDVI", "sqrt(", "bands", "GLCM"]
# The tool, its setting, a good text, and what else it needs.
TYPED = [
    ("hierarchical", "RULES", "band1 > 1400 and PC1 < 9 -> water\nband2 < 0 -> 7\n-> oak; ash", {}),
    ("recode", "TABLE", "oak; ash -> 9\nwater -> lake", {}),
    ("recode", "TABLE", "1-2 -> nodata\n3 -> 4", {}),
    ("indices", "FORMULAS", "x = ( band1 - 2 ) / band2", {}),
    ("pca", "BANDS", "1-2, 3", {"COMPONENTS": 1}),
    ("windowstatistics", "BANDS", "PC1, 2", {}),
    ("windowstatistics", "WINDOWS", "3, 5-6", {}),
    ("morphologicalprofile", "RADII", "1; 2", {}),
    ("cleanspectra", "KEEP", "1-2", {}),
    ("polygonize", "CLASSES", "oak; 2", {}),
    ("detectspecies", "TARGET", "oak", {}),
    ("reflectance", "GAINS", "0.1, 0.2, 1e-3", {}),
    ("reflectance", "DATE", "2021-06-30", {"IRRADIANCES": "1500", "SUN_ELEVATION": 40}),
    ("maximumlikelihood", "TYPED_PRIORS", "oak = 0.5; ash = 1; water = 2", {"PRIORS": "typed"}),
    ("compare", "FEATURE_SETS", "bands + window statistics", {}),
    ("regression", "ORDERS", "class: oak, ash, water", {}),
    (
        "regression",
        "GRID",
        "k-NN: neighbours = 3, 5",
        {"LEARNER": ["k-NN"], "TUNING": "grid search"},
    ),
]


def mistyped(text, seed):
    chance = random.Random(seed)
    words = re.findall(r"(?s)\w+|->|.", text)
    for _ in range(chance.randint(1, 2)):
        at = chance.randrange(len(words) + 1)
        words[at : at + chance.randrange(2)] = chance.choices(_PIECES, k=chance.randrange(3))
    return "".join(words)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("tool", "name", "good", "more"), TYPED, ids=[f"{t[0]} {t[1]}" for t in TYPED]
)
def test_mistyped_text(tool, name, good, more):
    assert call(tool, KIT, **more, **{name: good})["OUTPUT"]
    faults = []
    for text in {mistyped(good, seed) for seed in range(ROUNDS)}:
        try:
            call(tool, KIT, **more, **{name: text})
        except QgsProcessingException as error:
            if "Traceback" in str(error):
                faults.append(f"{text!r:.80}: {str(error)[-330:]!r}")
    assert not faults, "\n" + "\n".join(faults)


@pytest.mark.filterwarnings("ignore")
def test_any_number_in_any_setting():
    settings = {
        (setting.name(), setting.help()): (tool, setting)
        for tool in CALLS
        for setting in algorithm(tool).parameterDefinitions()
        if setting.type() == "number"
    }
    faults, kit = [], Kit()
    for tool, setting in settings.values():
        whole = setting.dataType() == setting.Type.Integer
        for value in (0, 2**31 - 1) if whole else (0, -1, 1e-300, 1e300, float("nan")):
            try:
                call(tool, kit, **{setting.name(): value})
            except QgsProcessingException as error:
                if "Traceback" in str(error):
                    faults.append(f"{tool} {setting.name()} = {value}: {str(error)[-200:]!r}")
    assert len(settings) > 30
    assert not faults, "\n" + "\n".join(faults)


@pytest.mark.parametrize("name", ["2019", "2021-06-30", "pan, June"])
def test_a_layer_named_like_a_list_can_be_picked(name):
    assert pick_bands(name, {1: "2", 2: "red", 3: name}, "Bands") == [name]
    assert pick_bands("2", {1: "2", 2: "red", 3: name}, "Bands") == ["red"]
