"""A raster that is still open when QGIS exits crashes it, and on Windows cannot be replaced."""

import gc
import os
import time
import weakref
from pathlib import Path

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas
from support import POLYGONS, Log, read, run, stripes, temporary, write_raster
from tool_calls import CALLS, Kit, algorithm, arguments, call, outputs_of
from windows import in_background, open_files, windows  # noqa: F401
from workflows.small import small_inputs

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.estimators.clusters import KMeans
from canopymap.algorithms.features.choice import FeatureChoice
from canopymap.algorithms.jobs.cluster import cluster
from canopymap.algorithms.jobs.features import FeatureRun
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.raster.source import Source
from canopymap.ui.full_run import FullRun, add_map
from canopymap.ui.session import Session

KIT = Kit()
TABLE = QgsProcessing.SourceType.TypeVector
pytestmark = pytest.mark.usefixtures("windows")


def test_a_job_lets_go_of_its_rasters_without_the_garbage_collector():
    def job():
        finer = write_raster(stripes()[0], transform=(500000, 7, 0, 5000000, 0, -7))
        scene = Scene(write_raster(stripes()), [finer])
        cluster(
            FeatureRun(scene, temporary("c.tif")),
            KMeans(),
            FeatureChoice(["morphological profile"]),
        )
        return [weakref.ref(layer.raster) for layer in scene.layers.values()]

    job()  # compiling leaves cycles of numba's own
    gc.disable()
    try:
        assert [raster() for raster in job()] == [None, None]
    finally:
        gc.enable()


