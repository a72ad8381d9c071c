"""Stand features, and the chain from pixels to a map."""

import numpy as np
import processing
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
)
from stand_support import columns_of, grid_stands, inventory, layer_of, train
from support import (
    IMAGE,
    POLYGONS,
    Log,
    band_names,
    box,
    read,
    run,
    scratch_layer,
    stripes,
    temporary,
    use_small_tiles,
    write_raster,
)

from canopymap.algorithms.raster.source import Raster
from canopymap.algorithms.raster.window import Window

ALL = ["mean", "standard deviation", "minimum", "maximum"]


def measure(image, stands, **settings):
    return run(
        "standfeatures", INPUT=image, STANDS=stands, MODEL=temporary("m.canopymodel"), **settings
    )


def shapes(*wkts):
    return scratch_layer([(wkt, str(n)) for n, wkt in enumerate(wkts)])


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_overlapping_boxes_get_numpys_statistics(seed):
    random = np.random.default_rng(seed)
    values = random.normal(1000, 30, (2, 40, 700)).astype(np.float32)
    values[random.random(values.shape) < 0.1] = np.nan
    corners = np.column_stack(
        [
            random.integers(0, 15, 8),
            random.integers(0, 500, 8),
            random.integers(20, 41, 8),
            random.integers(505, 701, 8),
        ]
    ).tolist()
    stands = shapes(*(box(*corner) for corner in corners))
    found = columns_of(
        measure(write_raster(values, names=["red", "near infrared"]), stands, STATISTICS=ALL)
    )
    parts = [
        values[:, top:bottom, left:right].astype(float) for top, left, bottom, right in corners
    ]
    for ending, statistic in {
        "mean": np.nanmean,
        "sd": np.nanstd,
        "min": np.nanmin,
        "max": np.nanmax,
    }.items():
        np.testing.assert_allclose(
            found[f"near_infrared_{ending}"], [statistic(part[1]) for part in parts], 1e-9
        )
    assert found["pixels"].tolist() == [np.isfinite(part).all(axis=0).sum() for part in parts]
    assert found["class"] == list("01234567")


def test_real_polygons_get_qgiss_zonal_means():
    ours = columns_of(measure(IMAGE, POLYGONS, BANDS="1"))
    settings = {
        "INPUT": POLYGONS,
        "INPUT_RASTER": IMAGE,
        "RASTER_BAND": 1,
        "STATISTICS": [2],
        "OUTPUT": "TEMPORARY_OUTPUT",
    }
    theirs = columns_of(processing.run("native:zonalstatisticsfb", settings))["_mean"]
    (name,) = (name for name in ours if name.endswith("_mean"))
    np.testing.assert_allclose(ours[name], theirs)


def test_tiny_partly_covered_and_missing_stands(tmp_path):
    values = np.arange(1, 101, dtype=np.int16).reshape(10, 10)
    values[8:] = -1
    image = write_raster(values, tmp_path / "height.tif", nodata=-1)
    stands = shapes(
        box(2.1, 3.1, 2.3, 3.3), box(0, 8, 1, 16), box(7, 0, 9, 1), box(20, 20, 30, 30), ""
    )
    result = measure(image, stands)
    found = columns_of(result)
    np.testing.assert_array_equal(found["height_mean"], [24, 9.5, 71, np.nan, np.nan])
    assert found["data_share"].tolist() == [1, 0.25, 0.5, 0, 0]
    for part in (
        "1 stand had no geometry",
        "no pixel with data, and got no values (rows 4)",
        "2 stands had data under only part",
    ):
        assert part in result["log"]
    strict = columns_of(measure(image, stands, LEAST_COVER=40))
    assert np.isnan(strict["height_mean"]).tolist() == [False, True, False, True, True]
    with pytest.raises(QgsProcessingException, match="No stand lies on data"):
        measure(image, shapes(box(20, 20, 30, 30)))


