"""Pretrained networks, with the real weights of ResNet-18, which `./dev test` installs."""

import json
import shutil
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProcessingException
from scipy import ndimage
from support import (
    box,
    read,
    read_valid,
    run,
    scratch_layer,
    temporary,
    use_tiles_of,
    write_raster,
)
from tool_calls import Kit, call

from canopymap.algorithms.features.encoder import encoder
from canopymap.algorithms.features.resnet import Graph
from canopymap.algorithms.model.file import load_model, save_model
from canopymap.algorithms.networks import FOLDER_VARIABLE, RESNET_18
from canopymap.ui.setup_dialog import SetupDialog

FINE = (500000, 0.1, 0, 5000000, 0, -0.1)
TRUTH = np.tile(np.repeat([1, 2], 150), (200, 1))


def pixels():
    """Two covers of one colour: the left has horizontal rows, and the right vertical ones."""
    rows, columns = np.indices(TRUTH.shape)
    pattern = 40 * np.sin(np.where(TRUTH == 1, rows, columns))
    return (120 + pattern + np.random.default_rng(0).normal(0, 12, (3, *TRUTH.shape))).astype("f4")


@cache
def image():
    return write_raster(pixels(), transform=FINE, names=["red", "green", "blue"])


def training():
    sites = [
        (box(top, left, top + 24, left + 24, FINE), name)
        for top in (10, 90, 165)
        for left, name in ((10, "a"), (100, "a"), (175, "b"), (265, "b"))
    ]
    return {"INPUT": image(), "TRAINING": scratch_layer(sites), "FIELD": "class"}


@cache
def features():
    return run("networkfeatures", INPUT=image(), COMPONENTS=6, MODEL=temporary("m.canopymodel"))


@pytest.fixture
def empty_folder(monkeypatch, tmp_path):
    """Switches to an empty folder of networks, and gives the path of the real weights."""
    features()
    weights = RESNET_18.path
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "networks"))
    return weights


