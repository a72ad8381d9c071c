"""Outputs and model files when things go wrong."""

import io
import json
import os
import resource
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import QgsProcessingException
from support import (
    IMAGE,
    POLYGONS,
    STRIPES_TRUTH,
    Log,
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
from canopymap.algorithms.jobs.features import FeatureRun, write_glcm
from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.raster.scene import Scene


@pytest.fixture
def earlier(tmp_path):
    """An earlier output, which must be the folder's only file, and intact, when the test ends."""
    path = tmp_path / "out.tif"
    path.write_bytes(b"earlier")
    yield path
    assert os.listdir(tmp_path) == ["out.tif"]
    assert path.read_bytes() == b"earlier"


@pytest.mark.parametrize("at_percent", [1, 15, 40, 70])
def test_cancelling_leaves_nothing(earlier, at_percent):
    log = Log()
    log.progressChanged.connect(lambda percent: percent >= at_percent and log.cancel())
    outputs = {
        "OUTPUT": earlier,
        "MODEL": earlier.with_name("m"),
        "REPORT": earlier.with_name("r.html"),
    }
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("randomforest", log, INPUT=IMAGE, TRAINING=POLYGONS, FIELD="class", TREES=20, **outputs)


@pytest.mark.parametrize("room", [100, 200_000])
def test_a_full_disk_leaves_nothing(earlier, room):
    run("glcm", INPUT=IMAGE, BANDS="1")  # compiles, and fills the kernel cache, while there is room
    before, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.raises(QgsProcessingException, match="Could not write"):
            run("glcm", INPUT=IMAGE, BANDS="1", OUTPUT=earlier)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_truncated_input_leaves_nothing(earlier):
    path = temporary("cut.tif")
    gdal.Translate(path, IMAGE, format="COG")
    os.truncate(path, os.path.getsize(path) // 2)
    with pytest.raises(QgsProcessingException, match="Could not read the raster 'cut'"):
        run("pca", INPUT=path, OUTPUT=earlier)


def test_an_output_that_is_an_input_is_refused(tmp_path):
    image = write_raster(stripes(), tmp_path / "image.tif")
    gdal.Translate(str(tmp_path / "image.vrt"), image)
    (tmp_path / "link.tif").symlink_to(image)
    for source, target in (
        (image, image),
        (tmp_path / "image.vrt", image),
        (image, tmp_path / "link.tif"),
    ):
        with pytest.raises(QgsProcessingException, match="is also an input"):
            run("pca", INPUT=source, OUTPUT=target)
    with pytest.raises(QgsProcessingException, match="Two outputs"):
        run("pca", INPUT=image, OUTPUT=tmp_path / "x.tif", MODEL=tmp_path / "x.tif")
    np.testing.assert_array_equal(read(image), stripes())


def test_no_stale_side_file_survives(tmp_path):
    for name in ("out.tif", "out.tif.aux.xml", "out.tif.ovr", "out.qml", "other.qml"):
        (tmp_path / name).write_text("stale")
    run("pca", INPUT=IMAGE, OUTPUT=tmp_path / "out.tif")
    assert sorted(os.listdir(tmp_path)) == ["other.qml", "out.tif"]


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


def test_two_jobs_at_once():
    def job(path):
        write_glcm(FeatureRun(Scene(IMAGE), path), "4")
        return read(path)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(job, [temporary("a.tif"), temporary("b.tif")])
    np.testing.assert_array_equal(first, second)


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
