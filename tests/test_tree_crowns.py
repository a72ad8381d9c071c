"""Single trees, from examples, from a diameter and from a height model."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from orchard import FINE, Orchard
from osgeo import gdal
from qgis.core import QgsGeometry, QgsProcessingException
from scipy import ndimage
from skimage.segmentation import watershed
from support import UTM, box, read, report_text, run, temporary, use_small_tiles, write_raster
from tables import column

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.crowns.blur import blurred, reach_of
from canopymap.algorithms.crowns.counting import trees_in
from canopymap.algorithms.crowns.delineation import find_tops, grow_crowns
from canopymap.algorithms.crowns.methods import CrownSettings, new_search, saved_search
from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.raster.resampled import ResampledScene
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.region import Region

ORCHARD = Orchard()


def crowns(image=None, **more):
    return run("treecrowns", INPUT=image or ORCHARD.image, **more)


def refused(message, image=None, **more):
    with pytest.raises(QgsProcessingException, match=message):
        crowns(image, **more)


@cache
def learned():
    """The examples are all the trees of the first two rows."""
    return crowns(
        EXAMPLES=ORCHARD.outlines(ORCHARD.trees[:, 0] < 48),
        PLOTS=ORCHARD.layer([box(0, 0, 48, 240, FINE)]),
        ZONES=ORCHARD.layer(
            [(box(0, 0, 192, 120, FINE), "<b>west"), (box(0, 120, 192, 999, FINE), "east")]
        ),
        NAME_FIELD="class",
        TOPS="TEMPORARY_OUTPUT",
        MODEL=temporary("m.canopymodel"),
        REPORT=temporary("r.html"),
    )


def test_outlined_examples_find_every_tree_once_with_its_size():
    result = learned()
    layer, shapes = result["OUTPUT"], [f.geometry() for f in result["OUTPUT"].getFeatures()]
    ORCHARD.assert_found(layer)
    assert (result["COUNT"], result["PRECISION"], result["RECALL"]) == (len(ORCHARD), 1, 1)
    assert all(shape.isGeosValid() for shape in shapes)
    assert QgsGeometry.unaryUnion(shapes).area() == pytest.approx(sum(s.area() for s in shapes))
    np.testing.assert_allclose(column(layer, "area"), [s.area() for s in shapes], atol=1e-3)
    np.testing.assert_allclose(
        column(layer, "diameter"), ORCHARD.trees[ORCHARD.partners(layer), 2] / 2, 0.15
    )
    assert column(layer, "tree") == column(result["TOPS"], "tree") == [*range(1, len(ORCHARD) + 1)]
    assert all(s.contains(top.geometry()) for s, top in zip(shapes, result["TOPS"].getFeatures()))


def test_the_report_counts_each_zone_over_its_part_on_the_image():
    text, west = report_text(learned()["REPORT"]), int((ORCHARD.trees[:, 1] < 120).sum())
    for name, count in (("<b>west", west), ("east", len(ORCHARD) - west)):
        cells = text.split(f"{name} ")[1].split()
        assert int(cells[0]) == count
        assert [float(cells[3].replace(",", "")), float(cells[4])] == pytest.approx(
            [1440, count / 0.144], 0.01
        )


def test_held_out_scores_notice_trees_that_were_not_marked():
    plot = ORCHARD.layer([box(0, 0, 48, 240, FINE)])
    marked = np.flatnonzero(ORCHARD.trees[:, 0] < 48)[::2]
    assert crowns(EXAMPLES=ORCHARD.outlines(marked), PLOTS=plot)["PRECISION"] < 0.75


@pytest.mark.parametrize(
    "given",
    [
        lambda: {"EXAMPLES": ORCHARD.clicks()},
        lambda: {"EXAMPLES": ORCHARD.outlines(np.s_[20:21])},
        lambda: {"EXAMPLES": ORCHARD.clicks(np.s_[30:31])},
        lambda: {"EXAMPLES": ORCHARD.outlines(), "NETWORK": "ResNet-18"},
        lambda: {"DIAMETER": 4},
        lambda: {"DIAMETER": 4, "INPUT": ORCHARD.save(ORCHARD.values[0])},
    ],
    ids=["points", "one outline", "one point", "network", "diameter", "diameter on a grey picture"],
)
def test_other_ways_find_every_tree(given):
    result = run("treecrowns", **{"INPUT": ORCHARD.image, **given()})
    ORCHARD.assert_found(result["OUTPUT"])
    assert result["PRECISION"] is None


@pytest.mark.parametrize(
    ("transform", "crs", "metres"),
    [
        ((3, 0.25 / 55800, 0, 60, 0, -0.25 / 111412), "EPSG:4326", 0.25),
        ((2e6, 1, 0, 7e5, 0, -1), "EPSG:2264", 0.3048),
        ((500000, 0.2, 0.15, 5000000, 0.15, -0.2), UTM, 0.25),
        ((1e6, 0.5, 0, 8399738, 0, 0.5), "EPSG:3857", 0.25),
        (None, None, 1),
    ],
    ids=["degrees", "feet", "rotated", "south-up in Mercator", "no CRS"],
)
def test_positions_and_sizes_on_any_grid(transform, crs, metres):
    orchard = Orchard(1, (96, 120), transform, crs)
    layer = crowns(orchard.image, EXAMPLES=orchard.outlines(np.s_[:6]), REPORT=temporary("r.html"))[
        "OUTPUT"
    ]
    orchard.assert_found(layer)
    wanted = 2 * metres * orchard.trees[:, 2].mean()
    assert np.mean(column(layer, "diameter")) == pytest.approx(wanted, 0.1)


def test_a_mistake_is_learned_and_a_marked_tree_is_always_found():
    values, yellow = ORCHARD.values.copy(), ORCHARD.trees[:, 1] > 168
    values[0, :, 168:] += np.uint8(9) * (ORCHARD.depth[:, 168:] > 0)
    image, trees = ORCHARD.save(values), ORCHARD.boxes(np.flatnonzero(~yellow)[:10])
    assert crowns(image, EXAMPLES=ORCHARD.layer(trees))["COUNT"] > (~yellow).sum() + 10
    mistakes = [(wkt, "Not a tree") for wkt in ORCHARD.boxes(np.flatnonzero(yellow)[:5])]
    found = ORCHARD.partners(crowns(image, EXAMPLES=ORCHARD.layer([*trees, *mistakes]))["OUTPUT"])
    assert not {*found} & {*np.flatnonzero(yellow)[:5]}
    assert (~yellow[found]).sum() == (~yellow).sum() and yellow[found].sum() < 8
    bare = ORCHARD.save(np.where(np.arange(240) < 24, np.uint8([[[150]], [[120]], [[90]]]), values))
    found = ORCHARD.partners(crowns(bare, EXAMPLES=ORCHARD.outlines(np.s_[:8]))["OUTPUT"])
    assert ORCHARD.trees[0, 1] < 24 and 0 in found


def test_a_model_counts_the_next_image_in_both_tools():
    other, model = Orchard(2), learned()["MODEL"]
    other.assert_found(crowns(other.image, SAVED_MODEL=model)["OUTPUT"])
    applied = run("applymodel", INPUT=other.image, MODEL=model)
    assert applied["COUNT"] == (read(applied["OUTPUT"]) == 2).sum() == len(other)
    finer = gdal.Warp(
        temporary("finer.tif"), other.image, xRes=0.17, yRes=0.17, resampleAlg="cubic"
    )
    finer.FlushCache()
    other.assert_found(crowns(finer.GetDescription(), SAVED_MODEL=model)["OUTPUT"])
    refused("other units", other.save(other.values / np.float32(255)), SAVED_MODEL=model)


def test_a_height_model_with_pits_gives_every_tree_and_its_height():
    heights = ORCHARD.heights.astype(np.float32)
    heights[::6, ::4], heights[3::6, 2::8] = 0, -9999
    result = crowns(ORCHARD.save(heights, nodata=-9999), MODEL=temporary("m.canopymodel"))
    layer = result["OUTPUT"]
    ORCHARD.assert_found(layer)
    own = ORCHARD.trees[ORCHARD.partners(layer)]
    np.testing.assert_allclose(column(layer, "height"), own[:, 3], 0.02)
    np.testing.assert_allclose(column(layer, "diameter"), own[:, 2] / 2, 0.15)
    other = Orchard(3)
    assert run("applymodel", INPUT=other.height_model, MODEL=result["MODEL"])["COUNT"] == len(other)


def test_heights_come_from_another_grid_and_unit_and_limit_the_trees():
    feet = gdal.Warp(
        temporary("feet.tif"), ORCHARD.save(ORCHARD.heights / 0.3048), xRes=0.5, yRes=0.5
    )
    feet.GetRasterBand(1).SetUnitType("ft")
    feet.FlushCache()
    tallest = np.sort(ORCHARD.trees[:, 3])
    limit = float(tallest[20:-20][np.diff(tallest[20:-19]).argmax()]) + 0.01
    mistake = (box(0, 0, 3, 3, FINE), "not a tree")
    for more in ({}, {"EXAMPLES": ORCHARD.layer([*ORCHARD.boxes(), mistake])}):
        layer = crowns(HEIGHT=feet.GetDescription(), MIN_HEIGHT=limit, **more)["OUTPUT"]
        ORCHARD.assert_found(layer, ORCHARD.trees[:, 3] > limit)


@pytest.mark.parametrize("gaps", ["the ground", "the tops"])
def test_nodata_within_a_stand_changes_neither_the_count_nor_the_area(gaps):
    heights = ORCHARD.heights.astype(np.float32)
    if gaps == "the ground":
        heights[heights < 2] = -9999
    else:
        heights[1::2, 1::2][heights[1::2, 1::2] > 2] = -9999
        heights[2::4, 2::4][heights[2::4, 2::4] > 2] = -9999
    image = ORCHARD.save(heights, nodata=-9999)
    result = crowns(image, MODEL=temporary("m.canopymodel"))
    ORCHARD.assert_found(result["OUTPUT"])
    mask = np.ones(heights.shape, np.uint8)
    mask[:, 116:124] = 0
    mapped = read(
        run("applymodel", INPUT=image, MODEL=result["MODEL"], MASK=ORCHARD.save(mask))["OUTPUT"]
    )
    inner = np.s_[20:-20, 20:-20]
    np.testing.assert_array_equal(np.isin(mapped.squeeze(), (0, 1, 2))[inner], mask[inner])


def test_other_units_and_grey_pictures_are_not_taken_for_metres():
    refused("convert it to metres", ORCHARD.save((ORCHARD.heights * 10).astype(np.uint8)))
    low_trees_in_decimetres, feet = (ORCHARD.heights * 5).astype(np.uint8), ORCHARD.heights * 8
    for values in (low_trees_in_decimetres, feet):
        assert "were read as metres" in crowns(ORCHARD.save(values))["log"]
    assert "read as metres" not in crowns(ORCHARD.save(ORCHARD.heights * 4))["log"]
    path = ORCHARD.save((ORCHARD.heights * 100).astype(np.uint16))
    stated = gdal.Open(path, gdal.GA_Update)
    stated.GetRasterBand(1).SetUnitType("cm")
    del stated
    heights = column(crowns(path, FILL="none")["OUTPUT"], "height")
    np.testing.assert_allclose(np.sort(heights), np.sort(ORCHARD.trees[:, 3]), 0.02)
    grey = ORCHARD.save((ORCHARD.heights * 7).astype(np.uint8))
    assert {*column(crowns(grey, DIAMETER=4, FILL="none")["OUTPUT"], "height")} == {None}


def test_trees_under_the_clouds_of_one_date_are_found_and_masked_examples_are_not_missed():
    values = np.concatenate([ORCHARD.values] * 2).astype(np.float32)
    values[:3, 120:], values[3:, :48] = np.nan, np.nan
    names = [f"{band} 2021-0{month}-01" for month in (6, 8) for band in ("red", "green", "blue")]
    image, west = ORCHARD.save(values, nodata=np.nan, names=names), ORCHARD.trees[:, 1] < 120
    mask = ORCHARD.save(np.tile(np.arange(240) < 120, (192, 1)).astype(np.uint8))
    examples, model = ORCHARD.outlines(np.s_[::3]), temporary("m.canopymodel")
    result = crowns(image, EXAMPLES=examples, MASK=mask, MODEL=model)
    ORCHARD.assert_found(result["OUTPUT"], west)
    assert result["RECALL"] > 0.9
    ORCHARD.assert_found(crowns(image, SAVED_MODEL=model)["OUTPUT"])


def test_trees_outside_the_height_model_are_still_found():
    layer = crowns(HEIGHT=ORCHARD.save(ORCHARD.heights[:96]), EXAMPLES=ORCHARD.outlines())["OUTPUT"]
    ORCHARD.assert_found(layer)
    unknown = [value is None for value in column(layer, "height")]
    assert unknown == (ORCHARD.trees[ORCHARD.partners(layer), 0] > 96).tolist()


def test_a_mask_and_a_study_area_limit_the_count():
    west = ORCHARD.trees[:, 1] < 120
    mask = ORCHARD.save(np.tile(np.arange(240) < 120, (192, 1)).astype(np.uint8))
    for more in ({"MASK": mask}, {"AREA": ORCHARD.layer([box(0, 0, 192, 120, FINE)])}):
        ORCHARD.assert_found(crowns(EXAMPLES=ORCHARD.outlines(), **more)["OUTPUT"], west)


@pytest.mark.parametrize("from_heights", [False, True])
def test_tiles_neither_split_nor_repeat_a_tree(from_heights):
    """On a dense, random canopy, where crowns compete across every edge."""
    use_small_tiles()
    generator, context = np.random.default_rng(0), RunContext()
    canopy = ndimage.gaussian_filter(generator.normal(size=(420, 400)), 4)
    canopy = (canopy / canopy.std()).astype(np.float32)
    if from_heights:
        scene = Scene(ORCHARD.save(25 + 6 * canopy))
        finder = new_search(scene, CrownSettings(), context).finder
    else:
        soil, leaves = np.reshape([[150, 120, 90], [60, 108, 48]], (2, 3, 1, 1))
        colours = np.where(canopy > 0.2, leaves, soil) + generator.normal(0, 5, (3, 420, 400))
        scene, model = Scene(ORCHARD.save(colours)), load_model(learned()["MODEL"])
        finder = saved_search(scene, model, Region(), None, True, True, context).finder
    crop = Region().on(finder.grid, context)
    whole = trees_in(finder, crop.window, crop)
    parts = [trees_in(finder, tile, crop) for tile in crop.window.split(150, 130)]
    assert len(whole.polygons) > 60
    rows = np.vstack([part.table for part in parts])
    np.testing.assert_array_equal(rows[np.lexsort((rows[:, 0], -rows[:, 1]))], whole.table)
    assert all(
        (part.classes == whole.classes[part.tile.within(crop.window)]).all() for part in parts
    )


def test_no_trees_give_an_empty_layer_and_a_report():
    soil = (
        np.reshape([150, 120, 90], (3, 1, 1)) + np.random.default_rng(0).normal(0, 5, (3, 192, 240))
    ).astype(np.uint8)
    for image, more in [
        (ORCHARD.save(np.zeros((50, 50), np.float32) + 0.2), {}),
        (ORCHARD.save(soil), {"DIAMETER": 4}),
        (ORCHARD.save(soil), {"SAVED_MODEL": learned()["MODEL"], "BY_POSITION": True}),
    ]:
        result = crowns(image, TOPS="TEMPORARY_OUTPUT", REPORT=temporary("r.html"), **more)
        assert (
            result["COUNT"] == result["OUTPUT"].featureCount() == result["TOPS"].featureCount() == 0
        )
        assert "0 trees" in report_text(result["REPORT"])


def test_refusals_name_the_cause():
    far = box(0, 900, 20, 920, FINE)
    refused("not a canopy height model: it has 3 bands.*example trees or a typical crown diameter")
    refused("from 800 to 810.*subtract the terrain", ORCHARD.save(ORCHARD.heights + 800))
    refused("10 m wide", write_raster(ORCHARD.heights))
    refused("No tree of 'sites' lies on the image", EXAMPLES=ORCHARD.layer([far]))
    refused("has no trees", EXAMPLES=ORCHARD.layer([]))
    refused("No plot of", EXAMPLES=ORCHARD.outlines(), PLOTS=ORCHARD.layer([far]))
    refused("need example trees too", PLOTS=ORCHARD.outlines(), DIAMETER=4)
    refused("only 1.6 pixels wide", DIAMETER=0.4)
    refused("wider than", DIAMETER=90)
    refused("No crown is 400 m wide", ORCHARD.height_model, DIAMETER=400)
    refused("more than 0", DIAMETER=0)
    refused(
        "no value under any",
        ORCHARD.save(ORCHARD.values * (np.arange(192) > 60)[:, None], nodata=0),
        EXAMPLES=ORCHARD.outlines(),
    )
    assert "1 example of" in crowns(EXAMPLES=ORCHARD.layer([*ORCHARD.boxes(), far]))["log"]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 60))
def test_resampling_keeps_the_mean_and_blurring_agrees_with_scipy(seed, height, width):
    values = np.random.default_rng(seed).random((60, 60), np.float32)
    scene = Scene(write_raster(values))
    grid = scene.grid.with_shape(height, width)
    coarse = ResampledScene(scene, grid).read([*scene.bands], grid.window)[0]
    exact = (
        values.repeat(height, 0)
        .repeat(width, 1)
        .reshape(height, 60, width, 60)
        .mean(axis=(1, 3), dtype=float)
    )
    np.testing.assert_allclose(coarse, exact, atol=1e-5)
    sigma = 0.5 + seed / 200
    wanted = ndimage.gaussian_filter(
        coarse, sigma, mode="constant", truncate=reach_of(sigma) / sigma
    )
    np.testing.assert_allclose(blurred(coarse, sigma), wanted, atol=1e-5)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_crowns_are_single_patches_that_follow_the_watershed(seed):
    relief = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(90, 90)), 3)
    relief = np.pad(relief / relief.std(), 1).astype(np.float32)
    rows, columns = find_tops(relief, 0.5)
    peaks = (relief == ndimage.maximum_filter(relief, 3)) & (relief > 0.5)
    np.testing.assert_array_equal([rows, columns], np.nonzero(peaks))
    ones = np.ones(rows.size)
    found = grow_crowns(relief, rows, columns, 25 * ones, 0.5 * ones, relief)
    assert all(ndimage.label(found.labels == n + 1)[1] == 1 for n in range(rows.size))
    boxes = [(r.start, c.start, r.stop, c.stop) for r, c in ndimage.find_objects(found.labels)]
    np.testing.assert_array_equal(found.boxes, boxes)
    wanted = watershed(-relief, ndimage.label(peaks)[0], mask=relief > 0.5)
    assert (found.labels == wanted)[relief > 0.5].mean() > 0.85