def test_the_graph_agrees_with_resnet_written_in_numpy():
    data = RESNET_18.read()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])

    def weights(name):
        shape, offset = header[name]["shape"], start + header[name]["data_offsets"][0]
        return np.frombuffer(data, "<f4", np.prod(shape), offset).reshape(shape)

    def windows(x, size, stride):
        padded = np.pad(x, [(0, 0), *[(size // 2,) * 2] * 2])
        found = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))
        return found[:, ::stride, ::stride]

    def layer(x, name, norm, stride=1):
        kernel = weights(f"{name}.weight")
        x = np.tensordot(kernel, windows(x, kernel.shape[2], stride), ([1, 2, 3], [0, 3, 4]))
        keys = ("running_mean", "running_var", "weight", "bias")
        mean, variance, gain, bias = (weights(f"{norm}.{key}")[:, None, None] for key in keys)
        return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias

    def block(x, at, stride=1):
        inner = layer(x, f"{at}.conv1", f"{at}.bn1", stride).clip(0)
        kept = x if stride == 1 else layer(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
        return (kept + layer(inner, f"{at}.conv2", f"{at}.bn2")).clip(0)

    given = np.random.default_rng(0).normal(size=(3, 96, 96)).astype("f4")
    stem = windows(layer(given, "conv1", "bn1", 2).clip(0), 3, 2).max(axis=(3, 4))
    first = block(block(stem, "layer1.0"), "layer1.1")
    second = block(block(first, "layer2.0", 2), "layer2.1")
    for found, wanted in zip(encoder(RESNET_18).run(given), (first, second)):
        np.testing.assert_allclose(found, wanted, atol=1e-4 * wanted.max())


def test_tiles_and_saving_change_nothing():
    wanted, model = read(features()["OUTPUT"]), features()["MODEL"]
    assert wanted.shape == (6, *TRUTH.shape)
    assert Path(model).stat().st_size < 100_000
    use_tiles_of(100)
    np.testing.assert_array_equal(
        read(run("applymodel", INPUT=image(), MODEL=model)["OUTPUT"]), wanted
    )
    again = run("networkfeatures", INPUT=image(), COMPONENTS=6)
    np.testing.assert_array_equal(read(again["OUTPUT"]), wanted)


def test_there_is_no_seam_between_cells():
    steps = np.abs(np.diff(read(features()["OUTPUT"])[:, :, 240:272], axis=2)).mean(axis=(0, 1))
    assert steps[15] < 1.5 * np.median(steps)


def test_colours_are_found_by_role_and_nodata_stays_nodata():
    turned = write_raster(pixels()[::-1], transform=FINE, names=["blue", "green", "red"])
    found = run("networkfeatures", INPUT=turned, COMPONENTS=6)
    np.testing.assert_array_equal(read(found["OUTPUT"]), read(features()["OUTPUT"]))
    holed = pixels()
    holed[:, 50:90, 240:280] = np.nan
    found = run("networkfeatures", INPUT=write_raster(holed), BANDS="2", COMPONENTS=3)
    np.testing.assert_array_equal(np.isnan(read_valid(found["OUTPUT"])), np.isnan(holed))


def test_an_own_encoder(empty_folder, tmp_path):
    graph, path = Graph(), tmp_path / "mean of red.onnx"
    kernel = np.zeros((1, 3, 4, 4))
    kernel[0, 0] = 1 / 16
    path.write_bytes(
        graph.serialised([graph.node("Conv", "image", graph.constant(kernel), strides=[4, 4])])
    )
    smooth = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(3, 120, 300)), (0, 9, 9))
    given = {"INPUT": write_raster(smooth)}
    result = run("networkfeatures", **given, NETWORK_FILE=path, MODEL=temporary("m.canopymodel"))
    found, inner = read(result["OUTPUT"]), np.s_[4:-4, 4:-4]
    assert np.corrcoef(found[inner].ravel(), smooth[0][inner].ravel())[0, 1] > 0.999

    shutil.rmtree(tmp_path / "networks")
    with pytest.raises(QgsProcessingException, match=r"'mean of red\.onnx' are not installed"):
        run("applymodel", **given, MODEL=result["MODEL"])
    run("installpackages", WEIGHTS=tmp_path)
    np.testing.assert_array_equal(
        read(run("applymodel", **given, MODEL=result["MODEL"])["OUTPUT"]), found
    )

    path.write_bytes(b"not a network")
    with pytest.raises(QgsProcessingException, match="is not an ONNX encoder"):
        run("networkfeatures", **given, NETWORK_FILE=path)


def test_missing_weights_are_not_downloaded_and_a_folder_installs_them(empty_folder, tmp_path):
    for tool, given in (
        ("classify", {**training(), "NETWORK": "ResNet-18"}),
        ("applymodel", {"INPUT": image(), "MODEL": features()["MODEL"]}),
    ):
        with pytest.raises(QgsProcessingException, match="tick ResNet-18 and press Install"):
            run(tool, **given)
    dialog = SetupDialog()
    assert not dialog.install_button.isEnabled()
    dialog.optional["ResNet-18"].click()
    assert dialog.install_button.isEnabled()

    with pytest.raises(QgsProcessingException, match="has no file called"):
        run("installpackages", OPTIONAL=["ResNet-18"], WEIGHTS=tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(QgsProcessingException, match="does not hold the weights of ResNet-18"):
        run("installpackages", OPTIONAL=["ResNet-18"], WEIGHTS=tmp_path)
    assert not RESNET_18.path.exists()
    shutil.copy(empty_folder, tmp_path / "model.safetensors")
    run("installpackages", OPTIONAL=["ResNet-18"], WEIGHTS=tmp_path)
    assert SetupDialog().optional["ResNet-18"].text() == "ResNet-18 is installed"

    RESNET_18.path.write_bytes(b"damaged")
    with pytest.raises(QgsProcessingException, match="wrong checksum"):
        run("applymodel", INPUT=image(), MODEL=features()["MODEL"])
    assert SetupDialog().optional["ResNet-18"].isEnabled()  # as that message advises


def test_without_onnx_runtime_the_message_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(QgsProcessingException, match="OPTIONAL=ResNet-18"):
        run("networkfeatures", INPUT=image(), NETWORK_FILE=image())


def test_a_model_cannot_name_a_path():
    model, path = load_model(features()["MODEL"]), temporary("m.canopymodel")
    steps = (replace(model.recipe.steps[0], sha256=image()),)
    save_model(replace(model, recipe=replace(model.recipe, steps=steps)), path)
    with pytest.raises(QgsProcessingException, match=r"checksum .* is damaged"):
        run("applymodel", INPUT=image(), MODEL=path)


@pytest.mark.parametrize("tool", ["classify", "detectspecies"])
def test_the_network_votes(tool):
    """The other views cannot tell the direction of the rows."""
    target = {"TARGET": "a"} if tool == "detectspecies" else {}
    tested = scratch_layer([(box(50, 50, 70, 70, FINE), "a"), (box(50, 220, 70, 240, FINE), "b")])
    model = temporary("m.canopymodel")
    result = run(tool, **training(), **target, VALIDATION=tested, NETWORK="ResNet-18", MODEL=model)
    found = read(result["OUTPUT"])
    assert np.mean((found == 1) == (TRUTH == 1)) > (0.75 if target else 0.85)
    assert "30% of the vote" in result["log"]
    assert load_model(model).classifier.predictor.weights[-1] == pytest.approx(0.3)
    np.testing.assert_array_equal(
        read(run("applymodel", INPUT=image(), MODEL=model)["OUTPUT"]), found
    )


def test_the_log_says_when_the_network_is_not_used():
    assert "ResNet-18 is not used" in call("classify", Kit(), NETWORK="ResNet-18")["log"]


def test_as_features_of_another_classifier():
    result = run("randomforest", **training(), FEATURES=["pretrained network"], TREES=20)
    assert np.mean(read(result["OUTPUT"]) == TRUTH) > 0.9
