import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qgis.core import QgsProcessingException
from support import IMAGE, band_names, read, read_valid, run, stripes, write_raster

from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.features.formula import Formula
from canopymap.algorithms.features.roles import find_roles
from canopymap.algorithms.raster.bands import Band


def the_nineteen(B, G, R, E1, E2, E3, N, S):
    return {
        "NDVI": (N - R) / (N + R),
        "RVI": N / R,
        "DVI": N - R,
        "SAVI": 1.5 * (N - R) / (N + R + 0.5),
        "EVI": 2.5 * (N - R) / (N + 6 * R - 7.5 * B + 1),
        "NLI": (N**2 - R) / (N**2 + R),
        "NDWI": (G - N) / (G + N),
        "NDII": (N - S) / (N + S),
        "GNDVI": (N - G) / (N + G),
        "mNDVI": (N - R) / (N + R - 2 * B),
        "CRI": 1 / B - 1 / G,
        "CIgreen": N / G - 1,
        "RVIre": N / E1,
        "NDVIre1": (N - E1) / (N + E1),
        "NDVIre2": (N - E2) / (N + E2),
        "mNDVIre": (N - E1) / (N + E1 - 2 * B),
        "CIre": E3 / E1 - 1,
        "NLIre": (N**2 - E1) / (N**2 + E1),
        "IRECI": (E3 - R) / (E1 / E2),
    }


def test_the_nineteen_on_sentinel_2(data):
    image = data / "aberystwyth_sentinel2/sentinel2.tif"
    output = run("indices", INPUT=image, SCALE=0.001, OFFSET=0.002)["OUTPUT"]
    with np.errstate(all="ignore"):
        expected = the_nineteen(*(read_valid(image)[[0, 1, 2, 3, 4, 5, 6, 8]] * 0.001 + 0.002))
    assert band_names(output) == list(expected)
    for found, (name, wanted) in zip(read(output), expected.items()):
        # Where a denominator all but cancels, float32 cannot follow.
        steady = np.abs(wanted) < 200
        assert steady.mean() > 0.9
        assert np.isclose(found[steady], wanted[steady], rtol=1e-3, atol=1e-4).mean() > 0.999, name


def test_raw_numbers_never_pass_for_reflectance():
    with pytest.raises(QgsProcessingException, match="SAVI needs reflectance"):
        run("indices", INPUT=IMAGE, INDICES=["NDVI", "SAVI"])
    with pytest.raises(QgsProcessingException, match="EVI needs reflectance"):
        run("indices", INPUT=IMAGE, FORMULAS="2 * evi")
    result = run("indices", INPUT=IMAGE)
    assert "not reflectance: DVI, SAVI, EVI, NLI, CRI" in result["log"]
    assert "SAVI" not in band_names(result["OUTPUT"])
    scaled = write_raster(read_valid(IMAGE) / 300, names=band_names(IMAGE))
    assert "SAVI" in band_names(run("indices", INPUT=scaled)["OUTPUT"])


def test_bands_are_never_guessed_by_position():
    bands = stripes().astype(float)
    image = write_raster(np.concatenate([bands, bands[:1] * 3]))
    with pytest.raises(QgsProcessingException, match="Which band is nir"):
        run("indices", INPUT=image)
    for told, red in (
        ({"SENSOR": "QuickBird"}, 2),
        ({"SENSOR": "Pléiades"}, 0),
        ({"RED": 2, "NIR": 4}, 1),
    ):
        found = read(run("indices", INPUT=image, INDICES="RVI", **told)["OUTPUT"])
        np.testing.assert_allclose(found, 3 * bands[0] / bands[red], rtol=1e-6)
    with pytest.raises(QgsProcessingException, match="no band 99"):
        run("indices", INPUT=image, RED=99, NIR=4)


@pytest.mark.parametrize(
    ("bands", "sensor", "expected"),
    [
        (
            [{"label": n} for n in ("Red edge", "Red", "Near infrared")],
            "from the file",
            {"rededge1": 1, "red": 2, "nir": 3},
        ),
        (
            [{"wavelength": w} for w in (783, 665, 842)],
            "from the file",
            {"rededge3": 1, "red": 2, "nir": 3},
        ),
        ([{"wavelength": w} for w in (780, 665)], "from the file", {"nir": 1, "red": 2}),
        ([{"colour": c} for c in ("red", "green", "")], "from the file", {"red": 1, "green": 2}),
        ([{"colour": "red", "label": "NIR"}, {"colour": "green"}], "from the file", {"nir": 1}),
        ([{"colour": "red", "label": "B2"}, {"label": "B4"}], "from the file", {}),
        ([{"label": n} for n in ("SR_B5", "SR_B4")], "Landsat 8-9", {"nir": 1, "red": 2}),
        ([{"label": n} for n in ("SR_B5", "SR_B4")], "Landsat 4-7", {"swir1": 1, "nir": 2}),
        (
            [{"label": f"T31_B{n}_10m"} for n in ("04", "08", "8A")],
            "from the file",
            {"red": 1, "nir": 2},
        ),
        (
            [{"label": f"b{n}"} for n in range(1, 5)],
            "Sentinel-2",
            {"blue": 1, "green": 2, "red": 3, "nir": 4},
        ),
        ([{}] * 8, "PlanetScope", {"blue": 2, "green": 4, "red": 6, "rededge1": 7, "nir": 8}),
    ],
)
def test_roles(bands, sensor, expected):
    assert find_roles({n: Band(n, **band) for n, band in enumerate(bands, 1)}, sensor) == expected


def test_own_formulas():
    blue, _, red, nir, swir = read_valid(IMAGE)
    typed = 'ratio = NIR / "B5 SWIR1"\n\n (b4−band3)²\n'
    typed += "wet = if(ratio > 1 AND 0 < ndvi <= 0.25, -blue^2, 0)\nred / (nir - nir)"
    output = run("indices", INPUT=IMAGE, FORMULAS=typed)["OUTPUT"]
    ndvi = (nir - red) / (nir + red)
    wet = np.where((nir > swir) & (ndvi > 0) & (ndvi <= 0.25), -(blue**2), 0 * blue)
    np.testing.assert_allclose(
        read(output), [nir / swir, (nir - red) ** 2, wet, red * np.nan], rtol=1e-6
    )
    assert band_names(output)[:2] == ["ratio", "(b4−band3)²"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nir * 0,5", "decimals with a point"),
        ("nir red", "no operator is missing"),
        ("purple + 1", "'purple' is no band"),
        ("open(nir)", "'open' is not one of"),
        ("nir.real", "no band"),
        ("nir[0]", "only numbers"),
        ("1 + 2", "uses no band"),
        ("nir" + "+1" * 500, "Cannot read"),
        ("nir" + "+1" * 5000, "limits are"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_formulas(text, message):
    with pytest.raises(QgsProcessingException, match=message):
        run("indices", INPUT=IMAGE, FORMULAS=text)


PIECES = [
    *"ab()+-*/^<>=,.[]{}'\"\\:#@%!~&| \n\0é²",
    "1",
    "9e99",
    "0.5",
    "and",
    "not",
    "if",
    "min",
    "sqrt",
    "lambda",
    "v0",
    "**",
    "__class__",
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_result_or_a_clear_error(text):
    try:
        step = Formula.read("x", text, str)
    except CanopyError:
        return
    result = step.compute(np.full((len(step.inputs), 2, 2), 3, np.float32))
    assert result.shape == (1, 2, 2)
    assert not np.isinf(result).any()
