"""Layers as users bring them: across 180°, in containers, behind a login, or in a code page."""

import base64
import multiprocessing
import re
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal, ogr
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsAuthMethodConfig,
    QgsProcessingContext,
    QgsProcessingException,
    QgsRasterLayer,
    QgsVectorLayer,
)
from support import (
    STRIPES_TRUTH,
    Log,
    box,
    read,
    read_valid,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    write_raster,
)
from tables import column

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.errors import CanopyError, without_secrets
from canopymap.algorithms.raster.aligned import Aligned
from canopymap.algorithms.raster.grid import Grid
from canopymap.algorithms.raster.source import Raster
from canopymap.algorithms.samples.rasterise import rasterise
from canopymap.algorithms.samples.sites import read_sites
from canopymap.processing_provider.refusals import explain_refusal

WGS84 = "EPSG:4326"
FIJI = (179.955, 0.001, 0, -16.8, 0, -0.001)  # 180° runs through the middle stripe
NEAR_ZERO = (15, 0.001, 0, 45, 0, -0.001)


def in_degrees(values, transform=FIJI):
    return write_raster(values, transform=transform, crs=WGS84)


def ring(west, east, north=-16.8, south=-16.86):
    return f"(({west} {north},{east} {north},{east} {south},{west} {south},{west} {north}))"


def classify(image, sites, **settings):
    settings = {"FIELD": "class", **settings}
    return run("minimumdistance", INPUT=image, TRAINING=sites, **settings)


@pytest.mark.parametrize("west", [179.955, -180.045])
@pytest.mark.parametrize(
    "parts",
    [
        f"{ring(179.955, 180)},{ring(-180, -179.955)}",
        ring(179.955, 180.045),
        ring(179.955, -179.955),
    ],
    ids=["split", "past 180", "not split"],
)
def test_both_halves_of_a_zone_count(west, parts):
    transform = (west, *FIJI[1:])
    zone = scratch_layer([(f"MULTIPOLYGON({parts})", "a")], geometry="MultiPolygon", crs=WGS84)
    class_map = in_degrees(STRIPES_TRUTH.astype(np.uint8), transform)
    assert column(run("classareas", INPUT=class_map, ZONES=zone)["OUTPUT"], "pixels") == [1800] * 3
    sites = stripe_sites(transform=FIJI)[:6] + stripe_sites(transform=(-180.045, *FIJI[1:]))[6:]
    image = in_degrees(stripes(), transform)
    result = classify(image, scratch_layer(sites, crs=WGS84), AREA=zone)
    assert (read(result["OUTPUT"]) == STRIPES_TRUTH).all()


def test_a_stand_across_180_is_measured_whole():
    wkt = f"MULTIPOLYGON({ring(179.955, 180)},{ring(-180, -179.955)})"
    stand = scratch_layer([(wkt, "a")], geometry="MultiPolygon", crs=WGS84)
    result = run("standfeatures", INPUT=in_degrees(stripes()), STANDS=stand)
    found = next(result["OUTPUT"].getFeatures()).attributes()
    assert any(value == pytest.approx(stripes()[0].mean()) for value in found)


@given(st.sampled_from([-180, 0]), st.integers(-180, 359), st.integers(1, 170))
def test_a_box_covers_its_longitudes_on_any_world_map(first, west, width):
    grid = Grid(1, 360, (first, 1, 0, 1, 0, -1), Raster(in_degrees(np.zeros((1, 1)))).grid.crs)
    shape = ogr.CreateGeometryFromWkt(f"POLYGON{ring(west, west + width, 1, 0)}")
    pixels = rasterise([bytes(shape.ExportToWkb())], grid, RunContext()).runs.pixels()[1]
    assert sorted(pixels) == sorted((np.arange(west, west + width) - first) % 360)


