import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qgis.core import QgsProcessingException
from skimage.feature import graycomatrix, graycoprops
from support import IMAGE, band_names, read, read_valid, run, use_small_tiles, write_raster

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.features.builder import RecipeBuilder
from canopymap.algorithms.features.glcm import glcm
from canopymap.algorithms.features.quantise import even_cuts, fit_cuts, quantise
from canopymap.algorithms.options import MEASURES
from canopymap.algorithms.raster.scene import Scene


def by_scikit_image(grey, levels, size, row, column, distance=1):
    """One window's nine measures. Nodata is given a level of its own, which is then dropped."""
    if grey[row, column] < 0:
        return np.full(9, np.nan)
    top, left = row - size // 2, column - size // 2
    window = grey[max(top, 0) : top + size, max(left, 0) : left + size]
    window = np.where(window < 0, levels, window).astype(np.uint16)
    found = []
    for turn in range(4):
        reach = distance * (2**0.5 if turn % 2 else 1)
        counts = graycomatrix(window, [reach], [turn * np.pi / 4], levels + 1, True)[:-1, :-1]
        if not counts.any():
            continue
        matrix = counts / counts.sum()
        proportions, level = matrix[:, :, 0, 0], np.arange(levels)[:, None]
        mean = (proportions * level).sum()
        # Older releases of graycoprops lack these three.
        own = {
            "entropy": -(proportions[proportions > 0] * np.log(proportions[proportions > 0])).sum(),
            "mean": mean,
            "variance": (proportions * (level - mean) ** 2).sum(),
        }
        if np.count_nonzero(proportions) == 1:
            own["correlation"] = 1
        found.append([own[m] if m in own else graycoprops(matrix, m)[0, 0] for m in MEASURES])
    return np.mean(found, axis=0) if found else np.full(9, np.nan)


def min_max_levels(values, levels):
    low, high = np.nanmin(values), np.nanmax(values)
    scaled = np.minimum(np.floor((values - low) / (high - low) * levels), levels - 1)
    return np.nan_to_num(scaled, nan=-1).astype(int)


@given(
    st.integers(0, 10**6),
    st.tuples(st.integers(1, 7), st.integers(1, 7)),
    st.integers(2, 9),
    st.sampled_from([2, 5, 16]),
    st.integers(1, 3),
    st.sampled_from([0, 0.3]),
)
def test_every_window_equals_scikit_image(seed, shape, size, levels, distance, gaps):
    random, distance = np.random.default_rng(seed), min(distance, size - 1)
    grey = np.where(random.random(shape) < gaps, -1, random.integers(levels, size=shape))
    expected = [by_scikit_image(grey, levels, size, *at, distance) for at in np.ndindex(shape)]
    found = glcm(grey, levels, size, distance=distance).reshape(9, -1).T
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("lowest", [0, 254, 255])
def test_the_largest_window_and_levels_do_not_overflow(lowest):
    grey = np.random.default_rng(0).integers(lowest, 256, (256, 256))
    grey[::2] = np.where(lowest, grey[::2], 255 * (grey[::2] > 9))
    expected = by_scikit_image(grey, 256, 255, 128, 128)
    np.testing.assert_allclose(glcm(grey, 256, 255)[:, 128, 128], expected, rtol=1e-4, atol=1e-6)


