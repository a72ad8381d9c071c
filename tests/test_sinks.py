"""Vector and table outputs, through a small tool that writes what it is told to."""

import csv
import math

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsVectorLayer,
)
from support import UTM, Log, box, room_on_disk, scratch_layer, stripe_sites

from canopymap.algorithms.context import Listener, RunContext
from canopymap.algorithms.errors import Cancelled
from canopymap.algorithms.legend import MapClass
from canopymap.algorithms.outputs.database import layers_added
from canopymap.algorithms.outputs.target import Target
from canopymap.processing_provider import parameters as p
from canopymap.processing_provider import sinks
from canopymap.processing_provider.tool import Tool
from canopymap.processing_provider.vector_styles import by_class

COLUMNS = [("name", str), ("count", int), ("share", float)]
ROWS = [["=1+1", np.int64(2**40), np.float32(0.5)], ["落叶松", 3, math.nan], ["-5", None, -1.0]]
SHAPE = QgsGeometry.fromWkt(box(0, 0, 2, 2)).asWkb().data()


def write(work=None, log=None, context=None, **parameters):
    def polygons(out):
        style = by_class("count", [MapClass(3, "larch", "#112233")])
        crs = QgsCoordinateReferenceSystem(UTM)
        out.write("OUTPUT", COLUMNS, ((SHAPE, row) for row in ROWS), "MultiPolygon", crs, style)
        out.write_table("TABLE", COLUMNS, ROWS[:2])

    class Writer(Tool):
        key = title = section = keywords = "writer"
        tables = ("INPUT",)

        def parameters(self):
            return [
                p.vector("INPUT", "Input", "", optional=True),
                sinks.vector_output("OUTPUT", "Shapes", ""),
                sinks.table_output("TABLE", "Table", "", optional=True),
            ]

        def run_job(self, given):
            with sinks.outputs(given) as out:
                (work or polygons)(out)

    given = {name: str(v) if hasattr(v, "suffix") else v for name, v in parameters.items()}
    finish = (lambda *_: None) if context else None
    return processing.run(Writer().create(), given, finish, log or Log(), context)


def rows_of(result):
    layer = result if isinstance(result, QgsVectorLayer) else QgsVectorLayer(result)
    return [[feature[name] or None for name, _ in COLUMNS] for feature in layer.getFeatures()]


def layers_in(path):
    dataset = gdal.OpenEx(str(path))
    layers = map(dataset.GetLayer, range(dataset.GetLayerCount()))
    return {layer.GetName(): len([*layer]) for layer in layers}


def saved_sites(path, layer="sites"):
    options = {"INPUT": scratch_layer(stripe_sites()), "OUTPUT": str(path), "LAYER_NAME": layer}
    processing.run("native:savefeatures", options)
    return path


@pytest.mark.parametrize(
    "name", [None, "Raúl 森林/a b.gpkg", "a.shp", "a.geojson", "a.sqlite", "a"]
)
def test_formats_hold_the_values(tmp_path, name):
    result = write(OUTPUT=tmp_path / name if name else "TEMPORARY_OUTPUT")["OUTPUT"]
    assert rows_of(result) == [["=1+1", 2**40, 0.5], ["落叶松", 3, None], ["-5", None, -1]]
    layer = QgsVectorLayer(result) if name else result
    assert layer.crs().authid() == UTM
    assert [feature.geometry().area() for feature in layer.getFeatures()] == [400] * 3


@pytest.mark.filterwarnings("error::DeprecationWarning:canopymap")
def test_text_in_a_csv_is_no_formula(tmp_path):
    path = tmp_path / "a.csv"
    write(lambda out: out.write_table("OUTPUT", [("@a", str), *COLUMNS[1:]], ROWS), OUTPUT=path)
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["'@a", "'=1+1", "落叶松", "-5"]
    assert [feature["share"] or None for feature in QgsVectorLayer(str(path)).getFeatures()] == [
        0.5,
        None,
        -1,
    ]


