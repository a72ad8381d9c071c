"""An output harms no other layer, side file or input."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing, nullcontext
from pathlib import Path
from urllib.parse import quote

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import (
    QgsFeature,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt import sip
from support import (
    POLYGONS,
    STRIPES_TRUTH,
    UTM,
    Log,
    band_names,
    classes_of,
    read,
    write_raster,
)
from tool_calls import CALLS, RASTERS, VECTORS, Kit, arguments, call, outputs_of, uses
from windows import in_background

from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.jobs.clean import clean_map
from canopymap.algorithms.outputs.drafts import draft_folder
from canopymap.algorithms.staging import staged

KIT = Kit()
RASTER_FORMATS = ["tif", "img", "dat", "bil", "asc", "sdat", "rst", "ers", "png", "nc", "gpkg"]
VECTOR_FORMATS = ["shp", "csv", "tab", "gml", "kml", "xlsx", "ods", "sqlite", "fgb", "geojson"]


def contents(folder):
    """Without the files in which QGIS saves the statistics of any raster that it opens."""
    files = (path for path in folder.iterdir() if path.suffix not in (".vrt", ".xml"))
    return {path.name: path.read_bytes() for path in files}


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def tables(path):
    return sorted(name for (name,) in sql(path, "SELECT table_name FROM gpkg_contents"))


def save(layer, path):
    processing.run("native:savefeatures", {"INPUT": layer, "OUTPUT": str(path)})
    return str(path)


def refused(message, folder, tool, kit=KIT, **more):
    before, log = contents(folder), Log()
    with pytest.raises(QgsProcessingException, match=message):
        call(tool, kit, log, **more)
    assert contents(folder) == before
    return log


@pytest.fixture
def project(tmp_path):
    """A GeoPackage whose vector layer and raster have the names that an output would take."""
    path = str(tmp_path / "project.gpkg")
    gdal.VectorTranslate(path, POLYGONS, layerName="project")
    options = ["APPEND_SUBDATASET=YES", "RASTER_TABLE=project_2"]
    gdal.Translate(path, KIT.quality, creationOptions=options, outputSRS="+proj=laea +lat_0=9")
    return path


def test_a_raster_joins_a_geopackage_and_replaces_only_itself(project):
    polygons = sql(project, "SELECT * FROM project")
    for labels in (("a", "b", "c"), ("x", "y", "z")):
        address = call("minimumdistance", Kit(labels=labels), OUTPUT=project)["OUTPUT"]
        np.testing.assert_array_equal(read(address), STRIPES_TRUTH)
        assert tuple(classes_of(address).values()) == labels
        assert tables(project) == ["project", "project_2", "project_3"]
    for _ in range(2):
        index = call("indices", KIT, OUTPUT=project)["OUTPUT"]
    np.testing.assert_array_equal(read(index), read(call("indices", KIT)["OUTPUT"]))
    assert band_names(index) == ["NDVI"]
    assert len(tables(project)) == 4
    np.testing.assert_array_equal(read(address), STRIPES_TRUTH)
    np.testing.assert_array_equal(read(f"GPKG:{project}:project_2"), read(KIT.quality))
    assert sql(project, "SELECT * FROM project") == polygons
    assert sql(project, "PRAGMA integrity_check") == [("ok",)]
    assert sql(project, "PRAGMA foreign_key_check") == []


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "+proj=laea +lat_0=52 +lon_0=7 +datum=WGS84"])
def test_a_joined_raster_keeps_its_place(project, crs):
    kit = Kit(crs=crs, transform=(7, 0.001, 0, 50, 0, -0.001))
    joined, plain = (
        gdal.Open(call("cleanmap", kit, OUTPUT=to)["OUTPUT"])
        for to in (project, "TEMPORARY_OUTPUT")
    )
    assert joined.GetSpatialRef().ExportToProj4() == plain.GetSpatialRef().ExportToProj4()
    np.testing.assert_allclose(joined.GetGeoTransform(), plain.GetGeoTransform())


def test_the_joined_raster_is_the_one_that_is_loaded_and_styled(project):
    context = QgsProcessingContext()
    output = QgsProcessingOutputLayerDefinition(project, QgsProject.instance())
    given = arguments("minimumdistance", Kit(labels=("a", "b", "c")), OUTPUT=output)
    processing.run("canopymap:minimumdistance", given, lambda *_: None, Log(), context)
    ((address, details),) = context.layersToLoadOnCompletion().items()
    layer = QgsProcessingUtils.mapLayerFromString(address, context)
    details.postProcessor().postProcessLayer(layer, context, Log())
    assert [entry.label for entry in layer.renderer().classes()] == ["a", "b", "c"]


def test_a_script_can_name_the_layer(project, tmp_path):
    for path in (project, tmp_path / "new.gpkg"):
        clean_map(KIT.classes, f"GPKG:{path}:it's {{a}} map", 3)
        assert read(f"GPKG:{path}:it's {{a}} map").shape == (60, 90)
    assert tables(tmp_path / "new.gpkg") == ["it's {a} map"]
    with pytest.raises(CanopyError, match="has a vector layer called 'project'"):
        clean_map(KIT.classes, f"GPKG:{project}:project", 3)


def test_a_vector_layer_leaves_a_raster_of_its_name(tmp_path):
    path = str(tmp_path / "all.gpkg")
    call("cleanmap", KIT, OUTPUT=path)
    assert QgsVectorLayer(call("polygonize", KIT, OUTPUT=path)["OUTPUT"]).featureCount()
    assert read(f"GPKG:{path}:all").shape == (60, 90)


def test_containers_that_cannot_be_joined_are_refused(tmp_path):
    gdal.Translate(str(tmp_path / "one.tif"), KIT.quality)
    rain = gdal.Translate("", KIT.quality, format="MEM")
    rain.GetRasterBand(1).SetMetadataItem("NETCDF_VARNAME", "rain")
    gdal.Translate(str(tmp_path / "climate.nc"), rain)
    gdal.GetDriverByName("GTiff").CreateCopy(
        str(tmp_path / "one.tif"), rain, 0, ["APPEND_SUBDATASET=YES"]
    )
    gdal.VectorTranslate(str(tmp_path / "all.sqlite"), POLYGONS)
    gdal.VectorTranslate(str(tmp_path / "book.xlsx"), POLYGONS)
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("photo.jpg", "pixels")
    for name in ("climate.nc", "one.tif", "all.sqlite", "photos.zip"):
        refused("holds other data", tmp_path, "cleanmap", OUTPUT=tmp_path / name)
    refused("holds other data", tmp_path, "kmeans", MODEL=tmp_path / "photos.zip")
    refused("holds other data", tmp_path, "classareas", OUTPUT=tmp_path / "book.xlsx")


@pytest.mark.parametrize("ending", RASTER_FORMATS)
def test_a_raster_can_be_saved_again_beside_its_report_model_and_table(tmp_path, ending):
    others = {"REPORT": tmp_path / "a.html", "MODEL": tmp_path / "a.canopymodel"}
    for labels in (("1", "2", "3"), ("7", "8", "9")):
        result = call(
            "minimumdistance", Kit(labels=labels), OUTPUT=tmp_path / f"a.{ending}", **others
        )
        call("classareas", KIT, OUTPUT=tmp_path / "a.csv")
    np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH + 6)


@pytest.mark.parametrize("ending", VECTOR_FORMATS)
def test_a_vector_layer_can_be_saved_again_beside_its_map(tmp_path, ending):
    call("cleanmap", KIT, OUTPUT=tmp_path / "my map.tif")
    for count in (30, 60):
        result = call("stratifiedsample", KIT, OUTPUT=tmp_path / f"my map.{ending}", COUNT=count)
    assert len(list(QgsVectorLayer(result["OUTPUT"]).getFeatures())) == 60


@pytest.mark.parametrize("has_prj", [True, False])
def test_the_side_files_of_a_shapefile_stay(tmp_path, has_prj):
    gdal.VectorTranslate(str(tmp_path / "site.shp"), POLYGONS, dstSRS="EPSG:4326")
    if not has_prj:
        (tmp_path / "site.prj").unlink()
    for ending in ("sdat", "bil", "asc", "dbf", "prj"):
        log = refused(
            "part of 'site.shp'", tmp_path, "minimumdistance", OUTPUT=tmp_path / f"site.{ending}"
        )
        assert not log.progress()
    refused("part of 'site.shp'", tmp_path, "stratifiedsample", OUTPUT=tmp_path / "site.csv")
    (tmp_path / "site.qml").write_text("style")
    before = contents(tmp_path)
    for _ in range(2):
        call("minimumdistance", KIT, OUTPUT=tmp_path / "site.tif", REPORT=tmp_path / "site.html")
        call("classareas", KIT, OUTPUT=tmp_path / "site.csv")
    assert before.items() <= contents(tmp_path).items()


def test_headers_tables_and_overviews_of_other_datasets_stay(tmp_path):
    gdal.Translate(str(tmp_path / "scene.img"), KIT.image, format="ENVI")
    refused("part of 'scene.img'", tmp_path, "cleanmap", OUTPUT=tmp_path / "scene.dat")
    gdal.Translate(str(tmp_path / "grid.asc"), KIT.quality, outputSRS="EPSG:4326")
    refused("part of 'grid.asc'", tmp_path, "polygonize", OUTPUT=tmp_path / "grid.shp")
    gdal.VectorTranslate(str(tmp_path / "plots.dbf"), POLYGONS, geometryType="NONE")
    refused("another dataset", tmp_path, "polygonize", OUTPUT=tmp_path / "plots.shp")
    refused("part of 'grid.asc'", tmp_path, "cleanmap", OUTPUT=tmp_path / "grid.asc.ovr")
    outputs = {"OUTPUT": tmp_path / "two.dat", "CONFIDENCE": tmp_path / "two.bsq"}
    refused("Two outputs", tmp_path, "knn", **outputs)


def test_a_prj_of_the_same_crs_is_shared(tmp_path):
    call("polygonize", KIT, OUTPUT=tmp_path / "a.shp")
    before = contents(tmp_path)
    for _ in range(2):
        call("cleanmap", KIT, OUTPUT=tmp_path / "a.asc")
    assert before.items() <= contents(tmp_path).items()
    assert gdal.Open(str(tmp_path / "a.asc")).GetSpatialRef().GetUTMZone() == 31


def test_every_tool_refuses_the_file_behind_a_chain_of_virtual_datasets(tmp_path):
    behind = {}

    def store(values, **placing):
        first = path = write_raster(values, tmp_path / f"{len(behind)}.tif", **placing)
        for depth in range(3):
            source, path = path, f"{first}{depth}.vrt"
            gdal.BuildVRT(path, [source])
        behind[path] = first
        return path

    def pack(layer):
        first = path = save(layer, tmp_path / f"{len(behind)}.geojson")
        for depth in range(2):
            source, path = Path(path).name, f"{first}{depth}.vrt"
            Path(path).write_text(
                f'<OGRVRTDataSource><OGRVRTLayer name="{Path(first).stem}"><SrcDataSource '
                f'relativeToVRT="1">{source}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>'
            )
        behind[path] = first
        return path

    kit = Kit(store=store, pack=pack)
    files = {use: behind[getattr(kit, use)] for use in sorted(RASTERS | VECTORS)}
    for tool in CALLS:
        for path in (files[use] for use in uses(tool) & set(files)):
            for name, ending in outputs_of(tool).items():
                if ending != "gpkg" or path.endswith(".geojson"):
                    refused("is also an input", tmp_path, tool, kit, **{name: path})


def test_archives_subdatasets_and_links_are_followed(tmp_path):
    image, cube, vrt, archive = (str(tmp_path / n) for n in ("a.tif", "a.nc", "a.vrt", "a.zip"))
    shutil.copy(KIT.classes, image)
    gdal.Translate(cube, image)
    os.link(image, tmp_path / "hard.tif")
    Path(vrt).write_text(gdal.Translate("", image, format="VRT").GetMetadata("xml:VRT")[0])
    with zipfile.ZipFile(archive, "w") as packed:
        packed.write(vrt, "inner.vrt")
    gdal.BuildVRT(str(tmp_path / "cube.vrt"), [f'NETCDF:"{cube}":Band1'])
    for source, output in [
        (f"/vsizip/{archive}/inner.vrt", image),
        (f"/vsizip/{{{archive}}}/inner.vrt", archive),
        (f"vrt://{vrt}?bands=1", image),
        (f"DERIVED_SUBDATASET:AMPLITUDE:{vrt}", image),
        (str(tmp_path / "cube.vrt"), cube),
        (vrt, str(tmp_path / "hard.tif")),
    ]:
        with pytest.raises(CanopyError, match="is also an input"), staged([output], [source]):
            pass


def test_joins_and_virtual_layers_are_followed(tmp_path):
    path = save(KIT.stands, tmp_path / "stands.geojson")
    table = QgsProject.instance().addMapLayer(QgsVectorLayer(path, "stands"))
    joined, join = Kit().sites, QgsVectorLayerJoinInfo()
    join.setJoinLayer(table)
    join.setJoinFieldName("class")
    join.setTargetFieldName("class")
    assert joined.addJoin(join)
    by_name = QgsVectorLayer("?query=SELECT * FROM stands", "query", "virtual")
    embedded = QgsVectorLayer(f"?layer=ogr:{quote(path, safe='')}:a:UTF-8", "embedded", "virtual")
    for layer in (joined, by_name, embedded):
        assert layer.isValid()
        refused("is also an input", tmp_path, "splitsamples", TRAINING=layer, OUTPUT=path)
        sip.delete(layer)  # a virtual layer must not outlive the layers that it reads


@pytest.mark.parametrize("exists", [False, True])
def test_tools_that_write_to_one_geopackage_at_once_all_land(tmp_path, exists):
    path = tmp_path / "all.gpkg"
    if exists:
        gdal.VectorTranslate(str(path), POLYGONS, layerName="old")
    calls = [
        ("polygonize", arguments("polygonize", KIT, OUTPUT=f"{path}|layername={n}")) for n in "abc"
    ]
    calls += [(tool, arguments(tool, KIT, OUTPUT=str(path))) for tool in ("cleanmap", "indices")]
    in_background(*calls)
    assert tables(path) == ["a", "all", "all_2", "b", "c", *(["old"] if exists else [])]


def test_a_geopackage_that_another_program_is_writing_is_reported_first(project, monkeypatch):
    monkeypatch.setenv("SQLITE_BUSY_TIMEOUT", "10")
    with closing(sqlite3.connect(project, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(CanopyError, match="in use by another program"), staged([project], []):
            pytest.fail("The work began")


def test_a_draft_is_swept_once_its_process_is_dead(tmp_path):
    script = (
        "import sys, pathlib\nfrom canopymap.algorithms.outputs.drafts import *\n"
        "with draft_folder(pathlib.Path(sys.argv[1])) as folder:\n"
        "    (folder / 'a.txt').write_text('new')\n"
        "    with moved_into_place(folder, [], [folder.parent / 'a.txt']):\n"
        "        print(flush=True); input()"
    )
    (tmp_path / "a.txt").write_text("earlier")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as child:
        assert child.stdout.readline()
        with draft_folder(tmp_path):
            call("cleanmap", KIT, OUTPUT=tmp_path / "map.tif")
            assert len(list(tmp_path.glob(".canopymap-*"))) == 2
        child.kill()
    call("cleanmap", KIT, OUTPUT=tmp_path / "map.tif")
    assert not list(tmp_path.glob(".*"))
    assert (tmp_path / "a.txt").read_text() == "earlier"


def test_a_draft_without_a_lock_is_swept_only_when_it_is_old(tmp_path):
    for name, days in ((".canopymap-old", 2), (".canopymap-recent", 0)):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (time.time() - days * 86400,) * 2)
    with staged([str(tmp_path / "a.txt")], []) as (draft,):
        Path(draft).write_text("result")
        usual = (tmp_path / ".canopymap-recent").stat().st_mode
        assert Path(draft).parent.stat().st_mode == usual
    assert sorted(os.listdir(tmp_path)) == [".canopymap-recent", "a.txt"]


def test_no_real_scene_is_taken_for_a_reader_of_an_unrelated_output(data, tmp_path):
    files = [str(path) for path in data.rglob("*") if path.is_file()]
    assert len(files) > 20
    for text in ("first", "second"):
        with staged([str(tmp_path / "report.html")], files) as (draft,):
            Path(draft).write_text(text)
    assert (tmp_path / "report.html").read_text() == "second"


def test_a_tool_can_name_its_layers_in_a_new_database(tmp_path):
    path = tmp_path / "new.gpkg"
    outputs = {"OUTPUT": f"GPKG:{path}:map", "CONFIDENCE": f"{path}|layername=confidence"}
    result = call("knn", KIT, **outputs)
    assert tables(path) == ["confidence", "map"]
    assert band_names(result["CONFIDENCE"]) == ["confidence"]
    np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH)
    result = call("polygonize", KIT, OUTPUT=f"{tmp_path}/new.sqlite|layername=Patches")
    assert QgsVectorLayer(result["OUTPUT"]).crs().authid() == UTM


@pytest.mark.parametrize(
    ("tool", "opened", "typed", "is_refused"),
    [
        ("polygonize", "real", "real", False),
        ("polygonize", "link", "link", False),
        ("polygonize", "link", "real", True),
        ("cleanmap", "real", "real", True),
    ],
)
def test_edits_are_not_lost_after_a_layer_joins_a_geopackage_that_is_being_edited(
    tmp_path, tool, opened, typed, is_refused
):
    """Without this process's lock, another program deletes the write-ahead log when it leaves."""
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    path = shutil.copy(POLYGONS, tmp_path / "real/edited.gpkg")
    layer = QgsVectorLayer(f"{tmp_path}/{opened}/edited.gpkg")
    QgsProject.instance().addMapLayer(layer).startEditing()
    table = layer.dataProvider().subLayers()[0].split("!!::!!")[1]
    code = (
        "import sqlite3, sys; database = sqlite3.connect(sys.argv[1]); "
        f"print(*database.execute('SELECT count(*) FROM {table}').fetchone()); "
        "database.close()"
    )

    def count_in_another_program():
        return int(subprocess.check_output([sys.executable, "-c", code, str(path)]))

    with (
        pytest.raises(QgsProcessingException, match="being edited") if is_refused else nullcontext()
    ):
        call(tool, KIT, OUTPUT=f"{tmp_path}/{typed}/edited.gpkg|layername=patches")
    before = count_in_another_program()
    assert layer.addFeature(QgsFeature(layer.fields())) and layer.commitChanges(False)
    assert count_in_another_program() == before + 1
    layer.rollBack()
