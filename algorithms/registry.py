"""Every method, declared once. Nothing here imports numpy, so QGIS can read it at start.

The methods' tools, the choices of other tools and of the panel, the tests of every tool and the
tool reference all come from these tables. Their order is the order of the choices.
"""

from __future__ import annotations

from .declarations import Method, Setting, by_label
from .options import DIRECTIONS, MEASURES, PRIORS, QUANTISERS, SCALINGS

# fmt: off
STANDARDISE = Setting(
    "STANDARDISE", "standardise", "choice", "Standardise the features",
    "Gives every feature the same standard deviation, so that none outweighs the rest. Automatic "
    "does so unless the features are only the image's own bands.", options=SCALINGS, advanced=True,
)
QUANTISER = Setting(
    "QUANTISER", "quantiser", "choice", "Quantiser",
    "How values become the GLCM's grey levels: evenly between the 2nd and 98th percentiles, evenly "
    "between the extremes, in equally common levels, or by k-means clustering.",
    options=QUANTISERS, advanced=True,
)
_WINDOWS = ("WINDOWS", "windows", "integers", "Window sizes",
            "One or more sizes in pixels, from 2 to 255, such as 5, 10, 15.")

CLASSIFIERS = by_label(
    Method(
        "random forest", "estimators.forest:RandomForest", "randomforest", "Random forest",
        """Classifies an image by the vote of many decision trees.

        It needs no tuning and accepts any mix of features. The report adds the feature importance
        and the out-of-bag error.""",
        "rf, trees, machine learning, land cover",
        [
            Setting("TREES", "trees", "integer", "Number of trees",
                    "From 1 to 5,000. More than 200 trees seldom help.", 200),
            Setting("MAX_DEPTH", "max_depth", "integer", "Maximum tree depth",
                    "Shallow trees give a simpler model. Use 0 for no limit.", 0, optional=True),
            Setting("MIN_LEAF", "min_samples_leaf", "integer", "Minimum samples per leaf",
                    "Larger leaves resist wrong labels in the training sites.", 1, optional=True),
            Setting("BALANCED", "balanced", "flag", "Balance the classes",
                    "Gives every class the same weight, however many pixels were drawn for it.",
                    False, advanced=True),
        ],
    ),
    Method(
        "SVM", "estimators.svm:Svm", "svm", "Support vector machine",
        """Classifies an image with a support vector machine that has a Gaussian (RBF) kernel.

        It does well with few samples and many bands. The features are standardised. The cost and
        gamma are found by a grid search on held-out sites, unless you set them.""",
        "svm, rbf, kernel, grid search",
        [
            Setting("COST", "cost", "number", "Cost (C)", "A higher cost fits the training pixels "
                    "more closely. Leave it empty for a grid search.", advanced=True),
            Setting("GAMMA", "gamma", "number", "Gamma", "A higher gamma allows more complex class "
                    "boundaries. Leave it empty for a grid search.", advanced=True),
        ],
        ["scikit-learn"],
    ),
    Method(
        "C5.0", "estimators.c50:C50", "c50", "C5.0 decision tree",
        """Classifies an image with a C5.0 decision tree, whose rules you can read.

        The report draws the tree, and lists its rules and the use of each feature. With more trials,
        boosting adds trees that correct the errors of the earlier ones. That is more accurate, but
        it is no longer a single tree.""",
        "c5.0, c4.5, see5, decision tree, rules, boosting",
        [
            Setting("TRIALS", "trials", "integer", "Boosting trials",
                    "Use 1 for a single tree. For boosting, 10 is usual.", 1),
            Setting("PRUNING", "confidence", "number", "Confidence factor",
                    "At most 0.5. A lower factor prunes the tree more.", 0.25, advanced=True),
            Setting("MIN_CASES", "min_samples_leaf", "integer", "Minimum samples per leaf",
                    "A split needs this many pixels on each side.", 2, advanced=True),
        ],
    ),
    Method(
        "maximum likelihood", "estimators.gaussian:MaximumLikelihood", "maximumlikelihood",
        "Maximum likelihood",
        """Fits a Gaussian distribution to each class, and gives each pixel the most probable class.

        It suits classes that have one typical spectrum and at least ten pixels for each feature. A
        class with far fewer pixels uses the pooled covariance of all classes.""",
        "mlc, gaussian, bayes, priors, qda",
        [
            Setting("PRIORS", "priors", "choice", "Prior probabilities",
                    "Proportional priors follow each class's number of training pixels.",
                    options=PRIORS),
            Setting("TYPED_PRIORS", "typed", "named numbers", "Typed priors",
                    "One for each class name or value, such as: forest = 0.6; water = 0.1. They "
                    "override the choice above."),
            Setting("REJECTION", "rejection", "number", "Rejection probability", "A pixel whose χ² "
                    "probability in its class is lower than this, such as 0.01, is Unclassified."),
        ],
        ["SciPy"],
    ),
    Method(
        "k nearest neighbours", "estimators.neighbours:Neighbours", "knn", "k nearest neighbours",
        """Gives each pixel the most common class among the training pixels that are most like it.

        A tie goes to the class whose neighbours are nearer. It is slow with many features.""",
        "knn, k-nn, nearest neighbor",
        [
            Setting("NEIGHBOURS", "neighbours", "integer", "Number of neighbours",
                    "How many training pixels vote, from 1 to 100.", 5),
            Setting("MAX_DISTANCE", "limit", "number", "Maximum distance",
                    "Neighbours beyond this distance, in the features' units, have no vote. Leave "
                    "it empty for no limit.", advanced=True),
            STANDARDISE,
        ],
        ["SciPy"],
    ),
    Method(
        "minimum distance", "estimators.centres:MinimumDistance", "minimumdistance",
        "Minimum distance",
        """Gives each pixel the class whose mean is nearest.

        It is the simplest classifier and a fair baseline, but it ignores how much each class varies.""",
        "nearest centroid, mean, euclidean",
        [
            Setting("MAX_DISTANCE", "limit", "number", "Maximum distance",
                    "A pixel that is further than this from every mean, in the features' units, is "
                    "Unclassified. Leave it empty for no limit."),
            STANDARDISE,
        ],
    ),
    Method(
        "parallelepiped", "estimators.centres:Parallelepiped", "parallelepiped", "Parallelepiped",
        """Gives each pixel the class whose box it falls in: the mean ± some standard deviations.

        Where boxes overlap, the nearest mean wins. A pixel outside every box is Unclassified, which
        is not nodata, and counts as an error.""",
        "box, level slice, threshold",
        [
            Setting("DEVIATIONS", "deviations", "number", "Standard deviations",
                    "This is half the width of each box.", 2),
            STANDARDISE,
        ],
    ),
    Method(
        "spectral angle", "estimators.centres:SpectralAngle", "spectralangle", "Spectral angle",
        """Gives each pixel the class whose mean spectrum makes the smallest angle with its own.

        Brightness does not count, so sunlit and shaded slopes of one cover get the same class.""",
        "sam, spectral angle mapper, hyperspectral",
        [
            Setting("MAX_ANGLE", "limit", "number", "Maximum angle", "A pixel that is further than "
                    "this from every class, in degrees, is Unclassified. Leave it empty for no limit."),
        ],
    ),
    Method(
        "gradient boosting", "estimators.boosted_classifier:BoostedClassifier", "gradientboosting",
        "Gradient boosting",
        """Classifies an image with small decision trees, each of which corrects the ones before it.

        It accepts any mix of features, and is often a little more accurate than a random forest
        when there are many training sites. Its confidence is a probability.""",
        "gbm, gbdt, boosted trees, machine learning",
        [
            Setting("ROUNDS", "rounds", "integer", "Boosting rounds",
                    "From 1 to 5,000. Each round adds one tree for each class.", 100),
            Setting("LEARNING_RATE", "learning_rate", "number", "Learning rate",
                    "From 0.001 to 1. A lower rate needs more rounds.", 0.1, advanced=True),
            Setting("MAX_DEPTH", "max_depth", "integer", "Maximum tree depth",
                    "From 1 to 12. Deeper trees can combine more features.", 4, advanced=True),
        ],
    ),
)

