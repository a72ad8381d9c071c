"""The minimum area and the smoothing, judged by GEOS, scipy and GDAL's rasteriser."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qgis.core import QgsGeometry, QgsProcessingException
from scipy import ndimage
from support import TRANSFORM, box, read, run, scratch_layer
from test_refine import class_map

from canopymap.algorithms.refining import polygons


def random_map(seed, blur):
    random = np.random.default_rng(seed)
    scores = ndimage.gaussian_filter(random.normal(size=(4, 17, 23)), (0, blur, blur))
    return np.array([0, 1, 2, 7])[scores.argmax(axis=0)]


def features(source, **settings):
    return list(run("polygonize", INPUT=source, **settings)["OUTPUT"].getFeatures())


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.7, 2]), st.integers(2, 12), st.booleans())
def test_no_polygon_is_below_the_minimum_area(seed, blur, pixels, clipped):
    values = random_map(seed, blur)
    source = class_map(values)
    minimum = {"MIN_AREA": 100 * pixels, "AREA_UNIT": "square metres"}
    if clipped:
        minimum["AREA"] = scratch_layer([(box(2, 3, 16, 20), "a")])
        values = values[2:16, 3:20]
    cleaned = run("cleanmap", INPUT=source, WINDOW=0, **minimum)["OUTPUT"]
    areas = [each.geometry().area() for each in features(cleaned, SMOOTH=True)]
    assert min(areas) > 100 * pixels - 1e-4
    direct = [each["square_m"] for each in features(source, **minimum)]
    assert direct == pytest.approx(areas)

    def in_large_patch(mask):
        patches = ndimage.label(mask)[0]
        return mask & (np.bincount(patches.ravel())[patches] >= pixels)

    result = read(cleaned)
    np.testing.assert_array_equal(result > 0, in_large_patch(values > 0))
    for value in (1, 2, 7):
        assert (result[in_large_patch(values == value)] == value).all()


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.7, 2]), st.booleans())
def test_polygons_are_valid_and_fit_together(seed, blur, smooth):
    values = np.maximum(random_map(seed, blur), 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(polygons, "_RUNS_AT_ONCE", 20)
        found = features(class_map(values), SMOOTH=smooth)
    shapes = [each.geometry() for each in found]
    assert all(shape.isGeosValid() for shape in shapes)
    assert [shape.area() for shape in shapes] == pytest.approx([f["square_m"] for f in found])
    whole = QgsGeometry.unaryUnion(shapes)
    assert whole.isGeosEqual(QgsGeometry.fromWkt(box(0, 0, *values.shape)))
    assert sum(shape.area() for shape in shapes) == pytest.approx(100 * values.size)
    left, size, _, top, _, _ = TRANSFORM
    centres = [
        f"({left + size * (x + 0.5)} {top - size * (y + 0.5)})" for y, x in np.argwhere(values == 2)
    ]
    own = QgsGeometry.unaryUnion([each.geometry() for each in found if each["value"] == 2])
    assert not centres or own.contains(QgsGeometry.fromWkt(f"MULTIPOINT({','.join(centres)})"))


def test_a_smoothed_disc_has_the_perimeter_of_a_circle():
    values = 1 + (np.hypot(*(np.indices((50, 50)) - 24.3)) < 20)
    (disc,) = features(class_map(values), CLASSES="ash", SMOOTH=True)
    assert disc.geometry().length() == pytest.approx(2 * np.pi * 200, rel=0.01)


def test_a_minimum_area_above_the_whole_map_is_refused():
    with pytest.raises(QgsProcessingException, match="Check its unit"):
        run("cleanmap", INPUT=class_map([[1, 2, 2]]), MIN_AREA=2)