@pytest.mark.parametrize("first", [-180, 0])
@pytest.mark.parametrize("west", [170, -190, -10, 300, -60])
def test_an_extra_layer_is_aligned_across_the_seam(first, west):
    longitudes = np.tile(np.arange(first, first + 360) % 360, (20, 1)).astype(np.float32)
    world = Raster(in_degrees(longitudes, (first, 1, 0, 10, 0, -1)))
    grid = Raster(in_degrees(np.zeros((8, 40)), (west, 0.5, 0, 2, 0, -0.5))).grid
    found = Aligned(world, grid, categorical=True).read([1], grid.window)[0]
    assert (found == np.repeat(np.arange(west, west + 20) % 360, 2)).all()


def test_a_mask_and_an_extent_in_the_other_convention():
    image, sites = in_degrees(stripes()), scratch_layer(stripe_sites(transform=FIJI), crs=WGS84)
    keep = np.ones((60, 90), np.uint8)
    keep[:3, 50:] = 0
    result = classify(image, sites, MASK=in_degrees(keep, (-180.045, *FIJI[1:])))
    assert (read(result["OUTPUT"]) == STRIPES_TRUTH * keep).all()
    east = classify(image, sites, EXTENT="-180,-179.955,-16.86,-16.8 [EPSG:4326]")
    assert (read(east["OUTPUT"]) == STRIPES_TRUTH[:, 45:]).all()


def write_layers(path, driver, layers, field="class"):
    dataset = ogr.GetDriverByName(driver).CreateDataSource(str(path))
    for name, rows in layers.items():
        layer = dataset.CreateLayer(name, gdal.Open(in_degrees(np.zeros((1, 1)))).GetSpatialRef())
        if driver != "DXF":
            layer.CreateField(ogr.FieldDefn(field if name != "roads" else "width"))
        for wkt, label in rows:
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(ogr.CreateGeometryFromWkt(wkt))
            feature.SetField(field if name != "roads" else "width", label)
            layer.CreateFeature(feature)
    return str(path)


SITES = stripe_sites(transform=NEAR_ZERO)
MIXED = [("POINT(15.0755 44.9705)", "c"), ("LINESTRING(15.07 44.99,15.08 44.99)", "c"), *SITES[:6]]


@pytest.fixture(scope="module")
def image():
    return in_degrees(stripes(), NEAR_ZERO)


@pytest.mark.parametrize("suffix", ["kml", "kmz"])
def test_every_folder_of_a_kml_is_read(image, tmp_path, suffix):
    marks = [
        f"<Placemark><name>{label}</name>{ogr.CreateGeometryFromWkt(wkt).ExportToKML()}</Placemark>"
        for wkt, label in MIXED
    ]
    folders = (
        f"<Folder><name>a &amp; b</name>{''.join(marks[:2])}"
        f"<Folder><name>day</name>{''.join(marks[2:5])}</Folder></Folder>"
        f"<Folder><name>day</name>{''.join(marks[5:])}</Folder>"
    )
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    path = tmp_path / f"sites.{suffix}"
    if suffix == "kml":
        path.write_text(text)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", text)
    result = classify(image, path, FIELD="Name", REPORT="TEMPORARY_OUTPUT")
    assert (read(result["OUTPUT"]) == STRIPES_TRUTH).all()
    assert "sites (8 features)" in report_text(result["REPORT"])
    assert sorted(site.label for site in read_sites(path, "Name", "").sites) == [*"aaabbbcc"]


def test_mixed_geometry_is_read_whole(image, tmp_path):
    path = write_layers(tmp_path / "sites.dxf", "DXF", {"entities": MIXED}, "Layer")
    assert (read(classify(image, path, FIELD="Layer")["OUTPUT"]) == STRIPES_TRUTH).all()


