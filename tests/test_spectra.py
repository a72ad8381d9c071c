from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import QgsProcessingException
from scipy.signal import savgol_filter
from support import (
    IMAGE,
    band_names,
    read,
    read_valid,
    run,
    stripes,
    temporary,
    use_small_tiles,
    write_raster,
)

from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.options import decimal_numbers, whole_numbers
from canopymap.algorithms.raster.calibration import read_calibration
from canopymap.algorithms.raster.source import Raster

LEVEL_2 = """GROUP = IMAGE_ATTRIBUTES
    SPACECRAFT_ID = "LANDSAT_9"
    SUN_ELEVATION = 30.00000000
  GROUP = LEVEL2_SURFACE_REFLECTANCE_PARAMETERS
    REFLECTANCE_MULT_BAND_4 = 2.75e-05
    REFLECTANCE_ADD_BAND_4 = -0.2
  END_GROUP = LEVEL2_SURFACE_REFLECTANCE_PARAMETERS
  GROUP = LEVEL1_RADIOMETRIC_RESCALING
    REFLECTANCE_MULT_BAND_4 = 2.0000E-05
    REFLECTANCE_ADD_BAND_4 = -0.100000
"""
LEVEL_1 = (
    LEVEL_2[: LEVEL_2.index("  GROUP = LEVEL2")] + LEVEL_2[LEVEL_2.index("  GROUP = LEVEL1") :]
)
OLD_SENTINEL = '<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>'
SENTINEL = OLD_SENTINEL + "".join(
    f'<BOA_ADD_OFFSET band_id="{n}">{-1000 if n == 3 else -7}</BOA_ADD_OFFSET>' for n in range(13)
)


def saved(text):
    path = Path(temporary("metadata.txt"))
    path.write_bytes(text.encode())
    return str(path)


def wavelengths(path):
    return [band.wavelength for band in Raster(path).bands]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LEVEL_2, 0.075),
        (LEVEL_1, 0.2),
        ("\ufeff" + LEVEL_1.replace("\n", "\r\n"), 0.2),
        (SENTINEL, 0.9),
        (OLD_SENTINEL, 1),
    ],
    ids=["surface", "top", "windows", "sentinel", "old sentinel"],
)
def test_metadata_files(text, expected):
    image = write_raster(np.array([[0, 10000]], np.uint16), temporary("scene_B04.tif"))
    output = run("reflectance", INPUT=image, METADATA=saved(text))["OUTPUT"]
    np.testing.assert_allclose(read(output), [[np.nan, expected]], rtol=1e-5)
    assert 650 < wavelengths(output)[0] < 670


def test_landsat_5_radiance(data):
    image = data / "rstoolbox_landsat/landsat5.tif"
    result = run("reflectance", INPUT=image)
    # Band 4, on 14 August, when the sun is 1.0129 astronomical units away.
    expected = (
        np.pi
        * (0.876 * read(image)[3] - 2.38602)
        * 1.0129**2
        / (1031 * np.sin(np.radians(49.75588889)))
    )
    np.testing.assert_allclose(read(result["OUTPUT"])[3], expected, rtol=1e-3)
    assert len(band_names(result["OUTPUT"])) == 6
    assert "not reflected light: B6" in result["log"]