def contents(folder):
    """Without the statistics that QGIS saves whenever it closes a raster."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".xml"}


def load(path):
    raster = str(path).endswith(".tif") or str(path).startswith("GPKG:")
    layer = (QgsRasterLayer if raster else QgsVectorLayer)(str(path), "earlier")
    assert layer.isValid()
    if not raster:
        list(layer.getFeatures())  # QGIS keeps this connection in a pool
    return QgsProject.instance().addMapLayer(layer)


def shown_values(layer):
    block = layer.dataProvider().block(1, layer.extent(), layer.width(), layer.height())
    return {block.value(row, column) for row in range(0, 60, 7) for column in range(0, 90, 7)}


def earlier_outputs(tool, folder):
    """Paths for all outputs, each holding something that the tool would not write."""
    paths = {}
    for name, ending in outputs_of(tool).items():
        if name in ("CONFIDENCE", "PROBABILITIES", "APPLICABILITY") and tool != "classify":
            continue
        if ending == "gpkg":
            is_table = algorithm(tool).parameterDefinition(name).dataType() == TABLE
            ending = "csv" if is_table else "shp"
        paths[name] = path = folder / f"{name}.{ending}"
        if ending == "tif":
            write_raster(np.zeros((3, 3), "u1"), path)
        elif ending in ("shp", "csv"):
            gdal.VectorTranslate(
                str(path),
                POLYGONS,
                SQLStatement="SELECT geom, 1 AS old, 2 AS older FROM polygons LIMIT 1",
            )
        else:
            path.write_text("earlier")
    return {name: str(path) for name, path in paths.items()}


@pytest.mark.parametrize("tool", CALLS)
def test_every_tool_reports_a_held_file_and_replaces_loaded_layers(tool, tmp_path, monkeypatch):
    monkeypatch.setattr("canopymap.algorithms.staging._PAUSES", ())
    paths = earlier_outputs(tool, tmp_path)
    layers = [load(path) for path in paths.values() if path.endswith((".tif", ".shp", ".csv"))]
    before, log = contents(tmp_path), Log()
    with (
        open(list(paths.values())[-1], "rb"),
        pytest.raises(QgsProcessingException, match="open in another program"),
    ):
        call(tool, KIT, log, **paths)
    assert log.progress() < 50
    assert contents(tmp_path) == before
    assert all(layer.isValid() for layer in layers)

    in_background((tool, arguments(tool, KIT, **paths)))
    for path in map(Path, paths.values()):
        assert path.read_bytes() != before[path.name]
    for layer in layers:
        assert layer.isValid()
        assert layer.name() == "earlier"
        if isinstance(layer, QgsRasterLayer):
            assert layer.width() == 90
        else:
            assert "old" not in layer.fields().names()
            saved = gdal.OpenEx(layer.source())
            assert len(list(layer.getFeatures())) == saved.GetLayer(0).GetFeatureCount()
    assert not [path for path in open_files() if ".canopymap-" in path]
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["map.tif", "map.gpkg", "project.gpkg"])
def test_a_loaded_map_shows_the_new_classes(tmp_path, name):
    if name == "project.gpkg":
        gdal.VectorTranslate(str(tmp_path / name), POLYGONS)
    first = call("minimumdistance", KIT, OUTPUT=tmp_path / name)["OUTPUT"]
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(first))
    assert shown_values(layer) == {1, 2, 3}
    call("minimumdistance", Kit(labels=("7", "8", "9")), OUTPUT=tmp_path / name)
    assert shown_values(layer) == {7, 8, 9}
    assert [entry.label for entry in layer.renderer().classes()] == ["7", "8", "9"]


@pytest.mark.parametrize("name", ["a.gpkg", "a.csv", "a.geojson", "a.shp"])
def test_a_loaded_table_is_reloaded_unless_it_is_being_edited(tmp_path, name):
    layer = load(call("stratifiedsample", KIT, OUTPUT=tmp_path / name)["OUTPUT"])
    call("stratifiedsample", KIT, OUTPUT=tmp_path / name, COUNT=60)
    assert len(list(layer.getFeatures())) == layer.featureCount() == 60
    assert layer.startEditing()
    with pytest.raises(QgsProcessingException, match="is being edited"):
        call("stratifiedsample", KIT, OUTPUT=tmp_path / name)
    assert layer.rollBack()


def test_a_layer_opened_by_its_file_name_is_kept_when_the_file_gains_another(tmp_path):
    path = str(tmp_path / "all.gpkg")
    gdal.Translate(path, KIT.classes)
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(path))
    call("minimumdistance", Kit(labels=("7", "8", "9")), OUTPUT=path)
    assert shown_values(QgsRasterLayer(layer.source())) == shown_values(layer) == {1, 2, 3}


def test_what_an_earlier_run_read_can_be_replaced(tmp_path):
    context, path, shapes = QgsProcessingContext(), tmp_path / "map.tif", tmp_path / "sites.shp"
    for _ in range(2):
        run("polygonize", INPUT=KIT.classes, OUTPUT=shapes)
        run("cleanmap", None, context, INPUT=KIT.classes, OUTPUT=path)
        run("classareas", None, context, INPUT=path)
        run("classareas", INPUT=path, ZONES=shapes)
        with pytest.raises(QgsProcessingException, match="also an input"):
            run("classareas", INPUT=path, ZONES=shapes, OUTPUT=shapes)
    assert read(path).shape == (60, 90)


@pytest.mark.parametrize("failing", range(1, 13))
def test_a_failure_at_any_move_restores_every_output(tmp_path, monkeypatch, failing):
    paths = earlier_outputs("splitsamples", tmp_path)
    layers = [load(path) for path in paths.values()]
    before, replace, moves = contents(tmp_path), os.replace, []

    def flaky(source, target):
        moves.append(source != target)
        if moves[-1] and sum(moves) == failing:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", flaky)
    with pytest.raises(QgsProcessingException, match="Could not write"):
        call("splitsamples", KIT, **paths)
    assert contents(tmp_path) == before
    assert [layer.featureCount() for layer in layers] == [1, 1]


def test_a_geopackage_is_unchanged_if_another_output_fails(tmp_path, monkeypatch):
    path, report = tmp_path / "all.gpkg", tmp_path / "report.html"
    address = call("minimumdistance", KIT, OUTPUT=path)["OUTPUT"]
    before, replace = read(address), os.replace

    def flaky(source, target):
        if source != target and Path(target) == report:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", flaky)
    with pytest.raises(QgsProcessingException, match="Could not write"):
        call("minimumdistance", Kit(labels=("7", "8", "9")), OUTPUT=path, REPORT=report)
    np.testing.assert_array_equal(read(address), before)


def test_the_panel_replaces_its_map(tmp_path):
    path, results = str(tmp_path / "map.tif"), []
    for labels in (("1", "2", "3"), ("7", "8", "9")):
        results.clear()
        full_run = FullRun(
            "canopymap:classify",
            arguments("classify", Kit(labels=labels), OUTPUT=path, VALIDATION=None),
        )
        full_run.ended.connect(results.append)
        while not results:
            QgsApplication.processEvents()
            time.sleep(0.002)
        assert results[0], full_run.feedback.error
        layer = add_map(results[0]["OUTPUT"], None, False)
    assert list(QgsProject.instance().mapLayers().values()) == [layer]
    assert shown_values(layer) == {7, 8, 9}


def workflow_call(name, folder):
    """A workflow's inputs, and a file for each of its outputs."""
    endings = {"rasterDestination": "tif", "sink": "gpkg"}
    (folder / "out").mkdir()
    outputs = {
        each.name(): str(
            folder / "out" / f"{n}.{endings.get(each.type(), each.defaultFileExtension())}"
        )
        for n, each in enumerate(algorithm(name).destinationParameterDefinitions())
    }
    return small_inputs(folder)[name][0], outputs


