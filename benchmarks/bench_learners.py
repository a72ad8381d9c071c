"""Each learner beside its nearest equal, and the default `classify` beside OTB."""

from harness import DATA, cut, heading, ours, row, scratch, seconds, times_faster, tool
from rivals import band_samples, map_with_scikit_learn, otb_classify, otb_map, otb_train
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

IMAGE, SITES = "aberystwyth_sentinel2/sentinel2.tif", DATA / "aberystwyth_sentinel2/training.gpkg"
TRAINING = {"TRAINING": SITES, "FIELD": "class"}
# By tool: its settings, its nearest equal in scikit-learn, and OTB's name for it.
RIVALS = {
    "svm": (
        {"COST": 10, "GAMMA": 0.1},
        make_pipeline(StandardScaler(), SVC(C=10, gamma=0.1)),
        None,
    ),
    "minimumdistance": ({}, NearestCentroid(), None),
    "parallelepiped": ({}, NearestCentroid(), None),
    "spectralangle": ({}, make_pipeline(Normalizer(), NearestCentroid()), None),
    "maximumlikelihood": ({}, QuadraticDiscriminantAnalysis(), "bayes"),
    "knn": ({}, KNeighborsClassifier(n_jobs=-1), None),
    "c50": ({}, DecisionTreeClassifier(criterion="entropy"), "dt"),
    "kmeans": ({}, KMeans(8, n_init=3), None),
}


def main():
    heading(
        "Mapping 4 Mpx × 10 bands with a trained model",
        "Learner",
        "CanopyMap",
        "Rival",
        "Its time",
        "Faster by",
    )
    small, large = (
        cut(IMAGE, "small.tif"),
        cut(IMAGE, "large.tif", "-outsize 2000 2000 -r bilinear"),
    )
    samples = band_samples(small, SITES)[1].samples
    for name, (settings, estimator, in_otb) in RIVALS.items():
        model = tool(
            name, INPUT=small, **TRAINING, **settings, MODEL=scratch("learner.canopymodel")
        )["MODEL"]
        own, rows = (
            ours("applymodel", INPUT=large, MODEL=model, ALLOW_UNLIKE=True),
            samples.thinned(1500 if name == "svm" else 5000),
        )
        estimator.fit(rows.features.T, rows.target)
        rivals = {"scikit-learn": seconds(lambda: map_with_scikit_learn(estimator, large), 2)}  # noqa: B023
        if in_otb:
            otb_train(small, SITES, in_otb)
            rivals["OTB"] = seconds(lambda: otb_map(large), 1)
        rival = min(rivals, key=rivals.get)
        row(name, own, rival, rivals[rival], times_faster(rivals[rival], own))

    heading(
        "Training and mapping Aberystwyth",
        "`classify`, with validation and report",
        "OTB, bands, 200 trees",
        "Ratio",
    )
    own = ours(
        "classify",
        INPUT=small,
        **TRAINING,
        REPORT=scratch("report.html"),
        MODEL=scratch("m.canopymodel"),
    )
    theirs = seconds(lambda: otb_classify(small, SITES))
    row(own, theirs, f"{own / theirs:.2f}")
