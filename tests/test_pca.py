import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from support import (
    IMAGE,
    band_names,
    read,
    read_valid,
    report_text,
    run,
    temporary,
    use_small_tiles,
    write_raster,
)


@pytest.mark.parametrize("standardise", [False, True])
def test_equals_scikit_learn(standardise):
    result = run(
        "pca", INPUT=IMAGE, BANDS=[2, 3, 4, 5], STANDARDISE=standardise, REPORT=temporary("r.html")
    )
    image = read_valid(IMAGE)[1:]
    valid = ~np.isnan(image).any(axis=0)
    pixels = scale(image[:, valid].T) if standardise else image[:, valid].T
    reference = PCA(3).fit(pixels)
    expected, found = reference.transform(pixels).T, read(result["OUTPUT"])
    signs = np.sign((expected * found[:, valid]).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(found[:, valid], expected * signs, atol=1e-3)
    assert np.isnan(found[:, ~valid]).all()
    assert band_names(result["OUTPUT"]) == ["PC1", "PC2", "PC3"]
    assert f"{100 * reference.explained_variance_ratio_[0]:.2f} %" in report_text(result["REPORT"])


def test_tiling_changes_nothing():
    whole = read(run("pca", INPUT=IMAGE)["OUTPUT"])
    use_small_tiles()
    np.testing.assert_array_equal(read(run("pca", INPUT=IMAGE)["OUTPUT"]), whole)


@pytest.mark.parametrize(("tool", "settings"), [("pca", {}), ("glcm", {"BANDS": "PC1"})])
def test_a_feature_model_keeps_its_axes_and_levels_on_another_image(tool, settings):
    first = run(tool, INPUT=IMAGE, MODEL=temporary("m.canopymodel"), **settings)
    pixels, grid = read(IMAGE)[:, 100:200, 100:200], (500000, 28.5, 0, 5000000, 0, -28.5)
    corner = write_raster(pixels, transform=grid, nodata=0, names=band_names(IMAGE))
    again = run("applymodel", INPUT=corner, MODEL=first["MODEL"])["OUTPUT"]
    np.testing.assert_array_equal(
        read(again)[:, 3:-3, 3:-3], read(first["OUTPUT"])[:, 103:197, 103:197]
    )
    assert band_names(again) == band_names(first["OUTPUT"])


def test_components_of_components_get_their_own_names():
    once = run("pca", INPUT=IMAGE)["OUTPUT"]
    assert band_names(run("pca", INPUT=once, COMPONENTS=1)["OUTPUT"]) == ["new PC1"]
    texture = run("glcm", INPUT=once, BANDS="PC2", MEASURES=["mean"])["OUTPUT"]
    assert band_names(texture) == ["PC2 mean 7x7"]
