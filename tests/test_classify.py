import re
from pathlib import Path

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFillSymbol,
    QgsProject,
    QgsRendererCategory,
    QgsVectorLayer,
)
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support
from support import (
    IMAGE,
    POINTS,
    POLYGONS,
    STRIPES_TRUTH,
    Log,
    band_names,
    box,
    classes_of,
    read,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    use_small_tiles,
    write_raster,
)

from canopymap.algorithms.raster.source import Raster

NC = {"INPUT": IMAGE, "TRAINING": POLYGONS, "FIELD": "class"}


@pytest.fixture(scope="module")
def main_run():
    outputs = dict.fromkeys(["MODEL", "REPORT", "CONFIDENCE", "PROBABILITIES"], "TEMPORARY_OUTPUT")
    return run("classify", **NC, VALIDATION=POINTS, **outputs)


def test_validation_scores_the_map_that_the_user_gets(main_run):
    mapped, names = read(main_run["OUTPUT"]), classes_of(main_run["OUTPUT"])
    inverse = gdal.InvGeoTransform(gdal.Open(IMAGE).GetGeoTransform())
    pairs, points = [], QgsVectorLayer(POINTS)
    # The few points on pixels of the training polygons do not count.
    trained = gdal.GetDriverByName("MEM").CreateCopy("", gdal.Open(main_run["OUTPUT"]))
    gdal.Rasterize(trained, POLYGONS, bands=[1], burnValues=[0])
    mapped = np.where(trained.ReadAsArray() == 0, 0, mapped)
    for point in points.getFeatures():
        column, row = np.floor(gdal.ApplyGeoTransform(inverse, *point.geometry().asPoint())).astype(
            int
        )
        if 0 <= row < 443 and 0 <= column < 489 and mapped[row, column]:
            pairs.append((point["class"], names[mapped[row, column]]))
    truth, found = np.array(pairs).T
    assert main_run["OVERALL_ACCURACY"] == pytest.approx(np.mean(truth == found))
    assert main_run["KAPPA"] == pytest.approx(cohen_kappa_score(truth, found))
    assert main_run["OVERALL_ACCURACY"] > 0.5
    users, producers, *_ = precision_recall_fscore_support(truth, found, labels=["forest"])
    assert f"forest {100 * users[0]:.1f} % {100 * producers[0]:.1f} %" in report_text(
        main_run["REPORT"]
    )


def test_report_has_areas_and_says_what_was_left_out(main_run):
    text, forest = report_text(main_run["REPORT"]), (read(main_run["OUTPUT"]) == 3).sum()
    assert f"forest 3 {forest:,} {forest * 28.5**2 / 1e4:,.1f}" in text
    for part in (
        "off the image: id 27 (water)",
        "class 'agriculture' lie together in one place",
        "Feature importance",
        "Out-of-bag",
    ):
        assert part in text
    markup = Path(main_run["REPORT"]).read_text()
    assert "data:image/png" in markup
    assert "http" not in re.sub(r'base64,[^"]*', "", markup)


def test_scores_agree_with_the_map(main_run):
    mapped, scores = read(main_run["OUTPUT"]), read(main_run["PROBABILITIES"])
    valid = read(IMAGE).all(axis=0)
    np.testing.assert_array_equal(mapped > 0, valid)
    np.testing.assert_array_equal(scores[:, valid].argmax(axis=0) + 1, mapped[valid])
    np.testing.assert_allclose(scores[:, valid].sum(axis=0), 1, atol=1e-4)
    np.testing.assert_array_equal(read(main_run["CONFIDENCE"]), scores.max(axis=0))
    assert band_names(main_run["PROBABILITIES"]) == list(classes_of(main_run["OUTPUT"]).values())


def test_applymodel_repeats_the_map_whatever_the_tiling(main_run):
    use_small_tiles()
    again = run("applymodel", INPUT=IMAGE, MODEL=main_run["MODEL"])["OUTPUT"]
    np.testing.assert_array_equal(read(again), read(main_run["OUTPUT"]))
    assert Raster(again).legend == Raster(main_run["OUTPUT"]).legend


