"""The learners, rules, detection and clustering, through their tools."""

import numpy as np
import pytest
from qgis.core import QgsProcessingException
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM
from support import (
    IMAGE,
    POLYGONS,
    STRIPES_TRUTH,
    band_names,
    box,
    classes_of,
    read,
    read_valid,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    use_small_tiles,
    write_raster,
)

from canopymap.algorithms.estimators import one_class
from canopymap.algorithms.registry import DETECTORS

NC = {"INPUT": IMAGE, "TRAINING": POLYGONS, "FIELD": "class"}
KEEP = {"MODEL": "TEMPORARY_OUTPUT", "REPORT": "TEMPORARY_OUTPUT"}
LEARNER_TOOLS = [
    "svm",
    "minimumdistance",
    "parallelepiped",
    "maximumlikelihood",
    "knn",
    "spectralangle",
    "c50",
]


def on_stripes(tool, **settings):
    given = {"INPUT": write_raster(stripes(), names=["green", "red", "NIR"]), "FIELD": "class"}
    return run(tool, **{**given, "TRAINING": scratch_layer(stripe_sites()), **KEEP, **settings})


def assert_repeats(result, image=IMAGE):
    use_small_tiles()
    again = run("applymodel", INPUT=image, MODEL=result["MODEL"])["OUTPUT"]
    np.testing.assert_array_equal(read(again), read(result["OUTPUT"]))
    assert classes_of(again) == classes_of(result["OUTPUT"])


@pytest.mark.parametrize("tool", LEARNER_TOOLS)
def test_each_learner_maps_and_survives_a_reload(tool):
    np.testing.assert_array_equal(read(on_stripes(tool)["OUTPUT"]), STRIPES_TRUTH)
    result = run(tool, **NC, **KEEP, TRIALS=3, FEATURES=["bands", "indices"])
    assert result["OVERALL_ACCURACY"] > 0.35
    assert_repeats(result)


def test_unclassified_is_not_nodata_and_counts_as_an_error():
    image = stripes()
    image[:, 0, 0], image[:, 0, 1] = 0, 60000
    result = on_stripes("parallelepiped", INPUT=write_raster(image, nodata=0), DEVIATIONS=1.5)
    found = read_valid(result["OUTPUT"])[0]
    assert np.isnan(found[0, 0])
    assert classes_of(result["OUTPUT"])[found[0, 1]] == "Unclassified"
    assert result["OVERALL_ACCURACY"] == pytest.approx(0.866**3, abs=0.08)
    assert "Unclassified" in report_text(result["REPORT"])


