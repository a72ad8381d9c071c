"""The multi-scale texture, against SciPy's filters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qgis.core import QgsProcessingException
from scipy import ndimage
from support import band_names, read_valid, run, use_small_tiles, write_raster

from canopymap.algorithms.features.multiscale import MultiScale
from canopymap.algorithms.raster.window import Window

PAD = 128


def filtered(layer, kernel):
    return ndimage.correlate(layer, np.outer(kernel, kernel) / sum(kernel) ** 2, mode="constant")


def expected(image, scales):
    """The bands in order, in float64, from a pyramid of the whole standardised image."""
    padded = np.pad(
        image, [(PAD, PAD + -side % PAD) for side in image.shape], constant_values=np.nan
    )
    weights, values = ~np.isnan(padded) * 1.0, np.nan_to_num(padded)
    sums, bands = [values, values**2], []
    for level in range(1, scales + 1):
        blurred = filtered(sums[0], [1, 2, 1]) / (filtered(weights, [1, 2, 1]) + 1e-30)
        sums.append(weights * (sums[0] / (weights + 1e-30) - blurred) ** 2)
        weights, *sums = (filtered(own, [1, 3, 3, 1])[1::2, 1::2] for own in (weights, *sums))
        mean, square, *energies = (own / (weights + 1e-30) for own in sums)
        cells = [
            mean,
            np.log(np.maximum(square - mean**2, 0) + 1e-3),
            *np.log(np.add(energies, 1e-4)),
        ]
        centres = (np.indices(image.shape) + PAD + 0.5) / 2**level - 0.5
        bands += [ndimage.map_coordinates(own, centres, order=1) for own in cells]
    return np.where(np.isnan(image), np.nan, bands)


def noise(shape, seed=0):
    image = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    image[shape[0] // 3 : shape[0] // 2, : shape[1] // 4] = np.nan
    return image


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.integers(1, 90), st.integers(1, 90), st.data())
def test_any_window_has_the_values_of_the_whole_pyramid(scales, height, width, data):
    image, step = noise((height, width)), MultiScale(("band",), 0.0, 1.0, scales)
    top, left = (data.draw(st.integers(0, side - 1)) for side in image.shape)
    window, padded = (
        Window(top, left, height, width),
        np.pad(image, step.margin, constant_values=np.nan),
    )
    found = step.compute_at(padded[None, top:, left:], window)
    np.testing.assert_allclose(found, expected(image, scales)[:, top:, left:], atol=2e-3)


def test_the_tool_standardises_the_band_and_tiles_change_nothing():
    image = noise((150, 210))
    path = write_raster(500 + 40 * image, names=["red"])
    whole = run("multiscale", INPUT=path, SCALES=3)["OUTPUT"]
    assert band_names(whole)[:3] == [
        f"red {m} over 2 px" for m in ("mean", "variance", "energy of 1 px")
    ]
    standard = (image - np.nanmean(image)) / np.nanstd(image)
    np.testing.assert_allclose(read_valid(whole), expected(standard, 3), atol=2e-3)
    use_small_tiles()
    tiled = run("multiscale", INPUT=path, SCALES=3)["OUTPUT"]
    np.testing.assert_array_equal(read_valid(tiled), read_valid(whole))


def test_too_many_scales_are_refused():
    with pytest.raises(QgsProcessingException, match="number of scales"):
        run("multiscale", INPUT=write_raster(noise((8, 8))), SCALES=8)