def test_a_layer_closed_mid_run_is_still_read():
    stands = QgsProject.instance().addMapLayer(grid_stands(6, 9, 10, range(54)))
    tool = QgsApplication.processingRegistry().createAlgorithmById("canopymap:standfeatures")
    context, log, path = QgsProcessingContext(), Log(), temporary("s.gpkg")
    context.setProject(QgsProject.instance())
    parameters = {"INPUT": write_raster(stripes()), "STANDS": stands.id(), "OUTPUT": path}
    assert tool.prepare(parameters, context, log)
    QgsProject.instance().clear()
    assert columns_of(tool.runPrepared(parameters, context, log))["pixels"].tolist() == [100] * 54


def test_another_crs_a_selection_and_other_tiles_change_nothing():
    image, stands = write_raster(stripes()), grid_stands(6, 9, 10, range(54))
    features = {"FEATURES": ["bands", "GLCM"]}
    expected = columns_of(measure(image, stands, **features))
    moved = layer_of(
        processing.run(
            "native:reprojectlayer",
            {"INPUT": stands, "TARGET_CRS": "EPSG:4326", "OUTPUT": "TEMPORARY_OUTPUT"},
        )
    )
    QgsProject.instance().addMapLayer(moved)
    moved.selectByExpression("volume >= 20")
    use_small_tiles()
    result = measure(image, QgsProcessingFeatureSourceDefinition(moved.id(), True), **features)
    assert layer_of(result).crs().authid() == "EPSG:4326"
    found = columns_of(result)
    order = np.argsort(found["volume"])
    assert set(found.pop("recipe_id")) == set(expected["recipe_id"])
    for name, column in found.items():
        np.testing.assert_allclose(column[order], expected[name][20:], 1e-12)


def test_aspect_is_averaged_as_an_angle():
    rows, columns = np.mgrid[:20, :21]
    # A ridge that falls to the north: one side faces 333°, the other 27°.
    dem = write_raster((2 * rows - np.abs(columns - 10)).astype(np.float32))
    stands = shapes(box(2, 2, 18, 19), box(2, 2, 18, 8))
    found = columns_of(measure(write_raster(np.ones((20, 21), np.uint8)), stands, DEM=dem))
    np.testing.assert_allclose(found["aspect_mean"], [0, 333.43], atol=0.01)
    assert found["slope_mean"][1] == pytest.approx(np.degrees(np.arctan(5**0.5 / 10)), abs=0.02)


@pytest.fixture(scope="module")
def forest():
    """An image whose 8-pixel stands grow rougher with volume, measured and trained on."""
    random = np.random.default_rng(0)
    volume = random.uniform(50, 400, (10, 12))
    values = (1000 + np.kron(volume, np.ones((8, 8))) * random.normal(size=(3, 80, 96))).astype(
        np.float32
    )
    image = write_raster(values, names=["a", "b", "c"])
    stands = measure(
        image,
        grid_stands(10, 12, 8, volume),
        FEATURES=["bands", "principal components", "GLCM"],
        OUTPUT=temporary("s.gpkg"),
    )
    trained = train(
        stands["OUTPUT"], PREDICTORS=None, RECIPE=stands["MODEL"], MODEL=temporary("r.canopymodel")
    )
    return {"values": values, "image": image, "stands": stands, "trained": trained}


def test_a_second_region_is_measured_with_the_first_ones_axes_and_grey_levels(forest):
    assert forest["trained"]["R2"] > 0.85
    values = forest["values"].copy()
    values[0, 40:] *= 5  # far from the stands below, but enough to turn refitted axes
    image, stands = write_raster(values[::-1], names=["c", "b", "a"]), grid_stands(3, 12, 8)
    first, model = columns_of(forest["stands"]), forest["trained"]["MODEL"]
    again = columns_of(measure(image, stands, RECIPE=forest["stands"]["MODEL"]))
    for name in (name for name in first if name.endswith("_mean")):
        np.testing.assert_allclose(again[name], first[name][:36], 1e-12)
    from_table = columns_of(run("applyregression", INPUT=forest["stands"]["OUTPUT"], MODEL=model))
    from_image = columns_of(run("applyregression", INPUT=stands, MODEL=model, IMAGE=image))
    np.testing.assert_allclose(from_image["predicted"], from_table["predicted"][:36])
    assert not from_image["outside"].any()
    changed = run("applyregression", INPUT=grid_stands(10, 12, 8), MODEL=model, IMAGE=image)
    assert columns_of(changed)["outside"][60:].all()


