"""A model changed in its JSON or its arrays gives a result or a message, whatever it holds."""

import copy
import io
import json
import os
import random
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support import temporary, write_raster
from tool_calls import VALUES, Kit, call

from canopymap.algorithms import stored
from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.jobs.apply import apply_model
from canopymap.algorithms.mapping.writing import MapPaths
from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.registry import FEATURES

ROUNDS = int(os.environ.get("CANOPYMAP_FUZZ_ROUNDS", "25"))
KIT = Kit()
RELEASED = Path(__file__).with_name("models") / "stands" / "v1-xgboost-qgis344.canopymodel"
_ALL = {"FEATURES": list(FEATURES), "TEXTURE_BANDS": "1", "RADII": "2"}
MODELS = {
    "every feature": (
        "minimumdistance",
        {**_ALL, "FEATURES": [name for name in FEATURES if name != "indices"]},
    ),
    "views": ("classify", {}),
    "scale views": ("classify", {"OBJECT_SIZE": 60}),
    "committee": ("c50", {"TRIALS": 2}),
    "rules": ("hierarchical", {"LEARNER": "maximum likelihood"}),
    "neighbours": ("knn", {}),
    "boosting": ("gradientboosting", {"ROUNDS": 2}),
    "machine": ("svm", {}),
    "density": ("detectspecies", {"METHOD": "local outlier factor"}),
    "histogram": ("histogrampeaks", {}),
    "spectra": ("transformspectra", {"TRANSFORM": "both"}),
    "formula": ("indices", {"SCALE": 0.0001}),
    "fractal": ("fractal", {"STRETCH": True}),
    "network": ("networkfeatures", {}),
    "crowns": ("treecrowns", {}),
    "aspect": ("standfeatures", {"DEM": "dem"}),
    "fallback": ("minimumdistance", {"DEM": "dem"}),
    "categories": ("minimumdistance", {"EXTRA": "codes"}),
    "objects": ("classifyobjects", {"DEM": "dem", "LEARNER": "minimum distance"}),
    "ridge": ("regression", {"LEARNER": ["ridge"]}),
    "neighbour mean": ("regression", {"LEARNER": ["k-NN"]}),
    "blend": ("regression", {"LEARNER": ["stack"]}),
}
_ODD = [None, True, "", "x", [], {}, 0, 1, -1, 2, 7, 0.5, 255, 10**6, 2**63, 10**400]
_ODD += [1e-320, 1e300, -1e300, float("nan"), float("inf"), "\ud800", "a\0b"]


@cache
def dem():
    return write_raster(VALUES["image"][0])


@cache
def codes():
    """A categorical layer, and a second date with a cloud."""
    cloudy = VALUES["image"].copy()
    cloudy[:, 20:30, 20:70] = 0
    return [write_raster(VALUES["quality"], names=["SCL"]), write_raster(cloudy, nodata=0)]


@cache
def unpacked(name):
    return contents(RELEASED if name == "released XGBoost" else trained(*MODELS[name]))


def trained(tool, settings):
    layers = {"DEM": dem, "EXTRA": codes}
    settings = {k: layers[k]() if k in layers else v for k, v in settings.items()}
    if tool == "regression":
        stands = call("standfeatures", KIT, MODEL=temporary("recipe.canopymodel"))
        settings.update(INPUT=stands["OUTPUT"], RECIPE=stands["MODEL"], CATEGORIES=[])
        settings.update(PREDICTORS=["Band_1_mean", "Band_2_mean"])
    return call(tool, KIT, **settings, MODEL=temporary("m.canopymodel"))["MODEL"]


def contents(path):
    with zipfile.ZipFile(path) as archive:
        arrays = [member for member in archive.namelist() if member != "model.json"]
        loaded = {member: np.load(io.BytesIO(archive.read(member))) for member in arrays}
        return json.loads(archive.read("model.json")), loaded


