"""Class maps, ours and other tools'."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from support import (
    STRIPES_TRUTH,
    read,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    write_raster,
)

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.raster.classmap import ClassMap
from canopymap.algorithms.raster.grid import Grid
from canopymap.algorithms.raster.source import Source


def described(class_map):
    return [(entry.value, entry.name, entry.colour) for entry in class_map.legend.classes]


@given(
    st.lists(
        st.integers(-(2**31) + 1, 2**31 - 1) | st.integers(-3, 300),
        min_size=2,
        max_size=9,
        unique=True,
    )
)
def test_any_values_come_back(values):
    pixels = np.random.default_rng(0).choice(values, (20, 30)).astype(np.int32)
    found = ClassMap(write_raster(pixels, nodata=values[0]))
    assert [entry.value for entry in found.legend.classes] == sorted(values[1:])
    indices = found.read(found.grid.window.grown(1))
    assert (indices[0] == -1).all()
    assert np.array_equal(np.array([*sorted(values[1:]), values[0]])[indices[1:-1, 1:-1]], pixels)
    rows, columns = np.array([19, 0, 7]), np.array([3, 29, 7])
    assert np.array_equal(found.at(rows, columns, RunContext()), indices[rows + 1, columns + 1])


@pytest.mark.parametrize("kind", ["uint8", "int16", "uint16", "float32"])
def test_data_types_and_nodata_set_in_qgis(kind):
    values = np.array([[0, 7, 255, 9]]) - 9 * (kind == "int16")
    path = write_raster(values.astype(kind), nodata=int(values[0, 1]))
    found = ClassMap(path)
    assert found.read(found.grid.window).tolist() == [[0, -1, 2, 1]]
    found = ClassMap(Source(path, nodata_ranges={1: [(200, 300)]}, ignored_nodata=frozenset([1])))
    assert found.read(found.grid.window).tolist() == [[0, 1, -1, 2]]


def test_our_own_map_keeps_its_legend():
    sites = scratch_layer(stripe_sites(["forêt", "b", "落叶松"]))
    path = run(
        "randomforest", INPUT=write_raster(stripes()), TRAINING=sites, FIELD="class", TREES=5
    )["OUTPUT"]
    found = ClassMap(path)
    assert found.legend.names == ["b", "forêt", "落叶松"]
    assert np.array_equal(found.legend.to_values(found.read(found.grid.window)), read(path))
    gdal.Open(path, gdal.GA_Update).WriteArray(np.full((1, 1), 9, np.uint8))
    with pytest.raises(CanopyError, match="value 9, which its legend lacks"):
        ClassMap(path).read(found.grid.window)


def test_category_names_and_a_colour_table():
    path = write_raster(np.array([[0, 1, 3]], np.uint8))
    dataset, palette = gdal.Open(path, gdal.GA_Update), gdal.ColorTable()
    palette.SetColorEntry(1, (1, 2, 3))
    palette.SetColorEntry(3, (255, 0, 0))

    dataset.GetRasterBand(1).SetColorTable(palette)
    dataset.GetRasterBand(1).SetCategoryNames(["Unclassified", "pine", "absent"])
    del dataset
    found = ClassMap(path)
    assert described(found) == [(1, "pine", "#010203"), (3, "3", "#ff0000")]
    assert found.legend.rejects
    assert found.read(found.grid.window).tolist() == [[2, 0, 1]]


def test_an_attribute_table_with_no_column_uses():
    path = write_raster(np.array([[311, 70000]], np.int32))
    table = gdal.RasterAttributeTable()
    for name in ("Value", "Code", "Class_Name", "Red", "Green", "Blue"):
        kind = gdal.GFT_String if name.startswith("C") else gdal.GFT_Integer
        table.CreateColumn(name, kind, gdal.GFU_Generic)
    for row, cells in enumerate([(70000, "x", "oak", 0, 16, 0), (311, "y", "ash", 1, 1, 1)]):
        for column, cell in enumerate(cells):
            table.SetValueAsString(row, column, str(cell))
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.GetRasterBand(1).SetDefaultRAT(table)
    del dataset
    assert described(ClassMap(path)) == [(311, "ash", "#010101"), (70000, "oak", "#001000")]


def test_another_grid_gets_the_nearest_class():
    found = ClassMap(write_raster(STRIPES_TRUTH.astype(np.uint8) * 10))
    fine = found.on(Grid(120, 180, (500000, 5, 0, 5000000, 0, -5), found.grid.crs))
    assert np.array_equal(fine.read(fine.grid.window), np.kron(STRIPES_TRUTH - 1, np.ones((2, 2))))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (stripes(), "3 bands"),
        (stripes()[0], "more than 250"),
        (np.full((2, 2), 0.25), "whole numbers"),
        (np.full((2, 2), np.nan), "every pixel is nodata"),
    ],
)
def test_what_is_no_class_map(values, message):
    with pytest.raises(CanopyError, match=message):
        ClassMap(write_raster(values))