def test_stands_measured_with_refitted_axes_are_refused(forest, tmp_path):
    image = write_raster(
        forest["values"] * np.float32([[[1]], [[3]], [[1]]]), names=["a", "b", "c"]
    )
    stands, first = grid_stands(10, 12, 8, range(120)), forest["stands"]
    refitted = measure(image, stands, FEATURES=["bands", "principal components", "GLCM"])["OUTPUT"]
    repeated = measure(image, stands, RECIPE=first["MODEL"])["OUTPUT"]
    settings = {"PREDICTORS": ["PC1_mean"], "RECIPE": first["MODEL"]}
    with pytest.raises(QgsProcessingException, match="another recipe"):
        run("applyregression", INPUT=refitted, MODEL=forest["trained"]["MODEL"])
    with pytest.raises(QgsProcessingException, match="another recipe"):
        train(first["OUTPUT"], VALIDATION=refitted, **settings)
    assert (
        "another recipe"
        in train(first["OUTPUT"], VALIDATION=refitted, PREDICTORS=["PC1_mean"])["log"]
    )
    for validation, field in ((repeated, "PC1_mean"), (refitted, "a_mean")):
        log = train(first["OUTPUT"], VALIDATION=validation, **{**settings, "PREDICTORS": [field]})[
            "log"
        ]
        assert "another recipe" not in log
    assert (
        "shortens field names"
        in measure(image, stands, RECIPE=first["MODEL"], OUTPUT=tmp_path / "s.shp")["log"]
    )


def test_the_map_holds_what_stands_of_its_cells_would_get(forest):
    model, values = forest["trained"]["MODEL"], forest["values"][:, :77].copy()
    values[:, :8, :8] = np.nan
    image = write_raster(values, names=["a", "b", "c"])
    mapped = run("applymodel", INPUT=image, MODEL=model, CONFIDENCE=temporary("c.tif"))
    stands = columns_of(
        run("applyregression", INPUT=grid_stands(10, 12, 8), MODEL=model, IMAGE=image)
    )
    assert gdal.Open(mapped["OUTPUT"]).GetGeoTransform() == (500000, 80, 0, 5000000, 0, -80)
    assert band_names(mapped["OUTPUT"]) == ["predicted volume"]
    assert np.isnan(read(mapped["OUTPUT"])[0, 0])
    np.testing.assert_allclose(read(mapped["OUTPUT"]).ravel(), stands["predicted"], 1e-6)
    np.testing.assert_allclose(read(mapped["CONFIDENCE"])[1].ravel(), stands["pred_high"], 1e-6)
    cropped = run("applymodel", INPUT=image, MODEL=model, AREA=shapes(box(16, 24, 40, 48)))
    np.testing.assert_array_equal(read(cropped["OUTPUT"]), read(mapped["OUTPUT"])[2:5, 3:6])


def test_a_target_from_a_raster_is_not_predicted_from_that_raster(forest, tmp_path):
    height = write_raster(
        np.random.default_rng(1).random((80, 96), np.float32), tmp_path / "height.tif"
    )
    stands = measure(
        forest["image"],
        grid_stands(10, 12, 8),
        EXTRA=[height],
        FEATURES=["bands", "principal components"],
        STATISTICS=ALL,
    )
    trained = train(
        stands["OUTPUT"],
        TARGET="height_mean",
        PREDICTORS=None,
        RECIPE=stands["MODEL"],
        MODEL=tmp_path / "r.canopymodel",
    )
    assert trained["R2"] < 0.1
    assert read(
        run("applymodel", INPUT=forest["image"], MODEL=trained["MODEL"])["OUTPUT"]
    ).shape == (10, 12)