def packed(manifest, arrays):
    path = Path(temporary("m.canopymodel"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(manifest))
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                np.save(member, array)
    return str(path)


def places(node):
    """(holder, key) of every value, but only of the first few in a long list."""
    for key in node if isinstance(node, dict) else range(min(len(node), 4)):
        yield node, key
        if isinstance(node[key], (dict, list)) and key != "scores":
            yield from places(node[key])


def changed_array(array, chance):
    way = chance.randrange(6)
    if way == 0 or not array.size:
        return array.astype(chance.choice(["<f2", "<f4", "<f8", ">f4", "<i8", "u1", "?", "U2"]))
    if way == 1:
        return chance.choice([array[:0], array[1:], array[..., 1:], array.T, array[None], array[0]])
    if way == 2:
        return np.concatenate([array, array], chance.choice([0, -1]))
    odd = [np.nan, np.inf, -np.inf, 1e38, -1e38, 1e300] if array.dtype.kind == "f" else []
    value = np.array(chance.choice([0, -1, 3, 255, 2**31 - 1, *odd])).astype(array.dtype)
    array = array.copy()
    array.flat[slice(None) if way == 3 else chance.randrange(array.size)] = value
    return array


def mutant(name, seed):
    """The path of the model with one change, and what that was."""
    chance, (manifest, arrays) = random.Random(seed), copy.deepcopy(unpacked(name))
    found = list(places(manifest["model"]))
    holder, key = chance.choice(found)
    value, way = holder[key], chance.random()
    if isinstance(value, str) and value in arrays and way < 0.9:
        arrays[value] = np.asarray(changed_array(arrays[value], chance))
        return packed(manifest, arrays), f"{key} = {arrays[value]!r:.80}"
    if way < 0.1:
        del holder[key]
        return packed(manifest, arrays), f"no {key}"
    alike = [h[k] for h, k in found if type(h[k]) is type(value)]
    alike += [value * 2, value[1:], value[::-1]] if isinstance(value, list) else []
    odd = [each for each in _ODD if isinstance(each, str) == isinstance(value, str)]
    holder[key] = copy.deepcopy(chance.choice(alike if way < 0.4 else odd))
    return packed(manifest, arrays), f"{key} = {holder[key]!a:.80}"


def apply(path):
    apply_model(Scene(KIT.image, codes(), dem()), load_model(path), MapPaths(temporary("map.tif")))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_a_changed_model_gives_a_result_or_a_message(name):
    if name != "aspect":  # it has no regression, so it is only loaded
        apply(packed(*unpacked(name)))
    faults = []
    for seed in range(ROUNDS):
        path, change = mutant(name, seed)
        try:
            apply(path)
        except CanopyError:
            continue
        except Exception as error:
            faults.append(f"seed {seed}: {change}: {error!r:.120}")
    assert not faults, "\n" + "\n".join(faults)


@pytest.mark.filterwarnings("ignore")
def test_changed_bytes_of_xgboost_give_a_result_or_a_message():
    manifest, arrays = unpacked("released XGBoost")
    member, refusals = manifest["model"]["regression"]["predictor"]["ubjson"], 0
    for seed in range(4 * ROUNDS):
        chance, changed = np.random.default_rng(seed), arrays[member].copy()
        changed[chance.integers(changed.size, size=2)] = chance.integers(256, size=2)
        try:
            regression = load_model(packed(manifest, {**arrays, member: changed})).regression
            assert regression.predict(chance.normal(size=(len(regression.names), 9))).shape == (9,)
        except CanopyError as error:
            assert "is damaged" in str(error)
            refusals += 1
    assert 0 < refusals < 4 * ROUNDS


def test_every_kind_is_tried():
    load_model(packed(*unpacked("views")))  # registers every kind
    held = (place for name in (*MODELS, "released XGBoost") for place in places(unpacked(name)[0]))
    tried = {holder[key] for holder, key in held if key == "kind"}
    assert set(stored._KINDS) - tried == set()
