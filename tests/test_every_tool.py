"""The promises of docs/inputs.md, each tried on every tool that takes that kind of input."""

import gc
import html
import os
import re
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import awkward as a
import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsDistanceArea,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProject,
    QgsRasterLayer,
)
from stand_support import write_csv
from support import (
    STRIPES_TRUTH,
    UTM,
    Log,
    box,
    report_text,
    room_on_disk,
    scratch_layer,
    temporary,
    write_raster,
)
from tables import column, point
from tool_calls import (
    CALLS,
    RASTERS,
    VECTORS,
    Kit,
    algorithm,
    call,
    outcome,
    outputs_of,
    taking,
    uses,
)

from canopymap.algorithms import registry

CLEAN, HOLED = Kit(), Kit(a.with_hole(65535, np.uint16, 65535))
ON_RASTERS, ON_VECTORS, ON_IMAGES = taking(*RASTERS), taking(*VECTORS), taking("image")
# These read the sites' pixels. The rest of ON_VECTORS copy or measure whatever they are given.
SAMPLERS = [tool for tool in taking("sites") if uses(tool) & RASTERS]
CLASSIFIERS = [tool for tool in SAMPLERS if "CONFIDENCE" in outputs_of(tool)]
OFF_IMAGE = box(0, 200, 5, 205)


def for_each(tools, check):
    """Tries every tool, so that one failure does not hide the next."""
    faults = {}
    for tool in tools:
        try:
            check(tool)
        except (Exception, pytest.fail.Exception) as error:
            faults[tool] = " ".join(f"{type(error).__name__}: {error}".split())[-300:]
    assert tools
    assert not faults, "\n" + "\n".join(f"{tool}: {fault}" for tool, fault in faults.items())


@cache
def expected(tool, holed=False):
    kit = HOLED if holed else CLEAN
    return outcome(call(tool, kit), kit)


def assert_same(found, wanted, skipping="^$"):
    assert {*found} == {*wanted}
    for name in (name for name in wanted if not re.search(skipping, name)):
        if np.asarray(wanted[name]).dtype.kind == "f":
            np.testing.assert_allclose(found[name], wanted[name], 1e-5, 1e-7, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], wanted[name], name)


def refused(tool, kit, message, log=None, **more):
    with pytest.raises(QgsProcessingException, match=message) as caught:
        call(tool, kit, log, **more)
    assert "Traceback" not in str(caught.value)


def adding(*rows, **more):
    return Kit(edit=lambda clean: [*clean, *rows], **more)


def test_no_tool_is_left_out():
    provider = QgsApplication.processingRegistry().providerById("canopymap")
    tools = (t for t in provider.algorithms() if not isinstance(t, QgsProcessingModelAlgorithm))
    assert {tool.name() for tool in tools} - {"installpackages"} == set(CALLS)


def test_the_clean_results_are_right():
    def check(tool):
        assert np.mean(expected(tool)["pixels"] == STRIPES_TRUTH) > 0.98

    for_each([*CLASSIFIERS, "applymodel", "labelclusters", "cleanmap", "fuse"], check)


SAME = {
    "scale and offset": (ON_RASTERS, Kit(a.scaled)),
    "COG": (ON_RASTERS, Kit(a.saved_as("COG", "tif"))),
    "ENVI": (ON_RASTERS, Kit(a.saved_as("ENVI", "dat"))),
    "nodata switched off": (ON_RASTERS, Kit(a.nodata_switched_off)),
    "a VRT, and the second layer of a GeoPackage": (
        CALLS,
        Kit(a.saved_as("VRT", "vrt"), a.second_in_geopackage),
    ),
    "JPEG 2000, and a selection": (
        CALLS,
        Kit(a.saved_as("JP2OpenJPEG", "jp2", "REVERSIBLE=YES", "QUALITY=100"), a.selected),
    ),
    "a ZIP, and a filter with unsaved edits": (CALLS, Kit(a.zipped, a.filtered_with_unsaved_edits)),
    "a CRS set in QGIS, and sites in another": (
        CALLS,
        Kit(a.crs_set_in_qgis, a.passed_through("native:reprojectlayer", TARGET_CRS="EPSG:4326")),
    ),
    "curved multi-part shapes with Z and M": (ON_VECTORS, Kit(pack=a.curved_with_z_and_m)),
}


