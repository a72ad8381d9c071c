import numpy as np
import processing
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qgis.core import QgsProcessingException, QgsProject
from scipy import ndimage
from support import TRANSFORM, Log, classes_of, read, run, temporary, use_small_tiles, write_raster

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.legend import Legend, MapClass
from canopymap.algorithms.raster.source import Raster
from canopymap.algorithms.raster.writer import Layout, raster_writer

TREES = {1: "oak", 2: "ash", 3: "pine, old", 7: "water"}
ROW = [[1, 2, 3, 7, 0, 255]]


def class_map(values, names=TREES):
    """0 is nodata and 255 is unclassified."""
    values, path = np.array(values, np.uint8), temporary("map.tif")
    legend = Legend(tuple(MapClass(v, name, f"#0000{v:02x}") for v, name in names.items()), True)
    grid = Raster(write_raster(values)).grid
    with raster_writer(
        path, grid, Layout.named(["class"], legend), grid.window, RunContext()
    ) as write:
        write(grid.window, values[None])
    return path


def named(path):
    names = classes_of(path)
    return [names.get(value) for value in read(path).ravel()]


@pytest.mark.parametrize(
    ("table", "values", "names"),
    [
        (
            ["Oak", "broadleaf", "2", "broadleaf"],
            [1, 1, 3, 7],
            ["broadleaf", "broadleaf", "pine, old", "water"],
        ),
        (
            "oak; ash -> broadleaf\npine, old -> nodata",
            [1, 1, 0, 7],
            ["broadleaf", "broadleaf", None, "water"],
        ),
        ("1-3,water", [7, 7, 7, 7], ["water"] * 4),
        ([1, 2, 2, 1], [2, 1, 3, 7], ["oak", "ash", "pine, old", "water"]),
        ([[2, 300.0], [3, 300]], [1, 300, 300, 7], ["oak", *["ash + pine, old"] * 2, "water"]),
        (["water", "Unclassified"], [1, 2, 3, 255], ["oak", "ash", "pine, old", "Unclassified"]),
    ],
)
def test_recode(table, values, names):
    output = run("recode", INPUT=class_map(ROW), TABLE=table)["OUTPUT"]
    assert read(output)[0, :4].tolist() == values
    assert named(output) == [*names, None, "Unclassified"]


def test_recode_keeps_colours_and_reads_other_tools_maps():
    output = run("recode", INPUT=class_map(ROW), TABLE=["ash", "elm", "unclassified", "gap"])[
        "OUTPUT"
    ]
    assert Raster(output).legend.classes[1] == MapClass(2, "elm", "#000002")
    assert named(output)[-1] == "gap"
    foreign = write_raster(np.array([[0, 10, 20]], np.int16))
    assert named(run("recode", INPUT=foreign, TABLE="10, 20 -> wood")["OUTPUT"]) == [
        "0",
        "wood",
        "wood",
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (["elm", "x"], "no class 'elm'"),
        (["1", "x", "oak", "y"], "twice"),
        (["1", ""], "no new class"),
        ("1-7,nodata", "removes every class"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(QgsProcessingException, match=message):
        run("recode", INPUT=class_map(ROW), TABLE=table)


def test_fuse_matches_classes_by_name():
    maps = [
        class_map([[1, 1, 0, 255, 255, 0]]),
        *(
            class_map([row], {1: "Ash", 2: "elm", 3: "oak"})
            for row in ([1, 2, 2, 3, 0, 0], [1, 1, 1, 0, 0, 0])
        ),
    ]
    rest = ["oak", "Unclassified", None]
    assert named(run("fuse", LAYERS=maps)["OUTPUT"]) == ["ash", "oak", "elm", *rest]
    assert named(run("fuse", LAYERS=maps, METHOD="first wins")["OUTPUT"]) == [
        "oak",
        "oak",
        "elm",
        *rest,
    ]
    sure = [write_raster(np.full((1, 6), level)) for level in (0.5, 0.4, 0.9)]
    assert (
        named(run("fuse", LAYERS=maps, METHOD="confidence", CONFIDENCES=sure)["OUTPUT"])
        == ["ash"] * 3 + rest
    )
    with pytest.raises(QgsProcessingException, match="one confidence raster for each"):
        run("fuse", LAYERS=maps, METHOD="confidence")


@given(st.integers(0, 10**6), st.sampled_from([3, 5]))
def test_majority_equals_a_plain_count(seed, window):
    values = np.random.default_rng(seed).choice([0, 1, 2, 7, 255], (9, 55))
    use_small_tiles()
    counts = np.array(
        [
            ndimage.correlate((values == v) * 2, np.ones((window, window), int), mode="constant")
            + (values == v)
            for v in TREES
        ]
    )
    expected = np.where(
        (values == 0) | ~counts.any(axis=0), values, np.array([*TREES])[counts.argmax(axis=0)]
    )
    np.testing.assert_array_equal(
        read(run("cleanmap", INPUT=class_map(values), WINDOW=window)["OUTPUT"]), expected
    )


def test_a_minimum_area_removes_only_smaller_patches():
    values = np.ones((20, 20), int)
    values[2:4, 2:4], values[10, 10:15], values[15, 15] = 2, 7, 0
    output = run("cleanmap", INPUT=class_map(values), WINDOW=0, MIN_AREA=0.05)["OUTPUT"]
    np.testing.assert_array_equal(read(output), np.where(values == 2, 1, values))
    assert classes_of(output)[7] == "water"


def test_polygons_have_names_hectares_and_colours():
    values = np.random.default_rng(0).choice([0, 1, 2, 7], (30, 40))
    settings = {"INPUT": class_map(values), "CLASSES": "Oak; 7", "OUTPUT": "TEMPORARY_OUTPUT"}
    processing.runAndLoadResults("canopymap:polygonize", settings, feedback=Log())
    (layer,) = QgsProject.instance().mapLayers().values()
    found = [
        (f["class"], round(f["hectares"] * 100), round(f.geometry().area() / 100))
        for f in layer.getFeatures()
    ]
    sizes = [
        (TREES[v], n, n)
        for v in (1, 7)
        for n in np.bincount(ndimage.label(values == v)[0].ravel())[1:]
    ]
    assert sorted(found) == sorted(sizes)
    assert layer.extent().xMinimum() == TRANSFORM[0]
    categories = layer.renderer().categories()
    assert ("water", "#000007") in [(c.label(), c.symbol().color().name()) for c in categories]
