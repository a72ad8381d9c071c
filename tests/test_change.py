"""`detectchange` and `normalise`, on simulated second dates of real images and on a real pair."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import QgsProcessingException
from scipy import ndimage
from sklearn.cross_decomposition import CCA
from sklearn.metrics import cohen_kappa_score
from support import (
    IMAGE,
    STRIPES_TRUTH,
    band_names,
    classes_of,
    read,
    read_valid,
    report_text,
    run,
    temporary,
    use_small_tiles,
    write_raster,
)

from canopymap.algorithms.change.mad import fit_mad
from canopymap.processing_provider.resources import SAMPLE

NAMES = ["blue", "green", "red", "nir", "swir1"]
SIDE = 120
BEFORE = gdal.Open(IMAGE).ReadAsArray()[:, 140 : 140 + SIDE, 140 : 140 + SIDE].astype(np.float32)
SPREAD = BEFORE.std(axis=(1, 2), keepdims=True)
GAINS = np.array([1.4, 0.7, 1.1, 2, 0.9], np.float32)[:, None, None]
PATCH, NOWHERE = np.zeros((2, SIDE, SIDE), bool)
PATCH[20:44, 16:48] = True
COLUMNS = np.indices((SIDE, SIDE))[1]


def noisy(values, level=0.1, seed=0):
    noise = np.random.default_rng(seed).normal(size=values.shape) * SPREAD * level
    return (values + noise).astype(np.float32)


def later(changed=PATCH, level=0.1):
    """Other ground where it `changed`, with noise, and in other units."""
    return noisy(np.where(changed, BEFORE[:, ::-1, ::-1], BEFORE), level) * GAINS + 20


def detected(before, after, **more):
    before, after = (write_raster(v) if isinstance(v, np.ndarray) else v for v in (before, after))
    return run("detectchange", BEFORE=before, AFTER=after, **more)


def assert_finds(result, truth, found=0.95, ignored=NOWHERE):
    marked = read(result["OUTPUT"]) == 1
    assert marked[~truth & ~ignored].mean() < 0.01
    assert not truth.any() or marked[truth & ~ignored].mean() > found


UNCHANGED = {
    "gain and noise": later(NOWHERE),
    "strong noise": later(NOWHERE, 0.6),
    "rounded": np.round(BEFORE * 0.73 + 3),
    "a gamma curve": noisy(20 * BEFORE**0.45, 0.05),
    "saturated": np.minimum(noisy(BEFORE), np.percentile(BEFORE, 95, (1, 2), keepdims=True)),
    "shifted by a part of a pixel": noisy(ndimage.shift(BEFORE, (0, 0.4, 0.3), mode="nearest")),
    "one band of five": later(NOWHERE)[3],
}


@pytest.mark.parametrize("row", UNCHANGED)
def test_nothing_is_found_where_nothing_changed(row):
    assert_finds(detected(BEFORE, UNCHANGED[row]), NOWHERE)


def test_identical_images_have_no_change_and_one_altered_pixel_is_found():
    same = run("detectchange", BEFORE=IMAGE, AFTER=IMAGE)
    assert same["CHANGED_PROPORTION"] == 0
    assert classes_of(same["OUTPUT"]) == {0: "Unchanged", 1: "Changed"}
    after = BEFORE.copy()
    after[3, 50, 60] += 40
    assert np.argwhere(read(detected(BEFORE, after)["OUTPUT"])).tolist() == [[50, 60]]


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [(np.s_[:], np.s_[:], 0.98), (np.s_[:], np.s_[3:0:-1], 0.95), (np.s_[3:4], np.s_[3:4], 0.75)],
    ids=["five bands", "five bands and three", "one band"],
)
def test_a_patch_is_found_in_any_bands(first, second, found):
    assert_finds(detected(BEFORE[first], later()[second]), PATCH, found)


def test_many_bands_are_reduced():
    mixing = np.random.default_rng(0).random((40, 5), np.float32)
    before, after = (np.tensordot(mixing, v, 1) for v in (noisy(BEFORE, seed=1), later()))
    assert_finds(detected(np.round(before), np.round(after[5:])), PATCH)


@pytest.mark.parametrize("proportion", [0.4, 0.65])
def test_a_large_part_may_change(proportion):
    part = proportion * SIDE > COLUMNS
    assert_finds(detected(BEFORE, later(part)), part)
    water = np.percentile(BEFORE, 0.1, (1, 2), keepdims=True) * 0.7
    assert_finds(detected(BEFORE, noisy(np.where(part, water, BEFORE))), part)


@pytest.mark.parametrize("scattered", [False, True])
def test_a_large_uniform_change_is_not_taken_for_a_difference_in_units(scattered):
    fields = np.kron(np.random.default_rng(0).random((10, 10)) < 0.3, np.ones((12, 12))) > 0
    burnt = fields if scattered else COLUMNS < 45
    after = noisy(np.where(burnt, 0.6 * BEFORE, BEFORE), 0.2)
    edge = ndimage.binary_dilation(burnt) & ~burnt
    assert_finds(detected(noisy(BEFORE, 0.2, 1), after), burnt, ignored=edge)


def test_a_calm_sea_does_not_make_the_land_look_changed():
    sea = COLUMNS >= 50
    before, after = (
        np.where(sea, noisy(np.full_like(BEFORE, 15), 0.02, seed), land)
        for seed, land in enumerate((BEFORE, noisy(BEFORE, 0.2)))
    )
    assert_finds(detected(before, after), NOWHERE)


def test_clouds_are_nodata_if_masked_and_never_hide_other_change():
    cloud = np.hypot(*(np.indices((SIDE, SIDE)) - 85)) < 30
    cloudy = np.where(cloud, noisy(BEFORE * 0.1 + 240) * GAINS, later())
    assert_finds(detected(BEFORE, cloudy), PATCH, ignored=ndimage.binary_dilation(cloud))
    masked = detected(BEFORE, cloudy, MASK=write_raster((~cloud).astype(np.uint8)))
    removed = detected(BEFORE, np.where(cloud, np.nan, cloudy))
    assert_finds(masked, PATCH)
    assert np.array_equal(np.isnan(read_valid(masked["OUTPUT"])[0]), cloud)
    assert np.array_equal(read(masked["OUTPUT"]), read(removed["OUTPUT"]))


def test_an_empty_band_is_left_out():
    result = detected(BEFORE, np.concatenate([later(), np.full_like(BEFORE[:1], np.nan)]))
    assert_finds(result, PATCH)
    assert "not used to find change: Band 6" in result["log"]


@pytest.mark.parametrize(
    "warp", ["-tr 40 40 -r average", "-tr 5 5", "-t_srs EPSG:4326 -r bilinear -dstnodata nan"]
)
def test_the_later_image_may_have_another_grid(warp):
    after = temporary("after.tif")
    gdal.Warp(after, write_raster(later()[:, :100]), options=warp)
    result = detected(BEFORE, after)
    edge = ndimage.binary_dilation(PATCH, iterations=4) & ~PATCH
    assert_finds(result, PATCH, ignored=edge)
    assert read(result["OUTPUT"]).shape == (SIDE, SIDE)
    assert np.isnan(read_valid(result["OUTPUT"])[0, 102:]).all()


def test_the_threshold_cuts_the_magnitude_whatever_the_tiles_and_the_extent():
    before, after = write_raster(BEFORE), write_raster(later())
    whole = detected(before, after, THRESHOLD=6, MAGNITUDE="TEMPORARY_OUTPUT")
    magnitude = read(whole["MAGNITUDE"])
    assert np.array_equal(read(whole["OUTPUT"]), magnitude > 6)
    assert whole["CHANGED_PROPORTION"] == pytest.approx(np.mean(magnitude > 6))
    assert np.median(magnitude[~PATCH]) == pytest.approx(1, abs=0.15)
    use_small_tiles()
    part = detected(
        before, after, MAGNITUDE="TEMPORARY_OUTPUT", EXTENT="500100,501100,4999000,4999900"
    )
    assert np.array_equal(read(part["MAGNITUDE"]), magnitude[10:100, 10:110])


def covers():
    """Two dates in which forest is cleared, bare ground greens, and bare ground is flooded."""
    before, after = BEFORE.copy(), BEFORE.copy()
    forest, bare = [62, 47, 36, 90, 70], [110, 105, 125, 72, 150]
    truth = np.zeros((SIDE, SIDE), int)
    for code, dates in enumerate([(forest, bare), (bare, forest), (bare, [66, 48, 40, 14, 9])], 1):
        place = np.s_[30 * code - 20 : 30 * code - 8, 20:40]
        truth[place] = code
        for image, spectrum in zip((before, after), dates):
            image[(..., *place)] = np.array(spectrum)[:, None, None]
    return noisy(before, seed=1), noisy(after) * GAINS + 20, truth


@pytest.mark.parametrize("known_by", ["names", "one image's names", "numbers", "colours", "NDVI"])
def test_vegetation_loss_is_told_from_gain(known_by):
    before, after, truth = covers()
    names, more = [NAMES, NAMES], {}
    if known_by == "names":
        after, names[1] = after[3:1:-1], NAMES[3:1:-1]
    elif known_by == "one image's names":
        names[0] = ()
    elif known_by == "numbers":
        names, more = [(), ()], {"RED": 3, "NIR": 4}
    elif known_by == "colours":
        before, after, truth = before[:3], after[:3], np.where(truth == 3, -1, truth)
    else:
        before, after = ((v[3] - v[2]) / (v[3] + v[2]) for v in (before, (after - 20) / GAINS))
        names, truth = [["NDVI"], ["NDVI"]], np.where(truth == 3, -1, truth)
    result = detected(
        write_raster(before, names=names[0]),
        write_raster(after, names=names[1]),
        VEGETATION="TEMPORARY_OUTPUT",
        REPORT=temporary("r.html"),
        **more,
    )
    found = read(result["VEGETATION"])
    assert all(np.mean(found[truth == code] == code) > 0.9 for code in set(truth.flat) - {-1})
    assert np.array_equal(found > 0, read(result["OUTPUT"]))
    assert classes_of(result["VEGETATION"])[1] == "Vegetation loss"
    assert f"{np.sum(found == 1) / 100:.2f} ha of vegetation loss" in report_text(result["REPORT"])


def test_without_known_bands_no_direction_is_guessed():
    result = detected(*covers()[:2], VEGETATION="TEMPORARY_OUTPUT")
    assert classes_of(result["VEGETATION"]) == {0: "Unchanged", 1: "Changed"}
    assert "set 'Red band' and 'Near infrared band'" in result["log"]


def test_swapped_dates_are_refused():
    before, after = (str(SAMPLE / f"sentinel2_{year}-07-01.tif") for year in (2018, 2019))
    with pytest.raises(QgsProcessingException, match=r"from 2019-07-01, .* from 2018-07-01. Swap"):
        run("detectchange", BEFORE=after, AFTER=before)


def test_refusals_and_warnings_name_the_cause():
    class_map = run("recode", INPUT=write_raster(STRIPES_TRUTH.astype("u1")), TABLE=["1", "a"])
    for after, more, message in (
        (write_raster(BEFORE, transform=(0, 10, 0, 0, 0, -10)), {}, "does not overlap"),
        (np.ones_like(BEFORE), {}, "the same value everywhere"),
        (np.full_like(BEFORE, np.nan), {}, "fewer than 50 pixels"),
        (class_map["OUTPUT"], {}, "use 'Class transitions'"),
        (BEFORE, {"THRESHOLD": 0}, "Give a magnitude above 0"),
        (BEFORE[:3], {"RED": 3, "NIR": 4}, "has no band 4"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            detected(BEFORE, after, **more)
    assert "hardly resemble each other" in detected(BEFORE, noisy(BEFORE * 0, 1))["log"]


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(0, 2), st.sampled_from([0, 0.3]))
def test_the_correlations_are_those_of_the_unchanged_pixels(seed, bands, more, changed):
    random, count = np.random.default_rng(seed), 4000
    common = random.normal(size=(bands, count))
    first = common + random.normal(size=common.shape) * np.linspace(0.1, 0.3, bands)[:, None]
    second = np.vstack([common, random.normal(size=(more, count))])
    positions = random.integers(0, 100, (2, count))
    is_changed = positions[1] < 100 * changed
    second[:, is_changed] += random.normal(5, 2, (len(second), is_changed.sum()))
    rotation = np.linalg.qr(random.normal(size=(len(second),) * 2))[0]
    second = (rotation @ second + 3) * 10.0 ** random.integers(-3, 4)
    mad = fit_mad(first, second, positions)
    scores = CCA(bands).fit_transform(first.T[~is_changed], second.T[~is_changed])
    expected = [np.corrcoef(a, b)[0, 1] for a, b in zip(scores[0].T, scores[1].T)]
    np.testing.assert_allclose(mad.variances, 2 * (1 - np.array(expected)), 0.3)


def normalised(image, reference, **more):
    image, reference = (
        write_raster(v) if isinstance(v, np.ndarray) else v for v in (image, reference)
    )
    return run("normalise", INPUT=image, REFERENCE=reference, **more)


@pytest.mark.parametrize("changed", [NOWHERE, COLUMNS < 55], ids=["none", "nearly half"])
def test_normalising_undoes_gains_and_keeps_the_change(changed):
    after = later(changed, 0.05)
    result = normalised(after, BEFORE, REPORT=temporary("r.html"))
    errors = (read(result["OUTPUT"]) - (after - 20) / GAINS) / SPREAD
    assert np.sqrt(np.mean(errors**2)) < 0.01
    gain = report_text(result["REPORT"]).split("Band 4 Band 4 ")[1].split()[0]
    assert float(gain) == pytest.approx(0.5, 0.01)


def test_normalising_undoes_a_gamma_curve_in_either_image():
    curved = 20 * BEFORE**0.45
    for image, reference in ((curved, BEFORE), (BEFORE, curved)):
        errors = read(normalised(image, reference)["OUTPUT"]) - reference
        assert np.percentile(np.abs(errors), 99) < 1


def test_the_whole_image_is_normalised_from_a_small_overlap():
    after = later(NOWHERE, 0.05)
    after[0, 100:] = np.nan
    result = read(normalised(after, BEFORE[:, :40, :60])["OUTPUT"])
    np.testing.assert_allclose(result, (after - 20) / GAINS, atol=2.5)


def test_bands_are_matched_by_name_or_role_and_others_are_named():
    reference = write_raster(BEFORE, names=NAMES)
    image = write_raster(later()[[3, 2, 1, 0]], names=["Near infrared", "Red", "Green", "pan"])
    result = normalised(image, reference)
    assert [name.lower() for name in band_names(result["OUTPUT"])] == ["green", "red", "nir"]
    assert np.abs(read(result["OUTPUT"]) - BEFORE[1:4])[:, ~PATCH].mean() < 2.5
    assert "not in the result: blue, swir1" in result["log"]
    assert "not in the result: pan" in result["log"]
    other = write_raster(later(), names=list("vwxyz"))
    with pytest.raises(QgsProcessingException, match="tick 'Match bands by position'"):
        normalised(other, reference)
    assert band_names(normalised(other, reference, BY_POSITION=True)["OUTPUT"]) == NAMES


@pytest.mark.parametrize("kind", ["dated names", "colour tags", "no names"])
def test_a_model_that_refuses_an_image_accepts_it_once_normalised(kind):
    saving = [{}, {}]
    before, after = BEFORE, later() * 40
    if kind == "dated names":
        saving = [{"names": [f"{day} {n}" for n in NAMES]} for day in ("2020-06-01", "2023-06-09")]
    elif kind == "colour tags":
        before, after = BEFORE[2::-1].astype(np.uint8), after[2::-1]
        saving[0] = {"options": ["PHOTOMETRIC=RGB"]}
    before, after = write_raster(before, **saving[0]), write_raster(after, **saving[1])
    first = run("kmeans", INPUT=before, CLUSTERS=3, MODEL=temporary("m.canopymodel"))
    with pytest.raises(QgsProcessingException, match="'Normalise to another date'"):
        run("applymodel", INPUT=after, MODEL=first["MODEL"])
    matched = normalised(after, before)["OUTPUT"]
    second = run("applymodel", INPUT=matched, MODEL=first["MODEL"])
    assert np.mean((read(first["OUTPUT"]) == read(second["OUTPUT"]))[~PATCH]) > 0.9
    assert "2020" not in "".join(band_names(matched))


def test_taizhou(data):
    before, after = (str(data / "taizhou" / name) for name in ("before.tif", "after.tif"))
    labels = read(data / "taizhou/labels.tif")
    marked = read(detected(before, after)["OUTPUT"])
    assert cohen_kappa_score(labels[labels > 0] - 1, marked[labels > 0]) > 0.945
    first = run("kmeans", INPUT=before, CLUSTERS=4, MODEL=temporary("m.canopymodel"))
    with pytest.raises(QgsProcessingException, match="'Normalise to another date'"):
        run("applymodel", INPUT=after, MODEL=first["MODEL"])
    matched = normalised(after, before)["OUTPUT"]
    assert np.sqrt(np.mean((read(matched) - read(before))[:, labels == 1] ** 2)) < 6
    second = run("applymodel", INPUT=matched, MODEL=first["MODEL"])
    assert np.mean((read(first["OUTPUT"]) == read(second["OUTPUT"]))[labels == 1]) > 0.85