# Each regressor's own hyperparameters are set through the parameter GRID of 'Train regression'.
REGRESSORS = by_label(
    Method("automatic", "estimators.stacking:AutomaticBlend", packages=["scikit-learn"]),
    Method("k-NN", "estimators.neighbours:Neighbours", defaults={"neighbours": 10}),
    Method("gradient boosting", "estimators.boosting:GradientBoosting"),
    Method("random forest", "estimators.forest:RegressionForest"),
    Method("XGBoost", "estimators.xg_boost:XgBoost", packages=["XGBoost"]),
    Method("CatBoost", "estimators.cat_boost:CatBoost", packages=["CatBoost"]),
    Method("stack", "estimators.stacking:Stack", packages=["XGBoost", "CatBoost"]),
    Method("ridge", "estimators.ridge:Ridge"),
    Method("extra trees", "estimators.forest:ExtraRegressionTrees"),
    Method("SVR", "estimators.support_vector_regression:SupportVectorRegression",
           packages=["scikit-learn"]),
)

DETECTORS = by_label(
    Method("against background", "estimators.one_class:AgainstBackground"),
    Method("one-class SVM", "estimators.one_class:OneClassSvm", packages=["scikit-learn"]),
    Method("isolation forest", "estimators.one_class:IsolationForest", packages=["scikit-learn"]),
    Method("local outlier factor", "estimators.one_class:LocalOutlierFactor", packages=["SciPy"]),
)