def test_typed_gains_and_dark_objects():
    typed = {
        "INPUT": IMAGE,
        "GAINS": "0,001; 0,002; 0,003; 0,004; 0,005",
        "OFFSETS": "0.05",
        "SUN_ELEVATION": 30,
    }
    expected = 2 * (read_valid(IMAGE) * np.arange(1, 6)[:, None, None] / 1000 + 0.05)
    output = run("reflectance", **typed)["OUTPUT"]
    np.testing.assert_allclose(read(output), expected, rtol=1e-5)
    assert (band_names(output), wavelengths(output)) == (band_names(IMAGE), wavelengths(IMAGE))
    cleared = read(run("reflectance", **typed, DARK_OBJECT=True)["OUTPUT"])
    np.testing.assert_allclose(np.nanpercentile(cleared, 0.01, axis=(1, 2)), 0.01, atol=0.005)
    for wrong, message in (
        ({"GAINS": "0,5"}, "cannot read"),
        ({"GAINS": "1 2"}, "one value, or 5"),
        ({}, "Give the image's metadata"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            run("reflectance", INPUT=IMAGE, **wrong)


@settings(max_examples=300)
@given(
    st.sampled_from([LEVEL_1, LEVEL_2, SENTINEL]),
    st.integers(0, 400),
    st.integers(0, 30),
    st.text('0-.e9\n"<_ ', max_size=6),
)
def test_damaged_metadata_gives_finite_gains_or_a_clear_error(text, start, length, noise):
    try:
        found = read_calibration(saved(text[:start] + noise + text[start + length :]))
    except CanopyError:
        return
    assert np.isfinite(list(found.bands.values())).all()


@settings(max_examples=500)
@given(st.text("0129-–,;. e+[]\n²٣x", max_size=12))
def test_any_typed_list_gives_numbers_or_a_clear_error(text):
    for reader in (whole_numbers, decimal_numbers):
        try:
            numbers = reader(text, "List")
        except CanopyError:
            continue
        assert np.isfinite(numbers).all()
        assert (
            reader(", ".join(map(repr, numbers)), "List") == numbers
            or max(map(abs, numbers)) > 1e15
        )


def test_typed_lists():
    assert whole_numbers("8 – 10; 3,3  ５", "") == (8, 9, 10, 3, 5)
    assert (
        decimal_numbers("1.5,2 -3e-2", "")
        == decimal_numbers("1,5; 2; −0,03", "")
        == (1.5, 2, -0.03)
    )


@pytest.fixture(scope="module")
def pines(data):
    return str(data / "indian_pines/indian_pines.tif")


def test_planted_damage_is_mended(pines):
    clean = read_valid(pines)[20:60]
    damaged = clean.copy()
    damaged[5, :, 47], damaged[6, 96], damaged[7, :, 0], damaged[8, :, 70:72] = 0, np.nan, 0, 0
    damaged[9] = 0
    damaged[12:20, :, 10::13] = damaged[12:20, :, 10::13] * 1.2 + 300
    image = write_raster(damaged)
    mended = read(run("cleanspectra", INPUT=image)["OUTPUT"])
    clean, damaged = np.delete(clean, 9, 0), np.delete(damaged, 9, 0)
    np.testing.assert_array_equal(mended[5, :, 47], clean[5][:, [46, 48]].mean(axis=1))
    np.testing.assert_array_equal(mended[6, 96], clean[6, [95, 97]].mean(axis=0))
    np.testing.assert_array_equal(mended[7, :, 0], clean[7, :, 1])
    np.testing.assert_array_equal(mended[8, :, 71], clean[8][:, [69, 72]].mean(axis=1))
    np.testing.assert_allclose(mended[damaged > 0], damaged[damaged > 0], rtol=1e-6)
    evened = read(run("cleanspectra", INPUT=image, DESTRIPE=True)["OUTPUT"])
    before, after = (np.sqrt(np.mean((cube - clean)[11:19] ** 2)) for cube in (damaged, evened))
    assert after < 0.2 * before
    use_small_tiles()
    np.testing.assert_array_equal(
        read(run("cleanspectra", INPUT=image, DESTRIPE=True)["OUTPUT"]), evened
    )


def test_smoothing_and_derivatives_stop_at_gaps(pines):
    runs = [slice(2, 20), slice(40, 70)]
    cube, lengths = read_valid(pines), np.array(wavelengths(pines))
    output = run("cleanspectra", INPUT=pines, KEEP="3-20, 41-70", SMOOTHING=7)["OUTPUT"]
    smooth = [savgol_filter(cube[part], 7, 2, axis=0) for part in runs]
    np.testing.assert_allclose(read(output), np.concatenate(smooth), rtol=1e-5)
    for transform, inner in (("derivative", np.asarray), ("both", np.log)):
        result = run("transformspectra", INPUT=output, TRANSFORM=transform)["OUTPUT"]
        expected = np.concatenate(
            [np.gradient(inner(s), lengths[part], axis=0) for s, part in zip(smooth, runs)]
        )
        np.testing.assert_allclose(read(result), expected, atol=1e-4 * np.abs(expected).max())
        assert wavelengths(result) == [*lengths[runs[0]], *lengths[runs[1]]]
    np.testing.assert_allclose(
        read(run("transformspectra", INPUT=pines, TRANSFORM="logarithm")["OUTPUT"]),
        np.log(cube),
        rtol=1e-6,
    )


def test_an_envi_header_gives_bad_bands_and_wavelengths(tmp_path):
    gdal.Translate(str(tmp_path / "cube.dat"), write_raster(stripes()), format="ENVI")
    (tmp_path / "cube.dat.aux.xml").unlink(missing_ok=True)
    with (tmp_path / "cube.hdr").open("a") as header:
        header.write(
            "bbl = {1.0, 0.0, 1}\nwavelength units = Micrometers\nwavelength = {0.5, 0.6, 0.7}\n"
        )
    output = run("cleanspectra", INPUT=tmp_path / "cube.dat")["OUTPUT"]
    np.testing.assert_array_equal(read(output), stripes()[::2])
    assert wavelengths(output) == [500, 700]
