"""Outputs and model files when things go wrong."""

import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import QgsProcessingException
from support import (
    IMAGE,
    STRIPES_TRUTH,
    classes_of,
    read,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    write_raster,
)

from canopymap.algorithms import limits
from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.model.file import load_model


def test_an_input_is_known_behind_a_link_or_a_vrt(tmp_path):
    image = write_raster(stripes(), tmp_path / "image.tif")
    gdal.Translate(str(tmp_path / "image.vrt"), image)
    (tmp_path / "link.tif").symlink_to(image)
    for source, target in (
        (tmp_path / "image.vrt", image),
        (image, tmp_path / "link.tif"),
    ):
        with pytest.raises(QgsProcessingException, match="is also an input"):
            run("pca", INPUT=source, OUTPUT=target)
    with pytest.raises(QgsProcessingException, match="Two outputs"):
        run("pca", INPUT=image, OUTPUT=tmp_path / "x.tif", MODEL=tmp_path / "X.tif")
    np.testing.assert_array_equal(read(image), stripes())


def test_output_formats(tmp_path):
    settings = {
        "INPUT": write_raster(stripes()),
        "TRAINING": scratch_layer(stripe_sites()),
        "FIELD": "class",
        "TREES": 9,
    }
    for extension in ("img", "dat", "png"):
        output = run("randomforest", **settings, OUTPUT=tmp_path / f"map.{extension}")["OUTPUT"]
        np.testing.assert_array_equal(read(output), STRIPES_TRUTH)
        assert classes_of(output) == {1: "a", 2: "b", 3: "c"}
    assert not list(tmp_path.glob("*.tif*"))
    with pytest.raises(QgsProcessingException, match="cannot hold this result exactly"):
        run("randomforest", **settings, OUTPUT=tmp_path / "lossy.jpg")
    dataset = gdal.Open(run("pca", INPUT=IMAGE)["OUTPUT"])
    assert dataset.GetRasterBand(1).GetBlockSize() == [256, 256]
    assert dataset.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE")


@pytest.fixture(scope="module")
def model_bytes():
    settings = {
        "INPUT": write_raster(stripes()),
        "TRAINING": scratch_layer(stripe_sites()),
        "FIELD": "class",
    }
    model = run("randomforest", **settings, TREES=3, FEATURES=["GLCM"], MODEL="TEMPORARY_OUTPUT")[
        "MODEL"
    ]
    return Path(model).read_bytes()


def repacked(original, change):
    with zipfile.ZipFile(io.BytesIO(original)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("model.json"))
    change(manifest, members)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {"model.json": json.dumps(manifest), **members}.items():
            archive.writestr(name, content)
    return packed.getvalue()


def load(content):
    path = Path(temporary("m.canopymodel"))
    path.write_bytes(content)
    return load_model(path)


def test_bad_model_files_say_which_they_are(model_bytes, monkeypatch, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    pickled = io.BytesIO()
    np.save(pickled, np.array([Trap()], object))
    cases = [
        (Path(IMAGE).read_bytes(), "not a CanopyMap model"),
        (repacked(model_bytes, lambda m, _: m.update(format="other")), "not a CanopyMap model"),
        (repacked(model_bytes, lambda m, _: m.update(version=99)), "newer CanopyMap"),
        (
            repacked(model_bytes, lambda m, _: m["model"]["recipe"]["steps"][0].update(kind="x")),
            "newer CanopyMap",
        ),
        (model_bytes[:-200], "damaged"),
        (
            repacked(
                model_bytes, lambda m, _: m["model"]["recipe"]["steps"][1].update(windows=[9999])
            ),
            "damaged",
        ),
        (
            repacked(
                model_bytes, lambda _, files: files.update({"arrays/0.npy": pickled.getvalue()})
            ),
            "damaged",
        ),
    ]
    for content, message in cases:
        with pytest.raises(CanopyError, match=message):
            load(content)
    assert not (tmp_path / "sprung").exists()
    monkeypatch.setattr(limits, "MODEL_BYTES", 1000)
    with pytest.raises(CanopyError, match="unpacked; the limit"):
        load(model_bytes)


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_a_changed_byte_is_noticed_or_harmless(model_bytes, place, change):
    damaged = bytearray(model_bytes)
    damaged[place % len(damaged)] ^= change
    try:
        found = load(damaged).classifier.predictor
    except CanopyError:
        return
    np.testing.assert_array_equal(found.threshold, load(model_bytes).classifier.predictor.threshold)


@pytest.mark.parametrize(
    "model", sorted(Path(__file__).with_name("models").glob("*.canopymodel")), ids=lambda p: p.stem
)
def test_saved_models_give_their_saved_maps(model):
    """Each was saved by a release, under the QGIS in its name. Never regenerate them."""
    found = read(run("applymodel", INPUT=IMAGE, MODEL=model)["OUTPUT"])
    assert np.mean(found != read(model.with_suffix(".tif"))) < 1e-4