def test_tool_equals_scikit_image_on_a_real_scene():
    result = run(
        "glcm", INPUT=IMAGE, BANDS="4, B3 red", WINDOWS="5, 10", LEVELS=16, QUANTISER="min-max"
    )
    names, found = band_names(result["OUTPUT"]), read(result["OUTPUT"]).reshape(2, 2, 9, 443, 489)
    assert (names[0], names[-1]) == ("B4 NIR contrast 5x5", "B3 red correlation 10x10")
    image = read_valid(IMAGE)
    beside_nodata = np.argwhere(np.isnan(image[3, :, :-1]) != np.isnan(image[3, :, 1:]))[::60]
    for band, by_window in zip(image[[3, 2]], found):
        grey = min_max_levels(band, 16)
        for size, measures in zip((5, 10), by_window):
            for row, column in [*beside_nodata, (255, 255), (256, 256), (0, 0), (100, 300)]:
                expected = by_scikit_image(grey, 16, size, row, column)
                np.testing.assert_allclose(measures[:, row, column], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("quantiser", ["robust", "min-max", "equal probability", "k-means"])
def test_tiling_and_threads_change_nothing(quantiser):
    settings = {"INPUT": IMAGE, "BANDS": "PC1", "WINDOWS": "4, 11", "QUANTISER": quantiser}
    whole = read(run("glcm", **settings)["OUTPUT"])
    use_small_tiles()
    np.testing.assert_array_equal(read(run("glcm", **settings)["OUTPUT"]), whole)


def test_volcano_equals_glcmtextures(data):
    volcano = np.loadtxt(data / "expected/volcano.csv", delimiter=",")
    expected = np.genfromtxt(
        data / "expected/glcmtextures_volcano_range16.csv", delimiter=",", names=True
    )
    expected = expected[~np.isnan(expected["glcm_contrast"])]
    grey = quantise(volcano, even_cuts(volcano.min(), volcano.max(), 16))
    measures = [name for name in MEASURES if name != "energy"]
    for name, found in zip(measures, glcm(grey, 16, (3, 5), measures)):
        known = expected[~np.isnan(expected[f"glcm_{name}"])]
        assert known.size > 1000
        at = known["row"].astype(int), known["col"].astype(int)
        np.testing.assert_allclose(found[at], known[f"glcm_{name}"], atol=1e-5, err_msg=name)


def test_hall_beyer_example(data):
    example = json.loads((data / "expected/hall_beyer.json").read_text())
    expected = example["horizontal"]
    found = glcm(np.array(example["image"]), 4, 4, list(expected), directions=["horizontal"])
    np.testing.assert_allclose(found[:, 2, 2], list(expected.values()), atol=example["tolerance"])


@given(st.integers(-500, 500), st.integers(1, 3000), st.integers(2, 256))
def test_min_max_cuts_follow_the_formula(low, span, levels):
    values = np.arange(low, low + span + 1, dtype=float)
    found = quantise(values, even_cuts(low, low + span, levels))
    # Where the true quotient is whole, floating point may fall either side of it.
    exact = np.minimum(np.arange(span + 1) * levels // span, levels - 1)
    assert ((found == min_max_levels(values, levels)) | (found == exact)).all()


def test_quantisers():
    def cuts(values, quantiser, levels):
        scene = Scene(write_raster(values.reshape(100, -1).astype(np.float32)))
        return fit_cuts(RecipeBuilder(scene, RunContext()), "Band 1", levels, quantiser)

    random = np.random.default_rng(0)
    skewed = random.lognormal(size=10000)
    counts = np.bincount(quantise(skewed, cuts(skewed, "equal probability", 8)))
    np.testing.assert_allclose(counts, 1250, atol=1)
    expected = np.linspace(*np.percentile(skewed, [2, 98]), 9)[1:-1]
    np.testing.assert_allclose(cuts(skewed, "robust", 8), expected, rtol=0.01)
    clumps = random.choice([0, 10, 14, 100], 10000) + random.normal(0, 0.3, 10000)
    np.testing.assert_allclose(cuts(clumps, "k-means", 4), [5, 12, 57], atol=0.05)
    two_values = np.tile([3.0, 9.0], 5000)
    assert set(quantise(two_values, cuts(two_values, "k-means", 16))) == {0, 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"WINDOWS": "301"}, "limits are 2 to 255"),
        ({"WINDOWS": "5, seven"}, "'seven' is not a whole number"),
        ({"WINDOWS": "2-900000000"}, "limits are 1 to 4,096"),
        ({"LEVELS": 1000}, "limits are 2 to 256"),
        ({"BANDS": "99"}, "no band 99"),
        ({"WINDOWS": "3", "DISTANCE": 3}, "must fit in the window"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(QgsProcessingException, match=message):
        run("glcm", INPUT=IMAGE, **settings)
