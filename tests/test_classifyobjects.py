"""Objects: which sites label them, what describes them, their accuracy, and their model."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import ogr
from qgis.core import QgsProcessingException, QgsVectorLayer
from skimage.measure import regionprops
from support import (
    STRIPES_TRUTH,
    TRANSFORM,
    box,
    read,
    read_valid,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    write_raster,
)
from tables import column, point
from tool_calls import saved_model
from workflows.small import saved

from canopymap.algorithms import registry
from canopymap.algorithms.context import RunContext
from canopymap.algorithms.features.builder import RecipeBuilder
from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.objects import object_features
from canopymap.algorithms.objects.labelling import link_sites, overlaps
from canopymap.algorithms.objects.object_features import ObjectMethod, measure
from canopymap.algorithms.objects.outlines import outlines
from canopymap.algorithms.raster.grid import Grid
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.labels import read_labels
from canopymap.algorithms.samples.pixels import Exclusions
from canopymap.algorithms.samples.rasterise import rasterise
from canopymap.algorithms.samples.sites import Site, SiteLayer
from canopymap.processing_provider import object_layer, sinks

GRID = Grid(60, 90, TRANSFORM)
CORNERS = [(top, left) for top in range(0, 60, 10) for left in range(0, 90, 10)]
SQUARES = [box(top + 1, left + 1, top + 9, left + 9) for top, left in CORNERS]
BY_STRIPE = ["abc"[left // 30] for _, left in CORNERS]
# Two classes in a chequerboard, of which every third square is labelled.
CHEQUERED = ["ab"[(top + left) // 10 % 2] for top, left in CORNERS]
IS_B = np.kron(np.reshape(CHEQUERED, (6, 9)) == "b", np.ones((10, 10)))
NOISE = np.random.default_rng(0).normal(size=(3, 60, 90))


def wkb(wkt):
    return bytes(ogr.CreateGeometryFromWkt(wkt).ExportToIsoWkb())


def partly_labelled(labels, shapes=SQUARES):
    return scratch_layer((s, None if n % 3 else c) for n, (s, c) in enumerate(zip(shapes, labels)))


def classified(values, objects, **more):
    return run("classifyobjects", INPUT=write_raster(values), OBJECTS=objects, **more)


def linked(objects, sites):
    """For each site, the shapes that it labels."""
    layer = SiteLayer([Site(n, wkb(shape), label) for n, (shape, label) in enumerate(sites)], "")
    context, names = RunContext(), {wkb(s): s for s in (*objects, *(s for s, _ in sites))}
    labels = read_labels(layer, context)
    left_out = Exclusions(layer, labels, context)
    links = link_sites([*map(wkb, objects)], layer, labels, GRID, left_out, context)
    return [
        [names[links.shapes[n]] for n in links.shape[links.site == s]] for s in range(len(sites))
    ]


BOXES = st.tuples(*[st.integers(0, 25)] * 2, *[st.integers(1, 20)] * 2).map(
    lambda b: wkb(box(b[0], b[1], b[0] + b[2], b[1] + b[3]))
)


@given(st.lists(BOXES, min_size=1, max_size=6), st.lists(BOXES, min_size=1, max_size=6))
def test_overlaps_are_those_of_the_geometries(first, second):
    runs = rasterise(second, GRID, RunContext()).runs
    shape, other, shared = overlaps(first, runs, GRID, RunContext())[0]
    found = np.zeros((len(first), len(second)))
    found[shape, other] = shared
    a, b = ([*map(ogr.CreateGeometryFromWkb, each)] for each in (first, second))
    assert found.tolist() == [[x.Intersection(y).GetArea() / 100 for y in b] for x in a]


def test_a_site_labels_the_objects_that_it_means():
    large, within, beside = box(0, 0, 20, 20), box(2, 2, 8, 8), box(0, 20, 20, 30)
    objects = [large, within, large, beside]
    assert linked(objects, [(large, "a")]) == [[large]]
    assert linked(objects, [(point(6, 6), "a"), (point(15, 15), "b")]) == [[within], [large]]
    assert linked(objects, [(box(0, 12, 20, 40), "a")]) == [[beside]]
    assert linked(objects, [(box(5, 22, 7, 24), "a")]) == [[beside]]
    ends = f"{point(15, 5)[6:-1]},{point(15, 28)[6:-1]}"
    assert linked(objects, [(f"LINESTRING({ends})", "a")]) == [[large, beside]]
    assert linked(objects, [(f"MULTIPOINT({ends})", "a")]) == [[large, beside]]
    missed, huge = box(40, 40, 50, 50), box(30, 0, 60, 90)
    sites = [(large, "a"), (missed, "b"), (huge, "b"), (point(25, 50), "b")]
    assert linked(objects, sites) == [[large], [missed], [], []]


def test_a_point_that_misses_its_crown_labels_the_only_one_nearby():
    metres = (500000, 1, 0, 5000000, 0, -1)
    crowns = [wkb(box(10, left, 16, left + 6, metres)) for left in (0, 20, 28, 50, 70)]
    hit, beside, between, far = (point(13, column, metres) for column in (3, 57, 26, 42))
    rows = [(hit, "oak"), (beside, "oak"), (between, "oak"), (far, "oak")]
    # The first crown has its label already, and the ground is meant to be in no crown.
    rows += [(point(17, 3, metres), "oak"), (point(17, 73, metres), "ground")]
    rows += [(f"MULTIPOINT({hit[6:-1]},{far[6:-1]})", "oak")]
    layer = SiteLayer([Site(n, wkb(shape), label) for n, (shape, label) in enumerate(rows)], "")
    context, grid = RunContext(), Grid(60, 90, metres, Scene(write_raster(NOISE)).grid.crs)
    labels = read_labels(layer, context)
    links = link_sites(crowns, layer, labels, grid, Exclusions(layer, labels, context), context, 3)
    labelled = {site: crowns.index(links.shapes[n]) for site, n in zip(links.site, links.shape)}
    assert labelled == {0: 0, 1: 3, 6: 0}
    assert "1 point of multipoints" in context.warnings[0]
    assert "4 features matching no object" in context.warnings[1]


def test_the_tool_finds_the_crown_beside_a_point_in_a_large_layer(monkeypatch):
    monkeypatch.setattr(object_layer, "_SAMPLED_PER_BATCH", 1)
    metres = (500000, 1, 0, 5000000, 0, -1)
    crowns = [(box(top + 3, left + 3, top + 7, left + 7, metres), "") for top, left in CORNERS]
    # Every second point lies 1.5 m to the east of its crown.
    points = [point(y + 5, x + 5 + 3 * (n % 2), metres) for n, (y, x) in enumerate(CORNERS)]
    sites = scratch_layer(zip(points, BY_STRIPE), geometry="Point")
    image = write_raster(stripes(), transform=metres)
    result = run("classifyobjects", INPUT=image, OBJECTS=scratch_layer(crowns), TRAINING=sites)
    assert "27 points of 'sites' lay in no object" in result["log"]
    assert "Training on 54 objects" in result["log"]


def test_the_features_are_those_of_numpy_and_scikit_image(monkeypatch):
    monkeypatch.setattr(object_features, "_OBJECTS", 2)
    rows, columns = np.ogrid[:60, :90]
    labels = 1 * (np.hypot(rows - 20, columns - 20) < 12) + 2 * (abs(rows - columns + 50) < 4)
    labels[50:, :30] = 3
    values = stripes().astype(float)
    builder = RecipeBuilder(Scene(write_raster(values), [write_raster(NOISE[0])]), RunContext())
    model = ObjectMethod().design(builder)[0]
    parts = list(measure(model, builder.reader, outlines(labels, TRANSFORM).polygons, RunContext()))
    found = dict(zip(model.aggregation.names, np.hstack([part.values for part in parts])))
    assert len(parts) == 2
    brightness = np.sqrt(np.mean(values**2, axis=0))
    for n, region in enumerate(regionprops(labels)):
        own, (wide, narrow) = labels == region.label, np.add(region.inertia_tensor_eigvals, 1 / 12)
        wanted = {
            "normalised Band 2 mean": (values[1] / brightness)[own].mean(),
            "spectral brightness sd": brightness[own].std(),
            "image max": NOISE[0][own].max(),
            "logarithm of the area": np.log(100 * region.area),
            "width to length": np.sqrt(narrow / wide),
            "compactness": region.area / (2 * np.pi * (narrow + wide)),
        }
        assert {name: found[name][n] for name in wanted} == pytest.approx(wanted, rel=1e-3)
    assert found["compactness"][0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("cue", ["spectrum under any light", "texture", "height", "shape"])
def test_each_cue_alone_separates_classes(cue):
    values, shapes, more = 100 + NOISE, SQUARES, {}
    if cue == "texture":  # the same values, in fine or in coarse stripes
        values = values + 9 * (np.arange(90) // np.where(IS_B, 1, 4) % 2)
    elif cue == "height":
        more["EXTRA"] = [write_raster(NOISE[0] ** 2 + 5 * IS_B)]
    elif cue == "shape":
        sides = [(3, 12) if label == "a" else (6, 6) for label in CHEQUERED]
        shapes = [
            box(t, min(x, 78), t + h, min(x, 78) + w) for (t, x), (h, w) in zip(CORNERS, sides)
        ]
    else:
        light = np.kron(np.random.default_rng(1).uniform(1, 20, (6, 9)), np.ones((10, 10)))
        values = light * (values + np.multiply.outer([2, 0, -2], IS_B))
    result = classified(values, partly_labelled(CHEQUERED, shapes), **more)
    assert column(result["OUTPUT"], "class") == CHEQUERED
    assert column(result["OUTPUT"], "old_class")[::3] == CHEQUERED[::3]


@pytest.mark.parametrize("learner", registry.CLASSIFIERS)
def test_every_classifier_labels_segments(learner):
    image = write_raster(stripes())
    objects = run("segment", INPUT=image, SIZE=40)["OUTPUT"]
    sites, model = scratch_layer(stripe_sites()), temporary("m.canopymodel")
    given = {"OBJECTS": objects, "TRAINING": sites, "LEARNER": learner, "MODEL": model}
    features = ["bands"] if learner == "parallelepiped" else []
    layer = run("classifyobjects", INPUT=image, FEATURES=features, SHAPE=False, **given)["OUTPUT"]
    truth = [
        (f.geometry().centroid().asPoint().x() - 500000) // 300 + 1 for f in layer.getFeatures()
    ]
    is_right = np.equal(column(layer, "value"), truth)
    unclassified = np.equal(np.array(column(layer, "class"), object), "Unclassified")
    assert np.mean(is_right | unclassified) > 0.97 and is_right.mean() > 0.5
    assert load_model(model).classifier.legend.names == ["a", "b", "c"]


def test_repeated_objects_do_not_leak():
    """The classes are random, so only a leak can predict them."""
    labels = np.random.default_rng(0).choice(["a", "b"], len(SQUARES)).tolist()
    shifted = [box(top + 1, left + 1, top + 9, left + 8) for top, left in CORNERS]
    objects = scratch_layer(zip(SQUARES * 2 + shifted, labels * 3))
    result = classified(100 + NOISE, objects, TRAINING=objects, REPORT=temporary("r.html"))
    assert result["OVERALL_ACCURACY"] < 0.7
    assert "Training on 108 objects" in result["log"]
    assert column(result["OUTPUT"], "class")[:54] == column(result["OUTPUT"], "class")[54:108]
    text = report_text(result["REPORT"])
    assert "Objects tested" in text and "Objects trained on 108" in text and "Pixels" not in text


def test_a_layer_that_is_read_in_batches_gives_the_same_result(monkeypatch, tmp_path):
    objects = saved(partly_labelled(BY_STRIPE), tmp_path / "objects.gpkg")
    whole = classified(stripes(), objects)["OUTPUT"]
    monkeypatch.setattr(object_layer, "_BATCH", 10)
    monkeypatch.setattr(object_layer, "_SAMPLED_PER_BATCH", 1)
    monkeypatch.setattr(sinks, "_CHECKED_KEYS", 20)
    parts = QgsVectorLayer(classified(stripes(), objects, OUTPUT=tmp_path / "a.gpkg")["OUTPUT"])
    for name in ("fid", "class", "confidence"):
        assert column(parts, name) == column(whole, name)
    with pytest.raises(QgsProcessingException, match="has no features"):
        classified(stripes(), scratch_layer([]), TRAINING=objects)


def test_conflicts_and_objects_without_data_are_named():
    rows = [(point(top + 5, left + 5), label) for (top, left), label in zip(CORNERS, BY_STRIPE)]
    sites = scratch_layer([*rows[:27], (point(3, 3), "c"), (point(10, 10), "a")], geometry="Point")
    objects = scratch_layer((shape, "") for shape in [*SQUARES, None, box(0, 200, 5, 205)])
    result = classified(stripes(), objects, TRAINING=sites)
    assert (
        "2 features in an object that has sites of another class too: id 1 (a), id 28"
        in result["log"]
    )
    assert "1 feature matching no object: id 29" in result["log"]
    assert "got no class (rows 55, 56)" in result["log"]
    assert column(result["OUTPUT"], "class") == [*BY_STRIPE, None, None]
    assert column(result["OUTPUT"], "value")[-3:] == [3, None, None]


def test_validation_leaves_out_the_training_objects():
    rows = list(zip(SQUARES, BY_STRIPE))
    # Six of the 36 other objects have a wrong reference, and five are given twice.
    reference = scratch_layer([*rows[:45], *rows[40:45], *((shape, "c") for shape, _ in rows[45:])])
    given = {"TRAINING": scratch_layer(rows[:18]), "VALIDATION": reference}
    result = classified(stripes(), scratch_layer(rows[9:]), **given)
    assert result["OVERALL_ACCURACY"] == pytest.approx(30 / 36)
    assert "18 features in an object that was trained on" in result["log"]
    assert result["log"].count("Left out") == 1
    given["VALIDATION"] = given["TRAINING"]
    assert "cross-validated instead" in classified(stripes(), reference, **given)["log"]


def test_objects_beyond_the_height_model_are_classified_from_the_image():
    height = write_raster((30 * (STRIPES_TRUTH == 1) + NOISE[0])[:40])
    result = classified(stripes(), partly_labelled(BY_STRIPE), EXTRA=[height])
    assert column(result["OUTPUT"], "class") == BY_STRIPE
    assert "18 objects had no value in an extra layer" in result["log"]


def test_the_model_classifies_the_next_image():
    model = temporary("m.canopymodel")
    first = classified(stripes(), scratch_layer(zip(SQUARES, BY_STRIPE)), MODEL=model)["OUTPUT"]
    objects = scratch_layer((shape, "") for shape in SQUARES)
    again = classified(stripes(), objects, SAVED_MODEL=model)["OUTPUT"]
    assert column(again, "confidence") == column(first, "confidence")

    mirrored = stripes(1)[..., ::-1].copy()
    mirrored[:, :10, :10] = [[[1500]], [[1400]], [[1500]]]
    result = classified(mirrored, objects, SAVED_MODEL=model, REPORT=temporary("r.html"))
    assert column(result["OUTPUT"], "class")[1:] == BY_STRIPE[::-1][1:]
    outside = column(result["OUTPUT"], "outside")
    assert outside[0] == 1 and np.mean(outside) < 0.3
    count = column(result["OUTPUT"], "class").count("b")
    assert f"b 2 {count} {0.64 * count:.2f}" in report_text(result["REPORT"])

    asked = dict.fromkeys(("CONFIDENCE", "PROBABILITIES", "APPLICABILITY"), "TEMPORARY_OUTPUT")
    mapped = run("applymodel", INPUT=write_raster(mirrored), MODEL=model, **asked)
    assert np.mean(read(mapped["OUTPUT"])[10:] == STRIPES_TRUTH[10:, ::-1]) > 0.98
    scores = read_valid(mapped["PROBABILITIES"])
    assert np.array_equal(scores.max(axis=0), read_valid(mapped["CONFIDENCE"])[0])
    assert read(mapped["APPLICABILITY"])[5, 5] == 0

    with pytest.raises(QgsProcessingException, match="in other units"):
        classified(stripes() / 1e4, objects, SAVED_MODEL=model)
    with pytest.raises(QgsProcessingException, match="not trained or tested again"):
        classified(stripes(), objects, SAVED_MODEL=model, TRAINING=first)
    with pytest.raises(QgsProcessingException, match="not a model of 'Classify objects'"):
        classified(stripes(), objects, SAVED_MODEL=saved_model("randomforest"))
    with pytest.raises(QgsProcessingException, match="classifies objects"):
        run("applyregression", INPUT=objects, MODEL=model)
    loaded = load_model(model)
    with pytest.raises(ValueError, match="invalid aggregation"):
        replace(loaded, aggregation=replace(loaded.aggregation, with_shape=False))