def test_a_gpx_file_gives_its_tracks_or_asks(image, tmp_path):
    tracks = "".join(
        f'<trk><name>{name}</name><trkseg><trkpt lat="44.99" lon="{x}"/>'
        f'<trkpt lat="44.95" lon="{x}"/></trkseg></trk>'
        for name, x in zip("abc", (15.0155, 15.0455, 15.0755))
    )
    waypoint = '<wpt lat="44.99" lon="15.01"><name>a</name></wpt>'
    for name, body in (("tracks", tracks), ("both", waypoint + tracks)):
        (tmp_path / f"{name}.gpx").write_text(f'<gpx version="1.1" creator="test">{body}</gpx>')
    result = classify(image, tmp_path / "tracks.gpx", FIELD="name")
    assert (read(result["OUTPUT"]) == STRIPES_TRUTH).all()
    with pytest.raises(QgsProcessingException, match="several layers: waypoints, tracks"):
        classify(image, tmp_path / "both.gpx", FIELD="name")


def test_a_geopackage_is_never_cut_to_its_first_layer(image, tmp_path):
    two = write_layers(tmp_path / "two.gpkg", "GPKG", {"may": SITES[:6], "june": SITES})
    with pytest.raises(QgsProcessingException, match=r"several layers.*two.gpkg\|layername="):
        classify(image, two)
    with pytest.raises(CanopyError, match="several layers"):
        read_sites(two, "class", "")
    assert len(read_sites(f"{two}|layername=june", "class", "").sites) == len(SITES)
    assert (read(classify(image, f"{two}|layername=june")["OUTPUT"]) == STRIPES_TRUTH).all()
    one = write_layers(tmp_path / "one.gpkg", "GPKG", {"roads": SITES[:1], "sites": SITES})
    result = classify(image, one)
    assert (read(result["OUTPUT"]) == STRIPES_TRUTH).all()
    assert "The layer 'sites' of 'one.gpkg' was read" in result["log"]
    written = run("stratifiedsample", INPUT=result["OUTPUT"], COUNT=60, OUTPUT=two)["OUTPUT"]
    assert (read(classify(image, written)["OUTPUT"]) == STRIPES_TRUTH).all()


def test_every_real_layer_is_read(data):
    paths = [path for suffix in ("gpkg", "geojson", "shp") for path in data.glob(f"*/*.{suffix}")]
    assert len(paths) > 20
    for path in paths:
        assert len(read_sites(path, "", "").sites) == QgsVectorLayer(str(path)).featureCount()


def refusals(tool, **parameters):
    """The message of the check before a run, and that of a model's step, which has no check."""
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"canopymap:{tool}")
    context, log, parameters = (
        QgsProcessingContext(),
        Log(),
        {"OUTPUT": "TEMPORARY_OUTPUT", **parameters},
    )
    accepted, message = algorithm.checkParameterValues(parameters, context)
    assert not algorithm.run(parameters, context, log)[1]
    return (
        [log.text]
        if accepted
        else [log.text, explain_refusal(algorithm, parameters, context, message)]
    )


def test_a_layer_of_the_wrong_kind_is_explained(image, tmp_path):
    polygons = write_layers(tmp_path / "sites.gpkg", "GPKG", {"sites": SITES})
    cube, pages = str(tmp_path / "cube.nc"), str(tmp_path / "pages.tif")
    gdal.Translate(cube, image, format="netCDF")
    gdal.Translate(pages, image)
    gdal.Translate(pages, image, creationOptions=["APPEND_SUBDATASET=YES"])
    for change, expected in (
        ({"INPUT": cube}, r"several rasters.*NETCDF:.*Band1"),
        ({"INPUT": pages}, r"several rasters.*GTIFF_DIR:2"),
        ({"EXTRA": [image, cube]}, "several rasters"),
        ({"MASK": polygons}, "is a vector layer.*Study area"),
        ({"MASK": QgsVectorLayer(polygons, "sites")}, "is a vector layer.*Study area"),
        ({"EXTRA": [polygons]}, "is a vector layer.*Rasterize"),
        ({"TRAINING": image}, "is a raster.*Stratified random sample"),
    ):
        parameters = {"INPUT": image, "TRAINING": polygons, "FIELD": "class", **change}
        for message in refusals("minimumdistance", **parameters):
            assert re.search(expected, message)


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        ("accuracy", "VALIDATION"),
        ("classareas", "ZONES"),
        ("standfeatures", "STANDS"),
        ("kmeans", "AREA"),
    ],
)
def test_a_layer_that_cannot_be_placed_is_explained(tool, name, tmp_path):
    class_map, table = write_raster(STRIPES_TRUTH.astype(np.uint8)), tmp_path / "gps.csv"
    table.write_text("longitude,latitude,class\n15.002,45.15,1\n")
    with pytest.raises(QgsProcessingException, match=r"no geometry.*X and Y"):
        run(tool, INPUT=class_map, **{name: table})
    with pytest.raises(QgsProcessingException, match="'sites' has no CRS"):
        run(tool, INPUT=class_map, **{name: without_crs(SITES)})