def test_typed_priors():
    forest = [
        (
            read(
                run(
                    "maximumlikelihood",
                    **NC,
                    TYPED_PRIORS=f"Forest = {p}; 1=1; 2=1; 4=1; 5=1; 6:1; water=0,5",
                )["OUTPUT"]
            )
            == 3
        ).sum()
        for p in (1, 50)
    ]
    assert forest[1] > 1.2 * forest[0]
    for typed, message in (
        ("a = 1; b = 2", "No prior is typed for c"),
        ("oak = 1", "no class 'oak'"),
        ("0.2, 0.8", "cannot read"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            on_stripes("maximumlikelihood", TYPED_PRIORS=typed)


def test_the_c50_report_lists_rules_and_usage():
    image = np.tile(np.repeat([10, 20, 40], 30), (2, 60, 1)).astype(np.uint8)
    image[1] = 5
    text = report_text(on_stripes("c50", INPUT=write_raster(image))["REPORT"])
    for part in (
        "Band 1 ≤ 15 a 180 100 %",
        "15 < Band 1 ≤ 30 b 180",
        "Attribute usage Band 1 100.0 %",
    ):
        assert part in text


def test_rules_then_a_learner():
    rules = 'NDVI < -0.1 -> Water\n\nnir < 85 and "B5 SWIR1" < 100 -> forest; shrubland\n'
    rules += "band1 > 200 -> glare\n-> developed; herbaceous"
    result = run("hierarchical", **NC, **KEEP, RULES=rules, LEARNER="minimum distance")
    blue, _, red, nir, swir = read_valid(IMAGE)
    names = np.array([classes_of(result["OUTPUT"]).get(value, "") for value in range(9)])[
        read(result["OUTPUT"])
    ]
    row = np.select(
        [(nir - red) / (nir + red) < -0.1, (nir < 85) & (swir < 100), blue > 200, blue > 0],
        [1, 2, 3, 4],
    )
    expected = [{""}, {"water"}, {"forest", "shrubland"}, {"glare"}, {"developed", "herbaceous"}]
    assert [set(names[row == number]) for number in range(5)] == expected
    # Inside a group, the same map as from a learner that knows only its classes.
    alone = run(
        "minimumdistance",
        **{**NC, "TRAINING": f"{POLYGONS}|subset=class in ('forest', 'shrubland')"},
    )
    np.testing.assert_array_equal(
        (names == "forest")[row == 2], (read(alone["OUTPUT"]) == 1)[row == 2]
    )
    assert "No rule leads to agriculture, sediment" in result["log"]
    assert_repeats(result)


def test_pixels_that_no_rule_takes_are_unclassified():
    result = on_stripes(
        "hierarchical", RULES="green < 1200 -> a; b", VALIDATION=scratch_layer(stripe_sites())
    )
    assert classes_of(result["OUTPUT"])[read(result["OUTPUT"])[0, 80]] == "Unclassified"
    assert result["OVERALL_ACCURACY"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("red > 1", "no arrow"),
        ("-> a\nred > 1 -> b", "only the last"),
        ("-> a; oak", "no class 'oak'"),
        ("-> a, b", "semicolons"),
        ("slope > 5 -> a", "'slope' is not a band"),
    ],
)
def test_bad_rules(rules, message):
    with pytest.raises(QgsProcessingException, match=message):
        on_stripes("hierarchical", RULES=rules)


@pytest.mark.parametrize("method", DETECTORS)
def test_each_method_finds_its_stripe(method):
    image = write_raster(stripes())
    validation = scratch_layer([(box(12, 30 * s + 5, 22, 30 * s + 25), "abc"[s]) for s in range(3)])
    result = on_stripes(
        "detectspecies",
        INPUT=image,
        TARGET="B",
        METHOD=method,
        VALIDATION=validation,
        SCORE="TEMPORARY_OUTPUT",
    )
    found = read(result["OUTPUT"])
    assert classes_of(result["OUTPUT"]) == {0: "Not found", 1: "b"}
    assert result["RECALL"] == pytest.approx(found[12:22, 35:55].mean())
    assert result["RECALL"] > 0.6
    assert result["PRECISION"] == 1
    np.testing.assert_array_equal(read(result["SCORE"]) > 0.5, found == 1)
    assert_repeats(result, image)


def test_no_precision_without_other_classes():
    own = scratch_layer(stripe_sites("a"))
    for more in ({}, {"VALIDATION": scratch_layer([(box(12, 5, 22, 25), "a")])}):
        result = on_stripes("detectspecies", TRAINING=own, FIELD=None, **more)
        assert result["RECALL"] > 0.9
        assert (result["PRECISION"], result["F1"]) == (None, None)
        assert (
            "precision"
            not in report_text(result["REPORT"]).lower() + result["log"].split("Results")[0]
        )
    with pytest.raises(
        QgsProcessingException, match=r"Type the target class\. The classes are: a, b, c"
    ):
        on_stripes("detectspecies")


def test_one_class_scores_equal_scikit_learn():
    rows, new = np.split(
        np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32) ** 3, [400]
    )
    ones = np.ones(4)

    def likeness(learner):
        return learner.likeness(rows.T, ones, 0)[0].decision_function(np.ascontiguousarray(new.T))[
            0
        ]

    expected = OneClassSVM(nu=0.05, gamma=0.05).fit(rows).decision_function(new)
    np.testing.assert_allclose(likeness(one_class.OneClassSvm()), expected, atol=5e-3)
    expected = LocalOutlierFactor(novelty=True).fit(rows).score_samples(new)
    np.testing.assert_allclose(likeness(one_class.LocalOutlierFactor()), expected, rtol=1e-4)
    usual_depth = 2 * (np.log(255) + np.euler_gamma) - 2 * 255 / 256
    expected = IsolationForest(random_state=0).fit(rows).score_samples(new)
    np.testing.assert_allclose(
        -(2 ** (-likeness(one_class.IsolationForest()) / usual_depth)), expected, rtol=1e-4
    )