@pytest.mark.parametrize("row", SAME)
def test_the_same_result(row):
    tools, kit = SAME[row]
    kit = replace(kit)
    for_each(tools, lambda tool: assert_same(outcome(call(tool, kit), kit), expected(tool)))


NODATA = {
    "negative": a.with_hole(-9999, np.int16, -9999),
    "NaN and infinity": a.with_hole(np.where(np.arange(90) % 2, np.nan, -np.inf), np.float64),
    "rounded extreme": a.with_hole(np.finfo(np.float32).min, np.float32, -3.40282e38),
    "alpha": a.with_alpha,
    "mask band": a.with_mask_band,
    "set in QGIS": a.nodata_set_in_qgis,
}


@pytest.mark.parametrize("row", NODATA)
def test_every_kind_of_nodata(row):
    kit = Kit(NODATA[row])

    def check(tool):
        result = call(tool, kit)
        found = outcome(result, kit)
        assert_same(found, expected(tool, True))
        assert np.ndim(found.get("pixels")) < 3 or np.isnan(found["pixels"][:, a.HOLE]).all()
        assert tool not in CLASSIFIERS or "24 pixels on nodata" in result["log"]

    for_each(ON_RASTERS, check)


def test_a_mask_on_another_grid_acts_as_nodata():
    fine = np.kron(~a.HOLE, np.ones((2, 2))).astype(np.uint8)
    mask = write_raster(fine, transform=(500000, 5, 0, 5000000, 0, -5))

    def check(tool):
        found, wanted = outcome(call(tool, CLEAN, MASK=mask), CLEAN), expected(tool, True)
        if tool == "stratifiedsample":
            np.testing.assert_allclose(found.pop("mask_area"), 0.01 * (~a.HOLE).sum())
        if "KEPT" in wanted:  # masks chain: what the first cut, the second cuts
            wanted = {**wanted, "pixels": np.nan_to_num(wanted["pixels"])}
        assert_same(found, wanted, "KEPT|legend" if "KEPT" in wanted else "^$")

    for_each([tool for tool in ON_RASTERS if algorithm(tool).parameterDefinition("MASK")], check)


GRIDS = {
    "degrees": ((3, 1e-4, 0, 60, 0, -1e-4), "EPSG:4326"),
    "feet, not square": ((2e6, 30, 0, 7e5, 0, -70), "EPSG:2264"),
    "rotated": ((500000, 8, 6, 5000000, 6, -8), UTM),
    "south-up in Mercator": ((1e6, 20, 0, 8e6, 0, 20), "EPSG:3857"),
    "no EPSG code": ((0, 10, 0, 0, 0, -10), "+proj=laea +lat_0=12 +lon_0=34 +ellps=WGS84"),
    "none": (None, None),
}


@pytest.mark.parametrize("row", GRIDS)
def test_positions_and_areas_on_any_grid(row):
    kit = Kit(transform=GRIDS[row][0], crs=GRIDS[row][1])
    image, ruler = QgsRasterLayer(kit.image), QgsDistanceArea()
    ruler.setSourceCrs(image.crs(), QgsProject.instance().transformContext())
    ruler.setEllipsoid("EPSG:7030")
    hectares = ruler.measureArea(QgsGeometry.fromWkt(box(0, 0, 1, 1, kit.grid))) / 1e4

    def check(tool):
        if tool == "inventorytotals" and not kit.crs:
            return refused(tool, kit, "has no CRS, so its hectares are unknown")
        result = call(tool, kit)
        found, wanted = outcome(result, kit), expected(tool)
        # The tests of these two tools have their slopes and crowns on such grids.
        if tool not in ("terrain", "treecrowns"):
            assert_same(
                found,
                wanted,
                "hectares|square_m|total|TOTAL|MARGIN|percent|weight|CHANGED_PROPORTION",
            )
        if "hectares" in wanted and kit.crs:
            ratio = np.divide(found["hectares"], wanted["hectares"])
            np.testing.assert_allclose(ratio, hectares / 0.01, 0.003)
        if isinstance(result["OUTPUT"], str):
            written, source = gdal.Open(result["OUTPUT"]), gdal.Open(kit.image)
            assert written.GetGeoTransform() == pytest.approx(source.GetGeoTransform())
            assert not kit.crs or written.GetSpatialRef().IsSame(source.GetSpatialRef())

    for_each(ON_RASTERS, check)
    text = report_text(call("minimumdistance", kit, REPORT=temporary("r.html"))["REPORT"])
    if kit.crs:
        reported = float(text.split("1 1 1,800 ")[1].split()[0])
        assert reported == pytest.approx(1800 * hectares, rel=0.003)
    else:
        assert "areas are in pixels" in text