def without_crs(rows):
    layer = scratch_layer(rows)
    layer.setCrs(type(layer.crs())())
    return layer


def test_a_layer_with_no_crs_that_lies_on_the_image_is_used():
    sites = without_crs([(box(900, 900, 905, 905), "a"), *stripe_sites()])
    assert (read(classify(write_raster(stripes()), sites)["OUTPUT"]) == STRIPES_TRUTH).all()


@pytest.mark.parametrize("encoding", ["cp1251", "gbk"])
def test_a_code_page_is_named_and_not_guessed(image, tmp_path, encoding):
    names, path = dict(zip("abc", ("ель", "дуб", "бук"))), tmp_path / "plots.csv"
    rows = (f'"{wkt}",{names[c]},{c},{n},{n * n}\n' for n, (wkt, c) in enumerate(SITES * 2))
    path.write_text("WKT,species,class,h,volume\n" + "".join(rows), encoding)
    settings = {
        "TARGET": "volume",
        "PREDICTORS": ["h"],
        "CATEGORIES": ["species"],
        "LEARNER": ["ridge"],
    }
    with pytest.raises(QgsProcessingException, match="not in the UTF-8 encoding"):
        run("regression", INPUT=path, **settings)
    with pytest.raises(QgsProcessingException, match="not in the UTF-8 encoding"):
        classify(image, path, FIELD="species")
    with pytest.raises(CanopyError, match="not in the UTF-8 encoding"):
        read_sites(path, "species", "")
    assert (read(classify(image, path)["OUTPUT"]) == STRIPES_TRUTH).all()
    layer = QgsVectorLayer(str(path), "plots")
    layer.setProviderEncoding({"cp1251": "windows-1251", "gbk": "GBK"}[encoding])
    assert column(run("regression", INPUT=layer, **settings)["OUTPUT"], "species")[0] == "ель"


USER, PASSWORD = "forester", "made-up-4711"


