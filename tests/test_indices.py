import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qgis.core import QgsProcessingException
from support import IMAGE, band_names, read, read_valid, run, stripes, write_raster

from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.features.formula import Formula
from canopymap.algorithms.features.roles import find_roles, roles_by_date
from canopymap.algorithms.raster.bands import Band, pick_bands, without_dates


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


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (
            "coastal_blue,blue,green_i,green,yellow,red,rededge,nir",
            {"blue": 2, "green": 4, "red": 6, "rededge1": 7, "nir": 8},
        ),
        ("Green I,Green II,Narrow NIR,NIR,thermal infra-red", {"green": 2, "nir": 4}),
        ("nir08,nir09,nir,Blue-444,Blue-475", {"nir": 3, "blue": 5}),
        ("Infra-red,Red,Near infra-red", {"red": 2, "nir": 3}),
        ("red_stdDev,red_mean,nir_sd,nir_mean", {"red": 2, "nir": 4}),
        ("B8A,B4,B3", {"nir": 1, "red": 2, "green": 3}),
        ("Red River: green,Red River: nir", {"green": 1, "nir": 2}),
    ],
)
def test_neighbouring_bands_do_not_take_a_role(labels, expected):
    bands = {n: Band(n, label) for n, label in enumerate(labels.split(","), 1)}
    assert find_roles(bands) == expected


def test_a_code_finds_its_band_in_a_typed_list():
    names = {1: "B4, central wavelength 665 nm", 2: "B8A, central wavelength 865 nm", 3: "AOT"}
    assert pick_bands("b8a, B04", names, "Bands") == [names[2], names[1]]
    assert pick_bands(f"{names[1]}, {names[2]}, AOT", names, "Bands") == list(names.values())
    with pytest.raises(CanopyError, match="no band 'B8'"):
        pick_bands("B8", names, "Bands")
    with pytest.raises(CanopyError, match="could be"):
        pick_bands("B4", {1: "B4 mean", 2: "B4 contrast"}, "Bands")


@pytest.mark.parametrize(
    ("first", "second", "other"),
    [
        ("T29UNU_20221005T115411_B04_10m", "T30UVA_20230612T115359_B04_10m", "B08_10m"),
        (
            "LC08_L2SP_008059_20191201_20200825_02_T1_SR_B4",
            "LC09_L2SP_008060_20221201_20221205_02_T2_SR_B4",
            "LC08_L2SP_008059_20191201_20200825_02_T1_SR_B5",
        ),
        ("2021-06-30: red", "2022-07-01: Red", "2021-06-30: nir"),
        ("2010 nm", "2010 NM", "2020 nm"),
    ],
)
def test_names_without_dates(first, second, other):
    assert without_dates(first) == without_dates(second) != without_dates(other)


@pytest.mark.parametrize(
    ("names", "dates"),
    [
        ("20210630_red,20210630_nir,20220701_red,20220701_nir", ["2021-06-30", "2022-07-01"]),
        ("a: red,a: nir,b: red,b: nir,swir1", ["a", "b"]),
        ("red_2020,red_2021,nir_2020,nir_2021", ["2020", "2021"]),
        ("red,nir,red_1,nir_1", ["undated", "1"]),
        ("june red,june nir,july red,july nir", ["june", "july"]),
        ("red,NIR 1,NIR 2,SWIR 1,SWIR 2,red edge 1,red edge 2", [""]),
        ("red,nir,red mean 3,nir mean 5", [""]),
    ],
)
def test_dates_are_told_apart(names, dates):
    bands = {name: Band(n, name) for n, name in enumerate(names.split(","), 1)}
    assert list(roles_by_date(bands, "from the file")) == dates


def test_a_stack_of_two_dates():
    values = np.random.default_rng(0).uniform(10, 200, (4, 8, 8)).astype(np.float32)
    image = write_raster(values, names=["june: red", "june: nir", "july: red", "july: nir"])
    ratios = values[1::2] / values[::2]
    output = run("indices", INPUT=image, INDICES=["RVI"])["OUTPUT"]
    assert band_names(output) == ["june: RVI", "july: RVI"]
    np.testing.assert_allclose(read(output), ratios, rtol=1e-6)
    for chosen in ({"INDICES": ["RVI"], "NIR": 4}, {"FORMULAS": '"july: RVI" + 0'}):
        found = read(run("indices", INPUT=image, **chosen)["OUTPUT"])
        np.testing.assert_allclose(found, ratios[1], rtol=1e-6)
    for tool, formulas in (("indices", "nir"), ("indices", "NDVI"), ("vegetationmask", "")):
        with pytest.raises(QgsProcessingException, match=r"could mean any of june.*july"):
            run(tool, INPUT=image, FORMULAS=formulas)


@pytest.mark.parametrize("name", ["NDVI", "ndvi", "PC1", "B3 red as reflectance", "red"])
def test_a_formula_is_never_dropped(name):
    red, nir = read_valid(IMAGE)[2:4]
    typed = f'a = NDVI * 2 + 0 * PC1\n{name} = nir / red\nb = "{name}" + 1'
    output = run("indices", INPUT=IMAGE, INDICES=["NDVI"], FORMULAS=typed, SCALE=0.002)["OUTPUT"]
    ndvi = (nir - red) / (nir + red)
    np.testing.assert_allclose(read(output), [ndvi, 2 * ndvi, nir / red, nir / red + 1], atol=1e-5)
    assert band_names(output)[2].startswith(name)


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
        ("purple + 1", "'purple' is not a band"),
        ("open(nir)", "'open' is not one of"),
        ("nir.real", "is not a band"),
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
