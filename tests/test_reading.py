"""Reading a file in parts, through several handles, gives what GDAL gives at once."""

import threading
import time
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from support import temporary, write_raster

from canopymap.algorithms.arrays import by_cell, value_counts
from canopymap.algorithms.context import Resources, RunContext
from canopymap.algorithms.raster import runner
from canopymap.algorithms.raster.handles import Handles
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.raster.source import Raster
from canopymap.algorithms.raster.window import Window

VALUES = np.random.default_rng(0).integers(-100, 100, (3, 700, 1300)).astype(np.int16)
SHOWN = np.random.default_rng(1).random(VALUES.shape[1:]) < 0.9
LAYOUTS = ("", "INTERLEAVE=BAND", "TILED=YES", "TILED=YES BLOCKXSIZE=528 BLOCKYSIZE=48")


@cache
def masked_file(layout):
    path = write_raster(VALUES, options=["COMPRESS=DEFLATE", *layout.split()])
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(SHOWN * np.uint8(255))
    return path


@given(
    st.sampled_from(LAYOUTS),
    st.lists(st.integers(1, 3), min_size=1, max_size=4),
    st.tuples(st.integers(0, 690), st.integers(0, 1290), st.integers(1, 700), st.integers(1, 1300)),
)
def test_any_window_of_any_layout(layout, numbers, place):
    top, left, height, width = place
    whole = np.where(SHOWN, VALUES, np.nan)[np.subtract(numbers, 1)]
    expected = np.pad(whole, ((0, 0), (0, 700), (0, 1300)), constant_values=np.nan)
    found = Raster(masked_file(layout)).read(numbers, Window(top, left, top + height, left + width))
    np.testing.assert_array_equal(found, expected[:, top : top + height, left : left + width])


def virtual(kind):
    """A VRT that shows `VALUES`, from compressed files in strips."""
    path, whole = temporary("image.vrt"), write_raster(VALUES, options=["COMPRESS=DEFLATE"])
    parts = {
        "stack": [f"-b {number}" for number in (1, 2, 3)],
        "mosaic": [f"-srcwin {x} {y} 650 350" for x in (0, 650) for y in (0, 350)],
    }
    files = [temporary("part.tif") for _ in parts.get(kind, [])]
    for file, options in zip(files, parts.get(kind, [])):
        gdal.Translate(file, whole, options=f"-co COMPRESS=DEFLATE {options}")
    if kind == "warped":
        gdal.Warp(path, whole, format="VRT")
    else:
        sources = [virtual("mosaic")] if kind == "nested" else files or [whole]
        gdal.BuildVRT(path, sources, separate=kind == "stack")
    return path


@pytest.mark.parametrize("kind", ["plain", "stack", "mosaic", "nested", "warped"])
def test_a_vrt_over_strips_gives_each_strip_to_one_handle_and_keeps_to_the_budget(kind):
    path, context = virtual(kind), RunContext(resources=Resources(3, 2 << 20))
    with context.as_current():
        assert len(Handles(path, kind).parts(Window(0, 0, 1, 1300))) == 1
        raster, before = Raster(path), gdal.GetCacheUsed()
    tiles = raster.grid.window.split(200, 500)
    for tile, found in zip(tiles, runner.run(partial(raster.read, [1, 2, 3]), tiles, context)):
        np.testing.assert_array_equal(found, VALUES[(..., *tile.within(raster.grid.window))])
    assert gdal.GetCacheUsed() - before < context.memory_bytes < VALUES.nbytes


def test_bands_of_different_types_keep_their_own_values_and_nodata():
    fine = write_raster(np.array([[0.1, -9999.1, 3]]), nodata=-9999.1)
    coarse = write_raster(np.array([[255, 7, 0]], np.uint8), nodata=0)
    stack = temporary("stack.vrt")
    gdal.BuildVRT(stack, [coarse, fine, coarse], separate=True)
    found = Raster(stack).read([1, 2, 3], Window(0, 0, 1, 3), np.float64)[:, 0]
    np.testing.assert_array_equal(found, [[255, 7, np.nan], [0.1, np.nan, 3], [255, 7, np.nan]])


def test_signed_bytes():
    codes = np.array([[200, 5]], np.uint8)
    if hasattr(gdal, "GDT_Int8"):
        path = write_raster(codes.view(np.int8))
    else:
        path = write_raster(codes, options=["PIXELTYPE=SIGNEDBYTE"])
    np.testing.assert_array_equal(Raster(path).read([1], Window(0, 0, 1, 2)), [[[-56, 5]]])


@given(st.lists(st.integers(-1, 60), min_size=1), st.sampled_from([5, 61]))
def test_value_counts(numbers, size):
    numbers = [min(number, size - 1) for number in numbers]
    found = value_counts(np.array(numbers, np.int16), size)
    assert found.tolist() == [numbers.count(value) for value in range(size)]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40))))
@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_pixels_by_cell(kind, places):
    cells = {}
    for index, (row, column) in enumerate(places):
        cells.setdefault((row // 8, column // 8), []).append(index)
    found = by_cell(*np.array(places, kind).reshape(-1, 2).T, 8)
    assert [members.tolist() for members in found] == [cells[cell] for cell in sorted(cells)]


def test_a_layer_is_aligned_with_an_image_that_reaches_beyond_its_projection():
    world = write_raster(np.ones((180, 360), "f4"), None, (-180, 1, 0, 90, 0, -1), "EPSG:4326")
    transform = (300_000, 4000, 0, 5_000_000, 0, -4000)
    local = write_raster(np.full((100, 100), 7, "f4"), temporary("a.tif"), transform, "EPSG:32631")
    scene = Scene(world, [local])
    values = scene.read(["a"], scene.grid.window)[0]
    assert values[90 - 44, 180 + 3] == 7
    assert np.isnan(values[:, :170]).all()


def test_runs_reuse_their_threads_and_wait_for_abandoned_work():
    context, ended = RunContext(resources=Resources(threads=1)), []

    def work(item):
        time.sleep(0.02)
        ended.append(item)
        return threading.current_thread()

    results = runner.run(work, range(50), context)
    first = next(results)
    results.close()
    count = len(ended)
    assert list(runner.run(work, ["next run"], context)) == [first]
    assert ended == [*range(count), "next run"] and count < 50