def test_other_layers_of_a_geopackage_stay(tmp_path):
    path = saved_sites(tmp_path / "all.gpkg")
    open_in_qgis = QgsVectorLayer(f"{path}|layername=sites")
    for _ in range(2):
        result = write(OUTPUT=path, TABLE=f"ogr:dbname='{path}' table=\"my table\"")
        assert layers_in(path) == {"sites": 9, "all": 3, "my table": 2}
    assert [len(rows_of(result[name])) for name in ("OUTPUT", "TABLE")] == [3, 2]
    assert len([*open_in_qgis.getFeatures()]) == 9


def test_two_layers_of_a_new_geopackage(tmp_path):
    path = tmp_path / "new.gpkg"
    write(OUTPUT=f"{path}|layername=a", TABLE=f"{path}|layername=b")
    assert layers_in(path) == {"a": 3, "b": 2}
    with pytest.raises(QgsProcessingException, match="Two outputs"):
        write(OUTPUT=tmp_path / "a.csv", TABLE=tmp_path / "a.csv")


def test_an_input_is_refused_before_any_work(tmp_path):
    path = saved_sites(tmp_path / "all.gpkg")
    for output in (path, f"ogr:dbname='{path}' table=\"SITES\" (geom)"):
        with pytest.raises(QgsProcessingException, match="also an input"):
            write(lambda out: 1 / 0, INPUT=path, OUTPUT=output)
    write(INPUT=path, OUTPUT=f"{path}|layername=new")
    assert layers_in(path) == {"sites": 9, "new": 3}


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.csv"])
def test_a_cancel_leaves_the_earlier_file(tmp_path, name):
    write(OUTPUT=tmp_path / name)
    before, log = {file: file.read_bytes() for file in tmp_path.iterdir()}, Log()

    def features():
        yield from [(SHAPE, ROWS[1])] * 5000
        log.cancel()
        yield SHAPE, ROWS[1]

    with pytest.raises(QgsProcessingException):
        write(
            lambda out: out.write("OUTPUT", COLUMNS, features(), "Polygon"),
            log,
            OUTPUT=tmp_path / name,
        )
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_cancel_while_a_layer_is_replaced_restores_it(tmp_path):
    class Stopped(Listener):
        def cancelled(self):
            return True

    path = saved_sites(tmp_path / "all.gpkg", "draft")
    write(OUTPUT=tmp_path / "draft.gpkg")
    layers = [(Target.of(path, vector=True), tmp_path / "draft.gpkg", "draft")]
    with pytest.raises(Cancelled), RunContext(Stopped()).as_current(), layers_added(path, layers):
        pass
    assert layers_in(path) == {"draft": 9}


def test_repeated_names_and_fids_lose_nothing(tmp_path):
    columns, rows = [("fid", int), ("a", int), ("A", int)], [[1, 2, 3], [1, 4, 5]]
    result = write(lambda out: out.write_table("OUTPUT", columns, rows), OUTPUT=tmp_path / "a.gpkg")
    assert [f.attributes()[1:] for f in QgsVectorLayer(result["OUTPUT"]).getFeatures()] == rows


@pytest.mark.parametrize("name", [None, "a.gpkg"])
def test_the_loaded_layer_is_styled(tmp_path, name):
    from qgis.core import QgsProcessingUtils

    context = QgsProcessingContext()
    sink = str(tmp_path / name) if name else "TEMPORARY_OUTPUT"
    write(context=context, OUTPUT=QgsProcessingOutputLayerDefinition(sink, QgsProject.instance()))
    ((address, details),) = context.layersToLoadOnCompletion().items()
    layer = QgsProcessingUtils.mapLayerFromString(address, context)
    details.postProcessor().postProcessLayer(layer, context, Log())
    (category,) = layer.renderer().categories()
    assert (category.label(), category.symbol().color().name()) == ("larch", "#112233")


@pytest.mark.parametrize("name", ["a.gpkg", "a.csv", "a.shp", "a.geojson"])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, name):
    def many(out):
        out.write("OUTPUT", COLUMNS, [(SHAPE, ROWS[1])] * 9000, "Polygon")

    write(OUTPUT=tmp_path / name)
    before = sorted(tmp_path.iterdir())
    with room_on_disk(300_000), pytest.raises(QgsProcessingException, match="Could not"):
        write(many, OUTPUT=tmp_path / name)
    assert sorted(tmp_path.iterdir()) == before
    assert len(rows_of(str(tmp_path / name))) == 3