def test_extent_and_area_only_crop(main_run):
    transform = gdal.Open(IMAGE).GetGeoTransform()
    area = scratch_layer(
        [(box(*edges, transform), "") for edges in [(90, 50, 150, 99), (200, 120, 260, 300)]],
        crs="EPSG:3358",
    )
    (left, top), (right, bottom) = (
        gdal.ApplyGeoTransform(transform, *at) for at in [(0, 100), (200, 400)]
    )
    extent = f"{left},{right},{bottom},{top} [EPSG:3358]"
    cropped = run("applymodel", INPUT=IMAGE, MODEL=main_run["MODEL"], AREA=area, EXTENT=extent)[
        "OUTPUT"
    ]
    inside = np.zeros((443, 489), bool)
    inside[90:150, 50:99] = inside[200:260, 120:300] = True
    np.testing.assert_array_equal(
        read(cropped), (read(main_run["OUTPUT"]) * inside)[100:260, 50:200]
    )
    assert gdal.Open(cropped).GetGeoTransform()[::3] == tuple(
        gdal.ApplyGeoTransform(transform, 50, 100)
    )


def test_the_seed_alone_decides_the_forest():
    first = run("randomforest", **NC, TREES=20)
    other = run("randomforest", **NC, TREES=20, SEED=1)
    use_small_tiles()
    second = run("randomforest", **NC, TREES=20)
    np.testing.assert_array_equal(read(first["OUTPUT"]), read(second["OUTPUT"]))
    assert first["OVERALL_ACCURACY"] == second["OVERALL_ACCURACY"]
    assert (read(first["OUTPUT"]) != read(other["OUTPUT"])).any()


def test_cross_validation_is_not_fooled_by_neighbours():
    """Each polygon has its own colour and a random class, so nothing can be learned."""
    random = np.random.default_rng(0)
    image = np.kron(random.random((3, 10, 10)), np.ones((6, 6))) + random.normal(
        0, 0.002, (3, 60, 60)
    )
    rows = [
        (box(6 * r, 6 * c, 6 * r + 6, 6 * c + 6), str(random.choice(["a", "b"])))
        for r, c in np.ndindex(10, 10)
    ]
    result = run(
        "randomforest",
        INPUT=write_raster(image),
        TRAINING=scratch_layer(rows),
        FIELD="class",
        TREES=30,
        REPORT="TEMPORARY_OUTPUT",
    )
    assert 0.3 < result["OVERALL_ACCURACY"] < 0.68
    assert "Out-of-bag error 0.0 %" in report_text(result["REPORT"])


def test_a_group_field_holds_sites_out_together():
    random = np.random.default_rng(1)
    image = np.kron(random.random((3, 30, 1)), np.ones((2, 40))) + random.normal(
        0, 0.002, (3, 60, 40)
    )
    # Each stand is a row of the image, with three plots far apart.
    rows = [
        (box(2 * r, c, 2 * r + 2, c + 5), "ab"[r % 2], f"stand {r}")
        for r in range(0, 30, 3)
        for c in (0, 17, 35)
    ]
    sites = scratch_layer(rows, ["class:string", "stand:string"])
    settings = {"INPUT": write_raster(image), "TRAINING": sites, "FIELD": "class", "TREES": 20}
    assert run("randomforest", **settings)["OVERALL_ACCURACY"] > 0.9
    grouped = run("randomforest", **settings, GROUP="stand")["OVERALL_ACCURACY"]
    assert grouped < 0.75
    # The groups that our own sampling tools write count without being asked for.
    grown = scratch_layer(
        [(*row, 10) for row in rows], ["class:string", "group:string", "pixels:integer"]
    )
    assert run("randomforest", **{**settings, "TRAINING": grown})["OVERALL_ACCURACY"] == grouped


def test_texture_tells_apart_what_colour_cannot():
    """Both halves hold the same values: in broad rows on the left, shuffled on the right."""
    rows = np.tile(np.repeat([100, 200], 2)[:, None], (15, 45))
    shuffled = np.random.default_rng(0).permutation(rows.ravel()).reshape(rows.shape)
    pan = write_raster(np.hstack([rows, shuffled]).astype(np.uint8), temporary("pan.tif"))
    sites = scratch_layer(stripe_sites()[:3] + stripe_sites()[6:])
    settings = {
        "INPUT": write_raster(np.ones((2, 60, 90))),
        "TRAINING": sites,
        "FIELD": "class",
        "EXTRA": [pan],
        "TREES": 20,
    }
    assert run("randomforest", **settings)["OVERALL_ACCURACY"] < 0.65
    textured = run(
        "randomforest",
        **settings,
        FEATURES=["bands", "GLCM"],
        TEXTURE_BANDS="3",
        REPORT="TEMPORARY_OUTPUT",
    )
    assert textured["OVERALL_ACCURACY"] > 0.95
    assert "Features Band 1, Band 2, pan contrast 7x7" in report_text(textured["REPORT"])


