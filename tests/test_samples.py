import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal, ogr

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.learning.cross_validation import CrossValidator
from canopymap.algorithms.learning.dataset import Dataset
from canopymap.algorithms.learning.thinning import evenly_spread, site_quotas
from canopymap.algorithms.raster.grid import Grid
from canopymap.algorithms.samples.rasterise import rasterise

SEEDS = st.integers(0, 10**6)
PLAIN = Grid(20, 30, (0, 1, 0, 0, 0, 1))


def covered(wkt, grid=PLAIN):
    wkb = bytes(ogr.CreateGeometryFromWkt(wkt).ExportToIsoWkb())
    pixels = rasterise([wkb], grid, RunContext()).runs.pixels()[1]
    return np.bincount(pixels, minlength=grid.window.pixels).reshape(grid.window.shape)


def covered_by_gdal(wkt, grid):
    raster = gdal.GetDriverByName("MEM").Create("", grid.width, grid.height)
    raster.SetGeoTransform(grid.transform)
    vectors = gdal.OpenEx(
        f'{{"type":"Feature","properties":{{}},"geometry":{ogr.CreateGeometryFromWkt(wkt).ExportToJson()}}}'
    )
    raster.SetSpatialRef(vectors.GetLayer().GetSpatialRef())
    gdal.RasterizeLayer(raster, [1], vectors.GetLayer(), burn_values=[1])
    return raster.ReadAsArray()


@given(
    SEEDS, st.sampled_from([(0, 1, 0, 20, 0, -1), (0, 1, 0, 0, 0, 1), (3, 0.8, 0.4, 18, 0.3, -0.9)])
)
def test_any_polygon_covers_the_pixels_that_gdal_burns(seed, transform):
    points = np.random.default_rng(seed).uniform(-8, 38, (6 + seed % 8, 2)).round(5)
    wkt = "POLYGON((" + ",".join(f"{x} {y}" for x, y in [*points, points[0]]) + "))"
    grid = Grid(20, 30, transform)
    expected = covered_by_gdal(wkt, grid)
    if expected.any():
        np.testing.assert_array_equal(covered(wkt, grid), expected)


def test_shapes_of_every_kind():
    assert covered("POLYGON((0 0,9 0,9 9,0 9,0 0),(3 3,6 3,6 6,3 6,3 3))").sum() == 72
    assert covered("MULTIPOLYGON(((0 0,4 0,4 4,0 4,0 0)),((2 2,6 2,6 6,2 6,2 2)))").sum() == 28
    assert covered("POLYGON ZM((0 0 1 2,4 0 1 2,4 4 1 2,0 4 1 2,0 0 1 2))").sum() == 16
    assert 195 < covered("CURVEPOLYGON(CIRCULARSTRING(2 10,18 10,2 10))").sum() < 210
    assert np.argwhere(covered("POLYGON((5.1 7.1,5.3 7.1,5.3 7.3,5.1 7.1))")).tolist() == [[7, 5]]
    assert np.argwhere(covered("MULTIPOINT(1.5 2.5,1.6 2.6,29.9 0,30 0)")).tolist() == [
        [0, 29],
        [2, 1],
    ]
    assert covered("LINESTRING(-1e9 3.5,1e9 3.5)")[3].tolist() == [1] * 30
    assert covered("GEOMETRYCOLLECTION(POINT(1 1),LINESTRING(4.5 4.5,4.5 8.5))").sum() == 6
    assert covered("POLYGON((-1e9 -1e9,1e9 -1e9,1e9 1e9,-1e9 1e9,-1e9 -1e9))").all()
    assert not covered("POLYGON((40 0,50 0,50 9,40 0))").any()
    assert not covered("POLYGON EMPTY").any()


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=20), st.integers(20, 5000))
def test_thinning_takes_distinct_pixels_and_spares_small_sites(sizes, most):
    sizes = np.array(sizes)
    quotas = site_quotas(sizes, np.zeros(sizes.size, int), most)
    assert min(most, sizes.sum()) - 1 <= quotas.sum() <= most
    assert ((quotas == sizes) | (quotas >= quotas.max() - 1)).all()
    site, place = evenly_spread(sizes, quotas)
    assert np.unique(place).size == quotas.sum()
    np.testing.assert_array_equal(np.repeat(np.arange(sizes.size), sizes)[place], site)


@given(SEEDS, st.lists(st.integers(1, 9), min_size=2, max_size=6))
def test_folds_keep_groups_whole_and_always_train_on_every_class(seed, groups_per_class):
    random = np.random.default_rng(seed)
    class_of_group = np.repeat(np.arange(len(groups_per_class)), groups_per_class)
    groups = np.repeat(np.arange(class_of_group.size), random.integers(2, 30, class_of_group.size))
    classes = class_of_group[groups]
    positions, names = random.integers(1000, size=(2, groups.size)), "abcdef"[: classes.max() + 1]
    samples = Dataset.of(positions, classes, groups=groups, positions=positions, class_names=names)
    folds = CrossValidator.of(samples, seed)
    sizes = [np.bincount(groups[classes == index]) for index in range(len(names))]
    assert folds.single_group_classes == [
        i for i, own in enumerate(sizes) if own.max() > 0.9 * own.sum()
    ]
    for group in np.flatnonzero(~np.isin(class_of_group, folds.single_group_classes)):
        assert np.unique(folds.fold[groups == group]).size == 1
    for number in folds.numbers:
        assert set(classes[folds.fold != number]) == set(classes)
