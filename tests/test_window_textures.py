import numpy as np
import pytest
from qgis.core import QgsProcessingException
from scipy import ndimage
from support import (
    IMAGE,
    POLYGONS,
    band_names,
    read,
    read_valid,
    run,
    use_small_tiles,
    write_raster,
)

from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.registry import FEATURES

CROSS = ndimage.generate_binary_structure(2, 1)


def blanket_dimension(band, window, scales):
    gaps = np.isnan(band)
    low, high = np.nanpercentile(band, [2, 98])
    upper = lower = np.clip((band - low) / (high - low) * 255, 0, 255)
    logs = []
    for scale in range(1, scales + 1):
        around = {"footprint": CROSS, "mode": "nearest"}
        upper = np.maximum(upper + 1, ndimage.maximum_filter(np.where(gaps, -1e9, upper), **around))
        lower = np.minimum(lower - 1, ndimage.minimum_filter(np.where(gaps, 1e9, lower), **around))
        area = ndimage.uniform_filter(np.nan_to_num(upper - lower), window, mode="constant") / (
            2 * scale
        )
        logs.append(np.log(area[~gaps]))
    dimension = np.full(band.shape, np.nan)
    dimension[~gaps] = 2 - np.polyfit(np.log(np.arange(1, scales + 1)), logs, 1)[0]
    return dimension


@pytest.mark.parametrize("scales", [2, 3, 6])
def test_fractal_equals_scipy(scales):
    output = run("fractal", INPUT=IMAGE, BANDS="4", WINDOWS="4, 7", SCALES=scales)["OUTPUT"]
    expected = [blanket_dimension(read_valid(IMAGE)[3], window, scales) for window in (4, 7)]
    np.testing.assert_allclose(read(output), expected, atol=1e-4)
    assert band_names(output) == ["B4 NIR fractal 4x4", "B4 NIR fractal 7x7"]


def test_fractal_dimension_rises_with_roughness():
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(256)] * 2))
    frequency[0, 0] = 1
    noise = np.fft.fft2(np.random.default_rng(0).normal(size=(256, 256)))
    surfaces = [
        np.fft.ifft2(noise * frequency ** -(hurst + 1)).real for hurst in (0.9, 0.6, 0.3, 0.05)
    ]
    found = read(
        run("fractal", INPUT=write_raster(np.array([np.ones((256, 256)), *surfaces])))["OUTPUT"]
    )
    assert (found[0] == 2).all()
    assert (np.diff(found.mean(axis=(1, 2))) > 0.02).all()


def test_a_stretched_fractal_keeps_its_order():
    plain, stretched = (
        read(run("fractal", INPUT=IMAGE, BANDS="4", STRETCH=s)["OUTPUT"]) for s in (False, True)
    )
    low, high = np.nanpercentile(plain, [2, 98])
    np.testing.assert_allclose(
        stretched, np.clip((plain - low) / (high - low) * 255, 0, 255), atol=0.05
    )


def test_window_statistics_equal_a_plain_loop():
    band = read_valid(IMAGE)[3, :45, :50] + 30000
    found = read(
        run("windowstatistics", INPUT=write_raster(band), WINDOWS="4, 7")["OUTPUT"]
    ).reshape(2, 2, 45, 50)
    for size, pair in zip((4, 7), found):
        for row, column in np.argwhere(~np.isnan(band)):
            top, left = row - size // 2, column - size // 2
            window = band[max(top, 0) : top + size, max(left, 0) : left + size]
            assert pair[:, row, column] == pytest.approx(
                [np.nanmean(window), np.nanstd(window)], rel=1e-5
            )
    np.testing.assert_array_equal(np.isnan(found), np.broadcast_to(np.isnan(band), found.shape))


@pytest.mark.parametrize(
    "tool", ["fractal", "windowstatistics", "indices", "shadowmask", "transformspectra", "terrain"]
)
def test_tiling_changes_nothing(tool):
    whole = read(run(tool, INPUT=IMAGE)["OUTPUT"])
    use_small_tiles()
    np.testing.assert_array_equal(read(run(tool, INPUT=IMAGE)["OUTPUT"]), whole)


def test_every_feature_runs_inside_a_classifier_and_its_model():
    transform = (630000, 90, 0, 229000, 0, -90)
    hills = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(170, 170)), 5) * 900
    layers = {"INPUT": IMAGE, "DEM": write_raster(hills, transform=transform, crs="EPSG:3358")}
    settings = {"TRAINING": POLYGONS, "FIELD": "class", "TREES": 20, "MODEL": "TEMPORARY_OUTPUT"}
    first = run("randomforest", **layers, **settings, FEATURES=list(FEATURES))
    used = load_model(first["MODEL"]).recipe.outputs
    for name in (
        "NDVI",
        "PC4",
        "PC1 deviation 3x3",
        "PC2 entropy 7x7",
        "PC1 closing r8",
        "PC1 fractal 7x7",
        "slope",
        "aspect sine",
    ):
        assert name in used
    assert "SAVI" not in used
    use_small_tiles()
    np.testing.assert_array_equal(
        read(run("applymodel", **layers, MODEL=first["MODEL"])["OUTPUT"]), read(first["OUTPUT"])
    )
    with pytest.raises(QgsProcessingException, match="also needs the layer 'DEM'"):
        run("applymodel", INPUT=IMAGE, MODEL=first["MODEL"])
