import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from scipy import ndimage
from skimage.morphology import disk, reconstruction
from support import IMAGE, band_names, read, read_valid, run, use_tiles_of, write_raster

from canopymap.algorithms.features.erosion import erode
from canopymap.algorithms.features.morphology import Profile
from canopymap.algorithms.features.reader import FeatureReader
from canopymap.algorithms.raster.scene import Scene


def eroded(values, radius):
    """A plain loop over the disk's rows; what lies off the image is ignored."""
    padded = np.pad(values.astype(float), radius, constant_values=np.inf)
    rows = [
        ndimage.minimum_filter1d(padded[y : y + len(values)], chord.sum(), axis=1)[
            :, radius:-radius
        ]
        for y, chord in enumerate(disk(radius).astype(int))
    ]
    return np.min(rows, axis=0)


def opening(values, radius):
    """Nodata does not erode, and does not conduct."""
    gaps, floor = np.isnan(values), np.nanmin(values) - 1
    marker = np.where(gaps, floor, eroded(np.where(gaps, np.inf, values), radius))
    return np.where(gaps, np.nan, reconstruction(marker, np.where(gaps, floor, values)))


def profile(values, radii):
    values = values.astype(float)
    return np.array([sign * opening(sign * values, r) for sign in (1, -1) for r in radii])


@given(st.integers(0, 10**6), st.integers(1, 25), st.integers(1, 25), st.integers(1, 14))
def test_erosion_equals_scipy(seed, height, width, radius):
    values = np.random.default_rng(seed).integers(5000, size=(height, width)).astype(np.uint16)
    padded = np.pad(values, radius, constant_values=65535)
    expected = ndimage.minimum_filter(padded, footprint=disk(radius))[
        radius:-radius, radius:-radius
    ]
    np.testing.assert_array_equal(erode(values, radius), expected)


@given(
    st.integers(0, 10**6),
    st.sampled_from([2, 7, 10**7]),
    st.sampled_from([0, 0.1, 0.5]),
    st.sampled_from([1, 3, 512]),
)
def test_any_image_in_any_tiles_equals_scikit_image(seed, levels, gaps, tile_size):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 16, 2)
    values = (
        ndimage.median_filter(random.integers(levels, size=shape), 1 + seed % 3).astype(np.float32)
        / 4
    )
    values.flat[1:][random.random(values.size - 1) < gaps] = np.nan
    use_tiles_of(tile_size)
    found = run("morphologicalprofile", INPUT=write_raster(values), RADII="1, 3")["OUTPUT"]
    np.testing.assert_array_equal(read(found), profile(values, (1, 3)))


@pytest.mark.parametrize("tile_size", [16, 512])
@pytest.mark.parametrize("unit", [1, 0.25])
def test_many_radii_along_a_winding_ridge(tile_size, unit):
    y, x = np.mgrid[-35:35, -45:45]
    values = np.where(np.sin(np.hypot(x, y) + np.arctan2(y, x)) > 0, 20 - np.hypot(x, y), -60)
    values[29:42, 39:52], radii = 20, (1, 2, 3, 4, 6, 9)
    values = np.rint(values).astype(np.float32) * np.float32(unit)
    expected = profile(values, radii)
    steps = [np.abs(np.diff([values, *side], axis=0)) for side in np.split(expected, 2)]
    use_tiles_of(tile_size)
    given = {"INPUT": write_raster(values), "RADII": "1-4, 6, 9", "FILL": "none"}
    for differences, bands in ((False, expected), (True, np.concatenate(steps))):
        found = run("morphologicalprofile", **given, DIFFERENCES=differences)["OUTPUT"]
        np.testing.assert_array_equal(read(found), bands)
        step = Profile(("band",), radii, differences, 256, 0)
        np.testing.assert_array_equal(step.compute(values[None]), bands)


@pytest.mark.parametrize("kind", ["uint8", "uint16", "float32"])
def test_a_real_band_whole_and_tiled(kind):
    bands = read_valid(IMAGE)[:, :300, :320]
    noise = np.random.default_rng(0).random(bands[0].shape)
    values = {
        "uint8": bands[3],
        "uint16": bands[3] * 250 + bands[2],
        "float32": np.log(bands[3] + noise),
    }[kind]
    values = values.astype(np.float32)
    image = write_raster(np.nan_to_num(values).astype(kind), nodata=0)
    expected = profile(values, (4, 70))
    for size in (512, 48):
        use_tiles_of(size)
        output = run("morphologicalprofile", INPUT=image, RADII="70, 4")["OUTPUT"]
        np.testing.assert_array_equal(read(output), expected)
    assert band_names(output) == [
        f"Band 1 {k} r{r}" for k in ("opening", "closing") for r in (4, 70)
    ]


def test_differences_and_an_extent():
    band = read_valid(IMAGE)[3]
    whole = read(run("morphologicalprofile", INPUT=IMAGE, BANDS="4", RADII="2, 5")["OUTPUT"])
    t = gdal.Open(IMAGE).GetGeoTransform()
    extent = f"{t[0] + 100 * t[1]},{t[0] + 250 * t[1]},{t[3] + 200 * t[5]},{t[3] + 50 * t[5]}"
    use_tiles_of(64)
    found = read(
        run(
            "morphologicalprofile",
            INPUT=IMAGE,
            BANDS="4",
            RADII="2, 5",
            DIFFERENCES=True,
            EXTENT=extent,
        )["OUTPUT"]
    )
    expected = np.array(
        [band - whole[0], whole[0] - whole[1], whole[2] - band, whole[3] - whole[2]]
    )
    np.testing.assert_array_equal(found, expected[:, 50:200, 100:250])


def test_in_a_model_it_runs_on_anchored_cells():
    scene, step = Scene(IMAGE), Profile.of("B4 NIR", (2, 8))
    whole = FeatureReader(scene, [step]).read(step.names, scene.grid.window)
    band = read_valid(IMAGE)[3]
    np.testing.assert_array_equal(
        whole[:, :256, :256], profile(band[:320, :320], (2, 8))[:, :256, :256]
    )
    assert np.nanmean(np.abs(whole - profile(band, (2, 8)))) < 0.1
    for tile in scene.grid.window.split(301, 199):
        part = FeatureReader(scene, [step]).read(step.names, tile)
        np.testing.assert_array_equal(part, whole[(..., *tile.within(scene.grid.window))])