def test_skipping_the_map_trains_only():
    image, sites = write_raster(stripes()), scratch_layer(stripe_sites())
    result = run(
        "randomforest",
        INPUT=image,
        TRAINING=sites,
        FIELD="class",
        OUTPUT=None,
        MODEL="TEMPORARY_OUTPUT",
    )
    assert not result.get("OUTPUT")
    np.testing.assert_array_equal(
        read(run("applymodel", INPUT=image, MODEL=result["MODEL"])["OUTPUT"]), STRIPES_TRUTH
    )


def test_the_map_joins_the_project_in_the_training_layers_colours(tmp_path):
    sites = scratch_layer(stripe_sites((10, 20, 30)), ["class:integer"])
    styles = [(10, "#112233", "oak"), (20, "#445566", "pine"), (30, "#778899", "ash")]
    categories = [
        QgsRendererCategory(v, QgsFillSymbol.createSimple({"color": c}), n) for v, c, n in styles
    ]
    sites.setRenderer(QgsCategorizedSymbolRenderer("class", categories))
    QgsProject.instance().addMapLayer(sites)
    parameters = {"INPUT": write_raster(stripes()), "TRAINING": sites.id(), "FIELD": "class"}
    parameters.update(OUTPUT=str(tmp_path / "map.tif"), CONFIDENCE=str(tmp_path / "sure.tif"))
    processing.runAndLoadResults("canopymap:classify", parameters, feedback=Log())
    loaded = {
        Path(layer.source()).name: layer for layer in QgsProject.instance().mapLayers().values()
    }
    assert [
        (c.value, c.color.name(), c.label) for c in loaded["map.tif"].renderer().classes()
    ] == styles
    assert loaded["sure.tif"].renderer().type() == "singlebandpseudocolor"
    dataset = gdal.Open(str(tmp_path / "map.tif"))
    dataset.GetMetadata()  # GDAL 3.12 reads the side file only after such a call
    assert dataset.GetRasterBand(1).GetCategoryNames()[20] == "pine"
    assert dataset.GetRasterBand(1).GetDefaultRAT().GetValueAsString(2, 1) == "ash"
    (tmp_path / "map.tif.aux.xml").unlink()
    assert classes_of(tmp_path / "map.tif") == {10: "oak", 20: "pine", 30: "ash"}


def test_validation_pixels_that_were_trained_on_do_not_count():
    """The image is noise, so only the pixels that a model has seen can be right every time."""
    image = write_raster(np.random.default_rng(0).random((3, 60, 90)))
    sites = stripe_sites()
    others = [(box(15, 30 * n + 5, 20, 30 * n + 25), label) for n, label in enumerate("abc")]
    given = {"INPUT": image, "TRAINING": scratch_layer(sites), "NEIGHBOURS": 1}
    apart = run("knn", **given, VALIDATION=scratch_layer(others))["OVERALL_ACCURACY"]
    mixed = run("knn", **given, VALIDATION=scratch_layer(sites + others))
    assert mixed["OVERALL_ACCURACY"] == apart < 0.5
    assert "540 pixels that were also trained on" in mixed["log"]
    same = run("knn", **given, VALIDATION=scratch_layer(sites))
    assert same["OVERALL_ACCURACY"] == run("knn", **given)["OVERALL_ACCURACY"] < 0.5


def test_the_default_beats_a_plain_forest_on_a_real_scene():
    given = {"INPUT": IMAGE, "TRAINING": POLYGONS, "FIELD": "class", "VALIDATION": POINTS}
    default, forest = (
        run(tool, **given)["OVERALL_ACCURACY"] for tool in ("classify", "randomforest")
    )
    assert default > forest + 0.03


def test_the_default_keeps_small_objects_on_a_satellite_image():
    image, objects = stripes(), [np.s_[y : y + 2, 24:26] for y in range(4, 56, 8)]
    for rows, columns in objects:
        image[:, rows, columns] = image[:, rows, 70:72]
    found = run("classify", INPUT=write_raster(image), TRAINING=scratch_layer(stripe_sites()))
    mapped = read(found["OUTPUT"])
    assert [mapped[own].tolist() for own in objects] == [[[3, 3], [3, 3]]] * len(objects)
