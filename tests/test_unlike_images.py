"""A model on another image: its domain, its bands, and layers that cover only a part."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import QgsProcessingException
from support import (
    IMAGE,
    STRIPES_TRUTH,
    box,
    read,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    write_raster,
)

from canopymap.algorithms.model.domain import PointCloud

VALUES = stripes().astype(np.float32)
BYTES = (VALUES / 7).astype(np.uint8)


def trained(image, tool="minimumdistance", sites=None, **settings):
    sites = sites or scratch_layer(stripe_sites())
    model = temporary("m.canopymodel")
    return run(tool, INPUT=image, TRAINING=sites, MODEL=model, **settings)["MODEL"]


@cache
def plain_model(tool="classify"):
    return trained(write_raster(VALUES), tool)


def applied(model, image, **settings):
    return read(run("applymodel", INPUT=image, MODEL=model, **settings)["OUTPUT"])


def with_pixel_size(size):
    return write_raster(VALUES, transform=(500000, size, 0, 5000000, 0, -size))


def described(values, colours=(), wavelengths=(), **more):
    path = write_raster(np.ascontiguousarray(values), **more)
    dataset = gdal.Open(path, gdal.GA_Update)
    for number, colour in enumerate(colours, 1):
        dataset.GetRasterBand(number).SetColorInterpretation(getattr(gdal, f"GCI_{colour}Band"))
    for number, length in enumerate(wavelengths, 1):
        dataset.GetRasterBand(number).SetMetadataItem("wavelength", str(length))
    return path


UNLIKE = {
    "0 to 1": (lambda: write_raster(VALUES / 10000), "other units.*reflectance"),
    "8 bits": (lambda: write_raster(VALUES / 40), "other units"),
    "ten times": (lambda: write_raster(VALUES * 10), "other units"),
    "an offset": (lambda: write_raster(VALUES + 1000), "scale or offset"),
    "an offset on one cover": (lambda: write_raster(VALUES[..., :30] + 1000), "scale or offset"),
    "finer": (lambda: with_pixel_size(4.5), "pixels of 10 m.*4.5 m.*Warp"),
    "coarser": (lambda: with_pixel_size(30), "pixels of 10 m.*30 m"),
}


@pytest.mark.parametrize("case", UNLIKE)
def test_an_unlike_image_is_refused_unless_it_is_allowed(case, tmp_path):
    make, message = UNLIKE[case]
    with pytest.raises(QgsProcessingException, match=f"{message}.*ALLOW_UNLIKE"):
        applied(plain_model(), make(), OUTPUT=tmp_path / "map.tif")
    assert not list(tmp_path.iterdir())
    allowed = run("applymodel", INPUT=make(), MODEL=plain_model(), ALLOW_UNLIKE=True)
    assert "accuracy does not hold for this result" in allowed["log"]


@pytest.mark.parametrize("tool", ["kmeans", "detectspecies", "glcm", "pca"])
def test_every_kind_of_model_knows_its_units(tool):
    settings = {"TARGET": "a", "FIELD": "class"} if tool == "detectspecies" else {}
    model = trained(write_raster(VALUES), tool, **settings)
    with pytest.raises(QgsProcessingException, match="other units"):
        applied(model, write_raster(VALUES / 10000))


def test_a_like_image_and_a_crop_of_one_cover_are_mapped():
    for size in (5, 20):
        assert (applied(plain_model(), with_pixel_size(size)) == STRIPES_TRUTH).mean() > 0.98
    for stripe in range(3):
        crop = write_raster(stripes(1)[:, :20, 30 * stripe : 30 * stripe + 20])
        assert (applied(plain_model(), crop) == stripe + 1).all()


@pytest.mark.parametrize("tool", ["classify", "randomforest", "svm"])
def test_applicability_flags_a_class_that_was_not_trained(tool):
    image = write_raster(VALUES)
    model = trained(image, tool, scratch_layer(stripe_sites()[:6]))
    result = run("applymodel", INPUT=image, MODEL=model, APPLICABILITY="TEMPORARY_OUTPUT")
    outside = read(result["APPLICABILITY"]) == 0
    assert outside[:, 60:].all()
    assert outside[:, :60].mean() < 0.15
    for log in (result["log"], run("applymodel", INPUT=image, MODEL=model)["log"]):
        said = int(re.search(r"(\d+)% of the pixels are unlike", log)[1])
        assert said == pytest.approx(100 * outside.mean(), abs=2)


def test_a_model_of_an_earlier_release_has_no_applicability():
    model = Path(__file__).parent / "models" / "v1-c50-qgis344.canopymodel"
    with pytest.raises(QgsProcessingException, match="Train it again"):
        applied(model, IMAGE, APPLICABILITY="TEMPORARY_OUTPUT")


@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 600))
def test_a_cloud_holds_what_lies_within_the_radius_of_the_nearest_point(seed, axes, count):
    random = np.random.default_rng(seed)
    points, pixels = (random.integers(-50, 50, (axes, n)).astype("f4") for n in (9, count))
    points += random.random(points.shape, "f4")
    radii = random.uniform(0, 60, 9).astype("f4")
    distances = np.linalg.norm(pixels[:, :, None] - points[:, None], axis=0)
    expected = distances.min(axis=1) <= radii[distances.argmin(axis=1)]
    cloud = PointCloud(np.zeros(axes), np.eye(axes), points, radii)
    np.testing.assert_array_equal(cloud.contains(pixels), expected)


def test_another_year_of_taizhou_is_refused(data):
    before, after = (data / "taizhou" / name for name in ("before.tif", "after.tif"))
    model = run("kmeans", INPUT=before, CLUSTERS=4, MODEL=temporary("m.canopymodel"))["MODEL"]
    with pytest.raises(QgsProcessingException, match="unlike the training image"):
        applied(model, after)


@pytest.mark.parametrize(
    "images",
    [
        "nc_landsat7/landsat7.tif",
        "aberystwyth_sentinel2/sentinel2.tif",
        "indian_pines/indian_pines.tif",
        "kootenay_uav/chm.tif",
        "hogweed_?/image.tif",
        "naip_trees/*.tif",
    ],
)
def test_real_scenes_their_crops_and_their_neighbours_are_not_refused(data, images):
    first, *others = sorted(data.glob(images))
    model = run("kmeans", INPUT=first, CLUSTERS=3, MODEL=temporary("m.canopymodel"))["MODEL"]
    dataset = gdal.Open(str(first))
    for left, top in np.random.default_rng(0).random((8, 2)):
        corner = [int(left * (dataset.RasterXSize - 20)), int(top * (dataset.RasterYSize - 20))]
        others.append(temporary("crop.tif"))
        gdal.Translate(others[-1], dataset, srcWin=[*corner, 20, 20])
    for image in (first, *others):
        assert run("applymodel", INPUT=image, MODEL=model)["OUTPUT"]


S2_2022, S2_2023 = (f"T29UNU_{date}T115411_B0{{}}_10m" for date in ("20221005", "20230612"))
SAME_BANDS = {
    "colour tags": ({"colours": ["Red", "Green", "Blue"]}, {"colours": ["Blue", "Green", "Red"]}),
    "tags and names": ({"colours": ["Red", "Green", "Blue"]}, {"names": ["Blue", "Green", "Red"]}),
    "wavelengths": ({"wavelengths": [490, 560, 665]}, {"wavelengths": [0.66, 0.56, 0.485]}),
    "wavelengths before codes": (
        {"names": ["B2", "B3", "B4"], "wavelengths": [560, 660, 835]},
        {"names": ["B5", "B4", "B3"], "wavelengths": [865, 655, 562]},
    ),
    "product ids": (
        {"names": [S2_2022.format(n) for n in "234"]},
        {"names": [S2_2023.format(n) for n in "432"]},
    ),
    "years": (
        {"names": ["red 2019", "nir 2019", "swir 2019"]},
        {"names": ["swir 2021", "nir 2021", "red 2021"]},
    ),
    "codes": ({"names": ["B2", "B3", "B4"]}, {"names": ["SR_B04", "SR_B03", "SR_B02"]}),
}


@pytest.mark.parametrize("case", SAME_BANDS)
def test_bands_in_another_order_are_found(case):
    training, other = SAME_BANDS[case]
    model = trained(described(BYTES, **training))
    np.testing.assert_array_equal(applied(model, described(BYTES[::-1], **other)), STRIPES_TRUTH)


def test_bands_that_are_only_dates_go_in_order():
    model = trained(write_raster(BYTES, names=["2020-05-01", "2020-06-01", "2020-07-01"]))
    later = write_raster(BYTES, names=["2021-05-03", "2021-06-02", "2021-07-04"])
    np.testing.assert_array_equal(applied(model, later), STRIPES_TRUTH)


def test_the_same_names_at_other_wavelengths_are_refused():
    names = ["B2", "B3", "B4"]
    model = trained(described(BYTES, names=names, wavelengths=[560, 660, 835]))
    with pytest.raises(QgsProcessingException, match=r"B4 \(835 nm\).*B4 \(655 nm\)"):
        applied(model, described(BYTES, names=names, wavelengths=[482, 562, 655]))


@pytest.mark.parametrize("names", [("height", "wet"), ("north_height_2024", "north_wet_2024")])
def test_extra_layers_in_another_order_are_found(names):
    def layers(*titles):
        return [write_raster(own, temporary(f"{t}.tif")) for own, t in zip(VALUES, titles)]

    image = write_raster(np.random.default_rng(0).normal(500, 5, (2, 60, 90)))
    model = trained(image, EXTRA=layers("height", "wet"))
    np.testing.assert_array_equal(applied(model, image, EXTRA=layers(*names)[::-1]), STRIPES_TRUTH)


def heights(rows=np.s_[:], columns=np.s_[:], name="heights.tif"):
    """Heights that tell the stripes apart as well as their colours do, with a hole."""
    values = (STRIPES_TRUTH**2 * 10 + np.random.default_rng(1).random((60, 90))).astype("f4")
    values[rows, columns] = np.nan
    return write_raster(values, temporary(name))


@pytest.mark.parametrize("tool", ["classify", "randomforest", "c50", "maximumlikelihood", "knn"])
@pytest.mark.parametrize("hole", [np.s_[:15, :], np.s_[:, 60:]], ids=["rows", "a whole class"])
def test_pixels_that_a_layer_misses_are_mapped_and_counted(tool, hole):
    result = run(
        tool,
        INPUT=write_raster(VALUES),
        TRAINING=scratch_layer(stripe_sites()),
        EXTRA=[heights(*hole)],
        REPORT="TEMPORARY_OUTPUT",
    )
    assert (read(result["OUTPUT"]) == STRIPES_TRUTH).mean() > 0.99
    assert result["OVERALL_ACCURACY"] > 0.99
    count = STRIPES_TRUTH[hole].size
    assert f"{count:,} pixels of the image had no value in 'heights'" in report_text(
        result["REPORT"]
    )


def test_a_pixel_keeps_the_layers_that_it_has():
    """Only the heights tell the classes apart, and the elevation model misses the top rows."""
    image = write_raster(np.random.default_rng(0).normal(500, 5, (2, 60, 90)))
    dem = write_raster(np.full((40, 90), 100, "f4"), transform=(500000, 10, 0, 4999800, 0, -10))
    sites, extra = scratch_layer(stripe_sites()), [heights(np.s_[:0])]
    result = run("randomforest", INPUT=image, TRAINING=sites, EXTRA=extra, DEM=dem, TREES=30)
    np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH)


def test_a_saved_model_and_a_clusterer_cope_with_a_partial_layer():
    image = write_raster(VALUES)
    model = trained(image, "randomforest", EXTRA=[heights(np.s_[:0])], TREES=20)
    partial = [heights(np.s_[:15])]
    np.testing.assert_array_equal(applied(model, image, EXTRA=partial), STRIPES_TRUTH)
    clusters = read(run("kmeans", INPUT=image, EXTRA=partial, CLUSTERS=3)["OUTPUT"])
    assert (clusters == clusters[-1]).all()
    assert len(set(clusters[-1])) == 3


def test_stand_models_refuse_other_units_and_map_their_applicability():
    image = write_raster(VALUES)
    rows = [
        (box(r, c, r + 6, c + 6), float(c + r)) for r in range(0, 60, 12) for c in range(0, 60, 6)
    ]
    stands = scratch_layer(rows, ["volume:double"])
    measured = run("standfeatures", INPUT=image, STANDS=stands, MODEL=temporary("r.canopymodel"))
    model = run(
        "regression",
        INPUT=measured["OUTPUT"],
        TARGET="volume",
        RECIPE=measured["MODEL"],
        LEARNER=["ridge"],
        MODEL=temporary("m.canopymodel"),
    )["MODEL"]
    with pytest.raises(QgsProcessingException, match="other units"):
        applied(model, write_raster(VALUES / 10000))
    found = run("applymodel", INPUT=image, MODEL=model, APPLICABILITY="TEMPORARY_OUTPUT")
    inside = read(found["APPLICABILITY"])
    assert inside[:, :10].mean() > 0.9
    assert not inside[:, 10:].any()