def test_a_model_in_the_wrong_tool_says_where_it_belongs(forest):
    image, stands, features = forest["image"], forest["stands"]["OUTPUT"], forest["stands"]["MODEL"]
    of_table = train(inventory(), MODEL=temporary("t.canopymodel"))["MODEL"]
    mixed = train(
        stands,
        PREDICTORS=["pixels"],
        ALL_FEATURES=True,
        RECIPE=features,
        MODEL=temporary("x.canopymodel"),
    )["MODEL"]
    of_pixels = run("pca", INPUT=image, MODEL=temporary("p.canopymodel"))["MODEL"]
    for tool, parameters, message in (
        ("applymodel", {"INPUT": image, "MODEL": features}, "only computes stand features"),
        ("applymodel", {"INPUT": image, "MODEL": of_table}, "as its Recipe"),
        ("applymodel", {"INPUT": image, "MODEL": mixed}, "also reads pixels"),
        ("applyregression", {"INPUT": stands, "MODEL": features}, "only computes stand features"),
        ("applyregression", {"INPUT": stands, "MODEL": of_pixels}, "a model of pixels"),
        ("applyregression", {"INPUT": stands, "MODEL": of_table}, "no field 'a'"),
        ("applyregression", {"INPUT": grid_stands(1, 1, 8), "MODEL": mixed}, "Give the Image"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            run(tool, **parameters)


def test_the_stand_volume_studys_features_and_steps(data):
    image, dem = (data / "aberystwyth_sentinel2" / name for name in ("sentinel2.tif", "dem.tif"))
    grid = Raster(image).grid
    stands = grid_stands(
        10,
        10,
        12,
        range(100),
        grid.cropped(Window(400, 500, 520, 620)).transform,
        f"wkt:{grid.crs}",
    )
    texture = {"TEXTURE_BANDS": "PC1", "WINDOWS": "5"}
    made = measure(
        image,
        stands,
        FEATURES=["bands", "indices", "GLCM"],
        DEM=dem,
        SCALE=0.001,
        COMPONENT_BANDS="1-3, 7",
        **texture,
    )
    found, alone = (
        columns_of(made),
        measure(image, stands, FEATURES=["GLCM"], BANDS="1-3, 7", **texture),
    )
    np.testing.assert_allclose(
        found["PC1_contrast_5x5_mean"], columns_of(alone)["PC1_contrast_5x5_mean"]
    )
    assert len([name for name in found if name.endswith("_mean")]) == 10 + 19 + 8 + 5
    model = train(
        made["OUTPUT"],
        PREDICTORS=None,
        RECIPE=made["MODEL"],
        SELECTION="Lasso",
        MODEL=temporary("r.canopymodel"),
    )["MODEL"]
    from_table = run("applyregression", INPUT=made["OUTPUT"], MODEL=model)
    from_image = run("applyregression", INPUT=stands, MODEL=model, IMAGE=image, DEM=dem)
    np.testing.assert_allclose(
        columns_of(from_image)["predicted"], columns_of(from_table)["predicted"]
    )


def test_kootenays_canopy_height_from_its_orthophoto(data):
    ortho, heights = (str(data / "kootenay_uav" / name) for name in ("ortho.tif", "chm.tif"))
    grid = Raster(ortho).grid
    cells = grid_stands(
        grid.height // 10, grid.width // 10, 10, None, grid.transform, f"wkt:{grid.crs}"
    )
    cells = measure(heights, cells, LEAST_COVER=90)["OUTPUT"]
    cells = measure(ortho, cells, FEATURES=["bands", "GLCM"], STATISTICS=ALL[:2])
    trained = run(
        "regression",
        INPUT=cells["OUTPUT"],
        TARGET="canopy_height_mean",
        RECIPE=cells["MODEL"],
        FOLDS=5,
        MODEL=temporary("r.canopymodel"),
    )
    assert trained["R2"] > 0.7
    mapped = read(run("applymodel", INPUT=ortho, MODEL=trained["MODEL"])["OUTPUT"])
    truth = columns_of(cells)["canopy_height_mean"].reshape(grid.height // 10, -1)
    assert np.nanmean(np.abs(mapped[: len(truth), : truth.shape[1]] - truth)) < trained["RMSE"]