def test_kmeans_finds_the_clusters_below_a_uniform_area():
    values = np.tile(stripes(), (1, 4, 3))
    values[:, :60] = 2000
    clusters = read(run("kmeans", INPUT=write_raster(values), CLUSTERS=4, FILL="none")["OUTPUT"])
    assert {clusters[0, 0], *clusters[100, :90:30]} == {1, 2, 3, 4}


def test_kmeans_is_as_tight_as_scikit_learns():
    result = run("kmeans", INPUT=IMAGE, CLUSTERS=5, **KEEP)
    clusters = read(result["OUTPUT"])
    pixels, clusters = read(IMAGE)[:, clusters > 0].T.astype(float), clusters[clusters > 0]
    means = np.array([pixels[clusters == number].mean(axis=0) for number in range(1, 6)])
    assert ((pixels - means[clusters - 1]) ** 2).sum() < 1.02 * KMeans(
        5, n_init=2, random_state=0
    ).fit(pixels).inertia_
    assert (np.diff(means.sum(axis=1)) > 0).all()
    assert f"Cluster 2 2 {(clusters == 2).sum():,}" in report_text(result["REPORT"])
    assert_repeats(result)


@pytest.mark.parametrize("bands", [3, 6])
def test_histogram_peaks_are_the_stripes_and_take_their_labels(bands):
    image = write_raster(np.concatenate([stripes(), stripes(1)])[:bands])
    result = run("histogrampeaks", INPUT=image, **KEEP)
    assert len(classes_of(result["OUTPUT"])) == 3
    assert_repeats(result, image)
    labelled = run(
        "labelclusters",
        INPUT=result["OUTPUT"],
        TRAINING=scratch_layer(stripe_sites("ab")),
        FIELD="class",
    )
    np.testing.assert_array_equal(read(labelled["OUTPUT"]), np.array([0, 1, 2, 255])[STRIPES_TRUTH])
    assert classes_of(labelled["OUTPUT"]) == {1: "a", 2: "b", 255: "Unclassified"}


def test_a_classifiers_glcm_is_the_glcm_tools():
    settings = {"WINDOWS": 5, "LEVELS": 8, "MEASURES": ["energy", "mean"], "QUANTISER": "k-means"}
    sites = {"TRAINING": POLYGONS, "FIELD": "class"}
    texture = run("glcm", INPUT=IMAGE, BANDS=4, **settings)["OUTPUT"]
    apart = run("minimumdistance", INPUT=texture, **sites, STANDARDISE="always")
    within = run(
        "minimumdistance", INPUT=IMAGE, **sites, FEATURES="GLCM", TEXTURE_BANDS=4, **settings
    )
    np.testing.assert_array_equal(read(within["OUTPUT"]), read(apart["OUTPUT"]))


def test_a_report_names_a_temporary_input_after_its_origin():
    components = run("pca", INPUT=IMAGE)["OUTPUT"]
    texture = run("windowstatistics", INPUT=components)["OUTPUT"]
    found = run("kmeans", INPUT=texture, REPORT="TEMPORARY_OUTPUT")
    assert "Clusters of landsat7 (Window statistics)" in report_text(found["REPORT"])
    # Bands must not take the image's name, or a model would not fit the same chain on another.
    stacked = run("stack", LAYERS=[components, run("pca", INPUT=IMAGE)["OUTPUT"]])["OUTPUT"]
    assert band_names(stacked)[0] == "OUTPUT: PC1"