def test_a_workflow_replaces_and_loads_its_layers(tmp_path):
    name = "foresttypes"
    inputs, outputs = workflow_call(name, tmp_path)
    shown = {key: path for key, path in outputs.items() if path.endswith((".tif", ".gpkg"))}
    asked = {
        k: QgsProcessingOutputLayerDefinition(p, QgsProject.instance()) for k, p in shown.items()
    }
    context = QgsProcessingContext()
    processing.run(algorithm(name), {**inputs, **outputs, **asked}, lambda *_: None, Log(), context)
    assert set(context.layersToLoadOnCompletion()) == set(shown.values())
    layers = [load(path) for path in shown.values()]
    for layer in layers:
        details = context.layerToLoadOnCompletionDetails(layer.source())
        details.postProcessor().postProcessLayer(layer, context, Log())
    before = {path: os.stat(path).st_ino for path in outputs.values() if path[-5:] != ".gpkg"}
    (results,) = in_background((name, {**inputs, **outputs}))
    assert outputs.items() <= results.items()
    assert all(os.stat(path).st_ino != number for path, number in before.items())
    assert all(layer.isValid() for layer in layers)
    assert not list((tmp_path / "out").glob(".*"))


def test_a_workflow_writes_all_of_its_outputs_or_none(tmp_path):
    inputs, outputs = workflow_call("foresttypes", tmp_path)
    with pytest.raises(QgsProcessingException):  # its first steps succeed
        run("foresttypes", **{**inputs, "RULES": "NDVI <"}, **outputs)
    assert not os.listdir(tmp_path / "out")
    for name in outputs:
        with pytest.raises(QgsProcessingException, match="is also an input"):
            run("foresttypes", **inputs, **{**outputs, name: inputs["TRAINING"]})


def test_the_image_that_the_panel_reads_can_be_replaced(tmp_path):
    path, canvas = call("stack", KIT, OUTPUT=tmp_path / "stack.tif")["OUTPUT"], QgsMapCanvas()
    image, session = load(path), Session(canvas)
    canvas.setLayers([image])
    session.use(image, None, "", "fast")
    session.work.wand(Source(path), RunContext())
    in_background(("stack", {"LAYERS": [KIT.quality], "OUTPUT": path}))
    session.close()
    assert image.bandCount() == 1