CLUSTERERS = by_label(
    Method(
        "k-means", "estimators.clusters:KMeans", "kmeans", "k-means clusters",
        """Groups the pixels into a set number of clusters, each around its mean. It needs no sites.

        Ask for two or three times as many clusters as you want classes. Then name and merge them with
        'Label clusters' or 'Recode classes'. Clusters are numbered from the darkest.""",
        "kmeans, isodata, classification",
        [Setting("CLUSTERS", "clusters", "integer", "Number of clusters", "From 2 to 250.", 8)],
        ["scikit-learn"],
    ),
    Method(
        "histogram peaks", "estimators.clusters:HistogramPeaks", "histogrampeaks",
        "Histogram peak clusters",
        """Finds clusters as the peaks of the image's multi-band histogram, however many there are.

        More bins give more clusters. With more than four features, the histogram is of their first
        three principal components.""",
        "histogram, peaks, modes",
        [
            Setting("BINS", "bins", "integer", "Number of bins",
                    "The histogram has this many bins along each feature.", 32),
            Setting("CLUSTERS", "most", "integer", "Maximum number of clusters",
                    "Smaller peaks are merged with the nearest larger one.", 20),
        ],
        ["SciPy"],
    ),
)

# A texture's code takes a recipe builder, one band and its settings, and returns the new bands' names.
TEXTURES = by_label(
    Method(
        "window statistics", "features.window_statistics:add_window_statistics", "windowstatistics",
        "Window statistics",
        """Gives the mean and the standard deviation around each pixel, at several window sizes.

        It is the fastest texture, and often the most useful. Nodata is left out of every window.""",
        "focal, moving window, neighbourhood, mean, standard deviation",
        [Setting(*_WINDOWS, "3, 7")],
    ),
    Method(
        "GLCM", "features.glcm:add_glcm", "glcm", "GLCM texture",
        """Measures texture from the grey-level co-occurrence matrix (GLCM) around each pixel.

        Texture separates covers of the same colour, such as an orchard and a wood. Choose a window
        that spans a few crowns. The result has one band for each band, window and measure.

        Edges and pixels beside nodata get values too, from the valid pairs in their window.""",
        "haralick, co-occurrence, contrast, entropy, homogeneity, grey level, gray",
        [
            Setting(*_WINDOWS, "7"),
            Setting("LEVELS", "levels", "integer", "Grey levels",
                    "From 2 to 256. Small windows work best with few levels.", 32),
            Setting("MEASURES", "measures", "choices", "Measures", "The measures to write.",
                    MEASURES, MEASURES),
            QUANTISER,
            Setting("DISTANCE", "distance", "integer", "Distance",
                    "The distance in pixels between the two pixels of a pair.", 1, advanced=True),
            Setting("DIRECTIONS", "directions", "choices", "Directions",
                    "Each measure is computed in each direction, and then averaged.",
                    [*DIRECTIONS], DIRECTIONS, advanced=True),
        ],
        # Energy is only the square root of ASM, so it adds nothing for a classifier.
        defaults={"measures": [name for name in MEASURES if name != "energy"]},
    ),
    Method(
        "morphological profile", "features.morphology:add_profile", "morphologicalprofile",
        "Morphological profile",
        """Measures the size of bright and dark objects, by openings and closings by reconstruction.

        An opening removes bright objects, such as crowns, that a disk of the radius does not fit in,
        and keeps the outlines of all others. A closing does the same for dark objects. Choose radii
        from the size of a small crown to that of a stand. The result is exact at any image size.""",
        "morphology, opening, closing, reconstruction, granulometry, emp, dmp",
        [
            Setting("RADII", "radii", "integers", "Radii",
                    "The radii of the disks in pixels, from 1 to 255.", "2, 4, 8"),
            Setting("DIFFERENCES", "differences", "flag", "Differences between radii",
                    "Writes what each radius removes beyond the radius before it.", False),
        ],
        writer="jobs.features:write_profile",
    ),
    Method(
        "fractal", "features.fractal:add_fractal", "fractal", "Fractal dimension",
        """Measures roughness as a fractal dimension, by the double blanket method.

        A flat surface gives 2, and a rough canopy gives a value nearer 3. It is a relative measure,
        and can fall under 2. It needs no choice of direction or grey levels.""",
        "blanket, roughness, orchard, canopy",
        [
            Setting(*_WINDOWS, "7"),
            Setting("SCALES", "scales", "integer", "Scales", "The largest thickness of the blanket, "
                    "from 2 to 32. Small values separate stands best.", 3, advanced=True),
            Setting("STRETCH", "stretch", "flag", "Stretch to 0-255", "Rescales the result between "
                    "its 2nd and 98th percentiles.", False, advanced=True),
        ],
    ),
    Method(
        "multi-scale texture", "features.multiscale:add_multiscale", "multiscale",
        "Multi-scale texture",
        """Measures texture over 2, 4, 8, 16 and 32 pixels at once, from an image pyramid.

        It suits drone and aerial images, in which one crown covers many pixels. For each scale, it
        writes the mean, the variance, and the energy of the detail at every finer scale. The band is
        standardised first, and the variances and energies are logarithms.""",
        "pyramid, laplacian, gaussian, energy, drone, uav, orthophoto, context",
        [Setting("SCALES", "scales", "integer", "Number of scales", "From 1 to 7. Each scale is twice "
                 "as wide as the one before, so 5 reaches 32 pixels and 7 reaches 128.", 5)],
    ),
)
# fmt: on

FEATURES = by_label(
    Method("bands", "features.choice:band_features"),
    Method("indices", "features.choice:index_features"),
    Method("principal components", "features.choice:component_features"),
    *TEXTURES.values(),
    Method("pretrained network", "features.network:network_features", packages=["ResNet-18"]),
)
NETWORKS = by_label(Method("ResNet-18", "features.resnet:resnet_18", packages=["ResNet-18"]))
SELECTORS = by_label(Method("Lasso", "regression.selection:Lasso", packages=["scikit-learn"]))

# The kinds in a model file that need a package to be applied. All others need only numba.
MODEL_PARTS = {"point index": "SciPy", "catboost": "CatBoost", "network features": "ResNet-18"}