NUMBERS = {
    "8-bit": lambda v: (v // 8).astype(np.uint8),
    "signed": lambda v: v.astype(np.int16) - 2000,
    "decibels": lambda v: 10 * np.log10(v / 1e4),
    "constant and duplicate bands": lambda v: np.concatenate([v, v, np.full_like(v[:1], 7)]),
}
# These name a value of the clean image, or need brightness that is above zero.
_TIED_TO_VALUES = {"applymodel", "hierarchical", "inventorytotals", "shadowmask"}


@pytest.mark.parametrize("row", NUMBERS)
def test_any_numbers(row):
    kit = Kit(a.changed(NUMBERS[row]))

    def check(tool):
        found = outcome(call(tool, kit), kit)
        if tool in CLASSIFIERS:
            assert np.mean(found["pixels"] == STRIPES_TRUTH) > 0.95
        elif np.ndim(found.get("pixels")) == 3:
            assert np.isfinite(found["pixels"]).mean() > 0.9

    for_each([tool for tool in ON_IMAGES if tool not in _TIED_TO_VALUES], check)


def _at(row, across):
    return point(row, across)[6:-1]


BOW_TIE = f"POLYGON(({_at(0, 62)},{_at(40, 85)},{_at(0, 85)},{_at(40, 62)},{_at(0, 62)}))"
_ROWS = [(row, 30 * stripe, str(stripe + 1)) for stripe in range(3) for row in range(1, 60, 4)]
SHAPES = {
    "points": ("Point", [(point(r, c + 9), label) for r, c, label in _ROWS]),
    "lines": ("LineString", [(f"LINESTRING({_at(r, c)},{_at(r, c + 9)})", n) for r, c, n in _ROWS]),
    "specks and a bow tie": (
        "Polygon",
        [
            *((box(r + 0.1, c + 0.1, r + 0.3, c + 0.3), n) for r, c, n in _ROWS[:30]),
            (BOW_TIE, "3"),
        ],
    ),
}


@pytest.mark.parametrize("row", SHAPES)
def test_any_shape(row):
    kit = Kit(geometry=SHAPES[row][0], edit=lambda _: SHAPES[row][1])

    def check(tool):
        found = outcome(call(tool, kit), kit)
        assert found.get("OVERALL_ACCURACY", 1) > 0.8
        assert tool not in CLASSIFIERS or np.mean(found["pixels"] == STRIPES_TRUTH) > 0.9

    for_each(taking("sites"), check)


@pytest.mark.parametrize("labels", [("<b>a</b>", "forêt & x&lt", "落叶松"), ("=1+1", '"b"', "c")])
def test_text_classes_stay_text(labels, tmp_path):
    kit = Kit(labels=labels)

    def check(tool):
        kinds = outputs_of(tool)
        asked = {"REPORT": tmp_path / f"{tool}.html"} if "REPORT" in kinds else {}
        result = call(tool, kit, **asked)
        texts = {*(v for vs in outcome(result, kit).values() for v in np.ravel(vs).tolist())}
        named = f"{labels[0]} → {labels[0]}" if tool == "transitions" else labels[0]
        assert tool in ("compare", "recode") or named in texts
        if asked:
            page = asked["REPORT"].read_text(encoding="utf-8")
            assert "<b>a" not in page
            assert tool in ("compare", "regression") or labels[0] in html.unescape(page)
        if kinds["OUTPUT"] == "gpkg" and labels[0] == "=1+1":
            saved = Path(call(tool, kit, OUTPUT=tmp_path / f"{tool}.csv")["OUTPUT"])
            assert not re.search(r'(?m)(^|,)"?=', saved.read_text(encoding="utf-8-sig"))

    for_each(taking("sites", "stands", "classes"), check)


@pytest.mark.parametrize(
    ("labels", "field"),
    [
        ((0, 311, 70000), "integer"),
        ((0.0, 1.0, 255.0), "double"),
        (("-1", "2", "65535.0"), "string"),
    ],
)
def test_numeric_classes_keep_their_values(labels, field):
    kit = replace(HOLED, labels=labels, field=field)
    wanted = np.where(a.HOLE, np.nan, np.array(labels, float)[STRIPES_TRUTH - 1])

    def check(tool):
        (found,) = outcome(call(tool, kit), kit)["pixels"]
        assert np.isclose(found, wanted, equal_nan=True).mean() > 0.98

    for_each([*CLASSIFIERS, "labelclusters"], check)


def _respelt(rows):
    spellings = ["Forêt", "forêt", "fore\u0302t "]
    return [(wkt, name) for (wkt, _), name in zip(rows, spellings)] + rows[3:]


SAID = {
    "spellings": (
        taking("sites"),
        Kit(edit=_respelt, labels=("Forêt", "m", "Z")),
        ["were joined as the class 'Forêt'"],
    ),
    "unusable features": (
        SAMPLERS,
        adding(
            *((a.SPARE, None), (a.SPARE, " "), (None, "1"), (OFF_IMAGE, "1")),
            (box(3, 22, 6, 26), "1"),
            store=HOLED.store,
        ),
        [
            "2 features with no class: id 10, id 11",
            "1 feature with no geometry: id 12 (1)",
            "1 feature off the image: id 13 (1)",
            "1 feature on nodata or masked: id 14 (1)",
        ],
    ),
    "overlaps": (
        [tool for tool in SAMPLERS if tool not in ("growsamples", "classifyobjects", "correctmap")],
        adding((box(5, 10, 7, 20), "2"), (box(25, 10, 31, 21), "1")),
        ["20 pixels where different classes overlap"],
    ),
    "thin and lost classes": (
        [*CLASSIFIERS, "compare"],
        Kit(edit=lambda rows: [*rows[:6], (box(5, 70, 9, 75), "3"), (OFF_IMAGE, "9")]),
        ["'3' has only 20 pixels", "'3' lie together in one place", "'9' has no pixel left"],
    ),
}


@pytest.mark.parametrize("row", SAID)
def test_what_was_left_out_is_said(row):
    tools, kit, parts = SAID[row]

    def check(tool):
        asked = {"REPORT": temporary("r.html")} if "REPORT" in outputs_of(tool) else {}
        result = call(tool, kit, **asked)
        for text in (result["log"], *map(report_text, asked.values())):
            assert [part for part in parts if part not in text] == [], result["log"]

    for_each(tools, check)


_PLOTS = [(box(n, 0, n + 1, 5), f"plot {n}") for n in range(55)]
REFUSED = {
    "a virtual layer": (ON_RASTERS, Kit(a.virtual), "Export it first"),
    "one class": ([*CLASSIFIERS, "compare"], Kit(edit=lambda r: r[:3]), "two classes.*only '1'"),
    "a class off the image": (
        [*CLASSIFIERS, "compare"],
        Kit(edit=lambda rows: [*rows[:3], (OFF_IMAGE, "2")]),
        "Class '2' has no pixel left: 1 feature off the image",
    ),
    "all off the image": (
        SAMPLERS,
        Kit(edit=lambda rows: [(OFF_IMAGE, label) for _, label in rows]),
        "off the image|No .*site .*lies on .*CRS",
    ),
    "an id as the class": (
        taking("sites"),
        Kit(edit=lambda _: _PLOTS),
        "55 different.*unique id",
    ),
    "no class": (taking("sites"), Kit(edit=lambda _: [(a.SPARE, None)]), "empty in every feature"),
    "no feature": (taking("sites"), Kit(edit=lambda _: []), "has no features"),
}


@pytest.mark.parametrize("row", REFUSED)
def test_refusals_name_the_cause(row):
    tools, kit, message = REFUSED[row]
    for_each(tools, lambda tool: refused(tool, kit, message))


def _european(columns):
    return write_csv({n: [str(v).replace(".", ",") for v in c] for n, c in columns.items()}, ";")


def _as_text(columns):
    rows = [(None, *map(str, row)) for row in zip(*columns.values())]
    return scratch_layer(rows, [f"{name}:string" for name in columns], "None")


def as_table(save, **first_row):
    """A kit whose stands have lost their shapes, and are handed over by `save(columns)`."""
    columns = {name: column(CLEAN.stands, name) for name in CLEAN.stands.fields().names()}
    for name, value in first_row.items():
        columns[name][0] = value
    return Kit(pack=lambda _: save(columns))


ON_TABLES = [tool for tool in taking("stands") if not uses(tool) & RASTERS]
TABLES = {"CSV": write_csv, "semicolons and decimal commas": _european, "text fields": _as_text}


@pytest.mark.parametrize("row", TABLES)
def test_numbers_in_a_table_are_read_or_their_column_is_named(row):
    clean, spoilt = as_table(TABLES[row]), as_table(TABLES[row], age="14 m")

    def check(tool):
        found = column(call(tool, clean)["OUTPUT"], "predicted")
        np.testing.assert_allclose(found, expected(tool)["predicted"], 1e-5)
        refused(tool, spoilt, "'age' of .* holds '14 m'")

    for_each(ON_TABLES, check)


def test_an_unseen_category_is_predicted_and_counted():
    kit = as_table(write_csv, **{"class": "larch"})
    applied = call("applyregression", kit)
    for result in (applied, call("regression", CLEAN, VALIDATION=kit.stands)):
        assert re.search("In 1 row .* 'class' .* never saw: larch", result["log"])
    assert np.isfinite(column(applied["OUTPUT"], "predicted")).all()


def between_the_sites(names):
    return scratch_layer(
        (box(top, 30 * stripe + 10, top + 6, 30 * stripe + 20), name)
        for stripe, name in enumerate(names)
        for top in (15, 35)
    )


# The stripes are mapped as b, c and a. What the reference calls each, the accuracy, and the log.
REFERENCES = {
    "another order and spelling": (("B ", "c", "A"), 1, ""),
    "two classes swapped": (("b", "a", "c"), 1 / 3, ""),
    "a class that the map lacks": (("b", "c", "z"), 2 / 3, "The map lacks z"),
    "a class that the reference lacks": (("b", "c"), 1, ""),
}


@pytest.mark.parametrize("row", REFERENCES)
def test_reference_classes_match_by_name(row):
    names, accuracy, said = REFERENCES[row]
    kit = Kit(labels=("b", "c", "a"))
    reference = between_the_sites(names)

    def check(tool):
        result = call(tool, kit, VALIDATION=reference)
        if tool == "detectspecies":  # of b, which every reference has right
            assert result["PRECISION"] == 1 and result["RECALL"] > 0.5
        else:
            assert result["OVERALL_ACCURACY"] == pytest.approx(accuracy, abs=0.04)
            assert said in result["log"]

    for_each([*CLASSIFIERS, "accuracy", "detectspecies"], check)


def test_unclassified_pixels_count_as_errors():
    """Half of the reference lies on pixels that are like no class."""
    kit = Kit(a.changed(lambda v: np.where(np.arange(60)[:, None] // 7 == 2, 9000, v)))
    rejecting = {
        "parallelepiped": {},
        "minimumdistance": {"MAX_DISTANCE": 500},
        "maximumlikelihood": {"REJECTION": 1e-6},
        "spectralangle": {"MAX_ANGLE": 10},
    }

    def check(tool):
        reference = {"VALIDATION": between_the_sites("123")}
        mapped = call(tool, kit, **reference, **rejecting[tool])
        for result in (mapped, call("accuracy", kit, INPUT=mapped["OUTPUT"], **reference)):
            assert result["OVERALL_ACCURACY"] == pytest.approx(0.5, abs=0.04)

    for_each(rejecting, check)


def with_bands(*order):
    names = [("green", "red", "NIR")[index] for index in order]
    return Kit(a.changed(lambda values: values[list(order)], names=names))


def test_a_model_finds_its_bands_by_name_or_lists_them():
    named, shuffled, lacking = with_bands(0, 1, 2), with_bands(2, 0, 1), with_bands(2)

    def check_use(tool, given):
        wanted = outcome(call(tool, named, **given(named)), named)
        assert_same(outcome(call(tool, shuffled, **given(shuffled)), shuffled), wanted)
        refused(tool, lacking, "Expected, of 3 bands: (green|red).*Found: NIR", **given(lacking))

    def check(tool):
        made = call(tool, named, MODEL=temporary("m.canopymodel"))
        model = made["MODEL"]
        if tool == "standfeatures":
            check_use(tool, lambda _: {"RECIPE": model})
            fields = {"INPUT": made["OUTPUT"], "PREDICTORS": [], "CATEGORIES": [], "RECIPE": model}
            model = call("regression", named, **fields, MODEL=temporary("r.canopymodel"))["MODEL"]
            check_use("applyregression", lambda kit: {"IMAGE": kit.image, "MODEL": model})
        check_use("applymodel", lambda _: {"MODEL": model})

    for_each([tool for tool in ON_IMAGES if "MODEL" in outputs_of(tool)], check)


def test_a_survey_of_many_species_is_no_id_for_a_target_with_several_sites():
    kit = adding(*((box(n, 85, n + 1, 90), label) for n, (_, label) in enumerate(_PLOTS)))
    assert_same(outcome(call("detectspecies", kit), kit), expected("detectspecies"))


def test_a_missing_field_and_a_layer_elsewhere_are_named():
    far = write_raster(STRIPES_TRUTH * 1.0, temporary("far.tif"), transform=(0, 9, 0, 0, 0, -9))
    for_each(taking("sites"), lambda t: refused(t, CLEAN, "'kind'. It has: class", FIELD="kind"))
    for_each(
        [tool for tool in ON_IMAGES if algorithm(tool).parameterDefinition("EXTRA")],
        lambda tool: refused(tool, CLEAN, "'far' does not overlap", EXTRA=[far]),
    )


UNTRAINED = {"stack", "terrain", "pca", *(own.id for own in registry.TEXTURES.values())}


@pytest.mark.parametrize(
    ("store", "expected"),
    [
        (a.changed(lambda v: v[:, :1, :1]), UNTRAINED),
        (a.changed(lambda v: v[:, :2, :3]), UNTRAINED),
        (a.changed(np.zeros_like, nodata=0), set()),
        (a.changed(np.ones_like), {*UNTRAINED, "classify"}),
    ],
    ids=["one pixel", "smaller than a window", "all nodata", "one value"],
)
def test_a_bare_image_gives_a_result_or_a_message(store, expected):
    kit = Kit(store)

    succeeded = set()

    def check(tool):
        try:
            assert call(tool, kit)["OUTPUT"]
            succeeded.add(tool)
        except QgsProcessingException as error:
            assert "Traceback" not in str(error)

    for_each(ON_RASTERS, check)
    # Classifiers need two classes on the image. Tools that learn nothing need only a valid pixel.
    assert ("classify" in succeeded) == ("classify" in expected)
    assert succeeded >= expected


def paths_in(folder, tool):
    folder = folder / tool / "Raúl 森林"
    folder.mkdir(parents=True, exist_ok=True)
    return {name: folder / f"{name} 林.{ending}" for name, ending in outputs_of(tool).items()}


@contextmanager
def earlier_outputs(folder, tool):
    """Files at all the tool's outputs, which must be intact, and alone, afterwards."""
    paths = paths_in(folder, tool)
    for path in paths.values():
        path.write_bytes(b"earlier")
    yield paths
    left = {path: path.read_bytes() for path in paths["OUTPUT"].parent.iterdir()}
    assert left == dict.fromkeys(paths.values(), b"earlier")


@pytest.mark.parametrize("at_percent", [0, 50])
def test_cancelling_leaves_nothing(at_percent, tmp_path):
    def check(tool):
        log = Log()
        log.progressChanged.connect(lambda percent: percent >= at_percent and log.cancel())
        if not at_percent:
            log.cancel()
        with earlier_outputs(tmp_path, tool) as paths:
            refused(tool, CLEAN, "Cancelled", log, **paths)

    # These two report no progress, so only the cancel at the start can be timed.
    silent = ("applyregression", "splitsamples") if at_percent else ()
    for_each([tool for tool in CALLS if tool not in silent], check)


def test_a_truncated_input_leaves_nothing(tmp_path):
    kit = Kit(a.truncated)

    def check(tool):
        with earlier_outputs(tmp_path, tool) as paths:
            refused(tool, kit, "Could not read the raster 'cut'", **paths)

    for_each(ON_RASTERS, check)


def open_files():
    return {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}


@pytest.mark.parametrize("store", [write_raster, a.truncated], ids=["cancelled", "failed"])
def test_a_run_that_stops_lets_go_of_its_files(store):
    """The project owns the layers, since QGIS keeps a failed script's own for ever."""

    def check(tool):
        kit, log, project = Kit(store), Log(), QgsProject.instance()
        paths = {os.path.realpath(getattr(kit, use)) for use in uses(tool) & RASTERS}
        project.addMapLayers([QgsRasterLayer(path) for path in paths])
        log.progressChanged.connect(lambda percent: percent >= 50 and log.cancel())
        refused(tool, kit, "Cancelled|Could not read", log)
        assert paths <= open_files()
        project.clear()
        assert not paths & open_files()

    gc.disable()
    try:
        for_each(ON_RASTERS, check)
    finally:
        gc.enable()


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_leaves_nothing(tmp_path):
    def check(tool):
        expected(tool)  # makes the inputs, and fills the kernel cache, while there is room
        with earlier_outputs(tmp_path, tool) as paths, room_on_disk(300):
            refused(tool, CLEAN, "Could not (write|create|draw)", **paths)

    for_each(CALLS, check)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("ending", ["tif", "img", "dat"])
@pytest.mark.parametrize("tool", ["stack", "minimumdistance"])
def test_a_disk_that_fills_at_any_point_leaves_the_earlier_file(tool, ending, tmp_path):
    path = tmp_path / f"a.{ending}"
    call(tool, CLEAN, OUTPUT=path)
    earlier, size = {file: file.read_bytes() for file in tmp_path.iterdir()}, path.stat().st_size
    for room in (*range(100, size, size // 16), size - 1):
        with room_on_disk(room):
            refused(tool, CLEAN, "Could not write|cannot hold", OUTPUT=path)
        assert {file: file.read_bytes() for file in tmp_path.iterdir()} == earlier


def test_odd_paths_work_and_no_stale_side_file_survives(tmp_path):
    def check(tool):
        paths = paths_in(tmp_path, tool)
        output = paths["OUTPUT"]
        stale = [output, output.with_suffix(".qml")]
        if output.suffix == ".tif":
            stale += [Path(f"{output}.aux.xml"), Path(f"{output}.ovr")]
        for path in (*stale, output.with_name("other.qml")):
            path.write_bytes(b"stale")
        call(tool, CLEAN, **paths)
        kept = [path.name for path in output.parent.iterdir() if path.read_bytes() == b"stale"]
        assert kept == ["other.qml"]
        assert all(map(os.path.getsize, paths.values()))

    for_each(CALLS, check)


def test_an_output_that_is_an_input_is_refused():
    kit = Kit(pack=a.second_in_geopackage)

    def check(tool):
        for use in uses(tool) - {"target", "rules"}:
            path = Path(getattr(kit, use).split("|")[0])
            before = path.read_bytes()
            for name, ending in outputs_of(tool).items():
                # QGIS gives a table's path an ending of its own, unless it has one that it knows.
                if ending != "gpkg" or use in VECTORS:
                    refused(tool, kit, "is also an input", **{name: path})
            assert path.read_bytes() == before

    for_each(CALLS, check)