def serve(content, ports):
    login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.headers["Authorization"] == login or self.path.endswith(
                f"?sig={PASSWORD}"
            )
            if not allowed or not self.path.split("?")[0].endswith("scene.tif"):
                self.send_response(404 if allowed else 401)
                self.send_header("WWW-Authenticate", 'Basic realm="test"')
                self.send_header("Content-Length", "0")
                self.end_headers()
                return
            first, last = map(int, re.findall(r"\d+", self.headers["Range"] or f"0-{len(content)}"))
            part = content[first : last + 1]
            self.send_response(206 if self.headers["Range"] else 200)
            self.send_header(
                "Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}"
            )
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            self.wfile.write(part if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    ports.send(server.server_port)
    server.serve_forever()


@pytest.fixture
def host(image, monkeypatch):
    """In a process of its own, since QGIS holds Python's lock while it opens a layer."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("the test server is forked")
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=serve, args=(Path(image).read_bytes(), theirs)
    )
    process.start()
    yield f"127.0.0.1:{ours.recv()}"
    process.kill()
    process.join()
    gdal.ClearPathSpecificOptions(None)


def stored_login():
    manager, config = QgsApplication.authManager(), QgsAuthMethodConfig("Basic")
    manager.setPasswordHelperEnabled(False)
    assert manager.setMasterPassword("made-up-master", True)
    config.setName("test server")
    config.setConfigMap({"username": USER, "password": PASSWORD})
    assert manager.storeAuthenticationConfig(config)[0]
    return config.id()


@pytest.mark.parametrize("kind", ["credential", "authcfg", "login", "signed"])
def test_a_layer_behind_a_login_is_read_and_its_secret_is_kept(host, kind):
    source = f"/vsicurl/http://{host}/scene.tif"
    is_recent = Qgis.QGIS_VERSION_INT >= 34000
    if kind == "credential" and not is_recent:
        pytest.skip("this version of QGIS cannot open such a layer")
    if kind == "credential":
        source += f"|credential:GDAL_HTTP_USERPWD={USER}:{PASSWORD}"
    elif kind == "authcfg":
        source += f" authcfg='{stored_login()}'"
    else:
        source = (
            f"{source}?sig={PASSWORD}"
            if kind == "signed"
            else source.replace("://", f"://{USER}:{PASSWORD}@")
        )
    files = {"REPORT": "TEMPORARY_OUTPUT", "MODEL": "TEMPORARY_OUTPUT"}
    layer = QgsRasterLayer(source, source)
    for value in (layer, source) if is_recent else (layer,):  # QGIS 3.22 opens no URL as a path
        result = classify(value, scratch_layer(SITES, crs=WGS84), **files)
        assert (read(result["OUTPUT"]) == STRIPES_TRUTH).all()
        with zipfile.ZipFile(result["MODEL"]) as model:
            written = [model.read(name) for name in model.namelist()]
        written += [Path(result[name]).read_bytes() for name in ("REPORT", "OUTPUT")]
        assert PASSWORD.encode() not in b"".join([result["log"].encode(), *written])
    if is_recent:
        report = run("pca", INPUT=layer, EXTENT=source, REPORT="TEMPORARY_OUTPUT")["REPORT"]
        assert PASSWORD not in Path(report).read_text(encoding="utf-8")
    for message in refusals("pca", INPUT=source.replace("scene", "absent")):
        assert "absent.tif" in message
        assert PASSWORD not in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "'/vsis3/b/k.tif|credential:A=x/y z|credential:B=it's|option:C=1' failed",
            "'/vsis3/b/k.tif|option:C=1' failed",
        ),
        ("open '/vsis3/b/k.tif|credential:A=x/y' as a raster", "open '/vsis3/b/k.tif' as a raster"),
        ("PG:dbname='a' password='x y' table=b", "PG:dbname='a'  table=b"),
        ("Is 'a@b' or 'what?x=1' a class?", "Is 'a@b' or 'what?x=1' a class?"),
    ],
)
def test_messages_lose_their_secrets_and_nothing_else(text, expected):
    assert without_secrets(text) == str(CanopyError(text)) == expected


def test_netcdf_variables_are_stacked_by_their_full_names(data):
    cube = gdal.Open(str(data / "products/openeo_s2_composite.nc"))
    result = run("stack", LAYERS=[name for name, _ in cube.GetSubDatasets()])
    assert [band.label for band in Raster(result["OUTPUT"]).bands] == ["B02", "B03", "B04"]
    name = cube.GetSubDatasets()[0][0]
    assert read(run("fractal", INPUT=name)["OUTPUT"]).shape == gdal.Open(name).ReadAsArray().shape


def test_open_options_are_honoured(tmp_path):
    path = write_raster(stripes(), tmp_path / "image.tif")
    gdal.Open(path, gdal.GA_Update).BuildOverviews("NEAREST", [2])
    layer = QgsRasterLayer(f"{path}|option:OVERVIEW_LEVEL=0", "half")
    assert read_valid(run("pca", INPUT=layer)["OUTPUT"]).shape[1:] == (30, 45)
