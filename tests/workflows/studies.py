"""The steps and settings of each workflow."""

from .chain import Ask, Chain, Made
from .change import changebetweendates
from .trees import orchardcount, treespecies

IMAGE, TRAINING, VALIDATION = Ask("INPUT"), Ask("TRAINING"), Ask("VALIDATION")
FIELD, DEM, TREES = Ask("FIELD"), Ask("DEM"), Ask("TREES", advanced=True)
SITES = {"TRAINING": TRAINING, "FIELD": FIELD}
TESTED = {**SITES, "VALIDATION": VALIDATION}


def _sunlit_vegetation(chain):
    """Adds the two masks of the invasion workflows, and returns the second."""
    sensor = Ask("SENSOR")
    scaling = {name: Ask(name, advanced=True) for name in ("SCALE", "OFFSET")}
    lit = chain.step(
        "shadow",
        "shadowmask",
        "Mask shadows",
        INPUT=IMAGE,
        SENSOR=sensor,
        THRESHOLD=Ask("SHADOW", "Shadow threshold", default=0.95),
        **scaling,
    )
    return chain.step(
        "vegetation",
        "vegetationmask",
        "Keep sunlit vegetation",
        INPUT=IMAGE,
        SENSOR=sensor,
        THRESHOLD=Ask("NDVI", "Vegetation threshold (NDVI)"),
        MASK=lit,
        ALLOW_RGB=True,
        **scaling,
    )


def _masked_textures(chain):
    """Adds the steps that both invasion studies share: the masks, the GLCM and the profiles."""
    mask = _sunlit_vegetation(chain)
    glcm = chain.step(
        "glcm",
        "glcm",
        "GLCM of each band",
        {"MODEL": "Texture model"},
        INPUT=IMAGE,
        MASK=mask,
        WINDOWS=Ask("WINDOWS", "GLCM windows", default="5, 10, 15, 20, 25"),
        LEVELS=16,
        QUANTISER="k-means",
        MEASURES=["contrast", "dissimilarity", "homogeneity", "energy"],
    )
    profiles = chain.step(
        "profiles",
        "morphologicalprofile",
        "Profiles of each band",
        INPUT=IMAGE,
        MASK=mask,
        RADII=Ask("RADII", "Profile radii", default="4, 20, 36, 52, 68"),
    )
    return {"INPUT": IMAGE, "MASK": mask}, glcm, profiles


def invasionlevel():
    chain = Chain(
        "Invasion level",
        "Maps the level of a plant invasion at the image's resolution, from a coarse reference map.",
        "Shadows and bare ground are masked. Three random forests are trained on a sample of the "
        "pixels: one on the bands, one with morphological profiles added, and one with GLCM "
        "textures added. The last makes the map, whose middle levels are then merged.",
        "The defaults are those of a study of Réunion's forests, on four bands of SPOT.",
    )
    scene, glcm, profiles = _masked_textures(chain)
    reference = Ask(
        "REFERENCE",
        "Reference levels",
        "This raster holds invasion levels, such as 1 to 4, on any grid.",
    )
    proportion_help = (
        "This proportion of the image's pixels is sampled. The sample may have up to 1,000,000 "
        "pixels."
    )
    points = chain.step(
        "sample",
        "stratifiedsample",
        "Sample the reference",
        INPUT=reference,
        IMAGE=IMAGE,
        SHARE=Ask(
            "SHARE",
            "Proportion of pixels for training",
            proportion_help,
            default=0.1,
            required=True,
        ),
        ALLOCATION="proportional",
    )
    chain.run_after("shadow", "sample")  # a reference that does not fit is then found at once
    training = {
        **scene,
        "TRAINING": points,
        "FIELD": "class",
        "NAME_FIELD": "name",
        "GROUP": "group",
    }
    training["TREES"] = TREES
    chain.step("bands", "randomforest", "Forest on bands", {"REPORT": "Bands report"}, **training)
    chain.step(
        "profile",
        "randomforest",
        "Forest with profiles",
        {"REPORT": "Profiles report"},
        **training,
        EXTRA=[profiles],
    )
    levels = chain.step(
        "forest",
        "randomforest",
        "Forest with GLCM",
        {"OUTPUT": "Invasion levels", "REPORT": "GLCM report", "MODEL": "Forest model"},
        **training,
        EXTRA=[glcm],
    )
    _merge_levels(chain, levels)
    return chain.finished("INPUT", "REFERENCE")


def _merge_levels(chain, levels):
    chain.step(
        "merge",
        "recode",
        "Merge the middle levels",
        {"OUTPUT": "Merged levels"},
        INPUT=levels,
        TABLE=Ask("MERGE", "Levels to merge", default=["2-3", "medium"]),
    )


def invasiondate():
    chain = Chain(
        "Invasion level on another date",
        "Maps invasion levels on a second image, with the two models that 'Invasion level' saved.",
        "Shadows and bare ground are masked, the textures are measured with the first image's grey "
        "levels, and the forest makes the map. It needs no reference. Both images must be "
        "calibrated in the same way. If you changed the two thresholds for the first image, type "
        "the same values here.",
    )
    scene = {"INPUT": IMAGE, "MASK": _sunlit_vegetation(chain)}
    scene["ALLOW_UNLIKE"] = Ask("ALLOW_UNLIKE", advanced=True)
    saved = "It is the output of this name from 'Invasion level'."
    textures = Ask("TEXTURE_MODEL", "Texture model", saved)
    glcm = chain.step("glcm", "applymodel", "GLCM of each band", **scene, MODEL=textures)
    levels = chain.step(
        "forest",
        "applymodel",
        "Apply the forest",
        {"OUTPUT": "Invasion levels"},
        **scene,
        EXTRA=[glcm],
        MODEL=Ask("FOREST_MODEL", "Forest model", saved),
    )
    _merge_levels(chain, levels)
    return chain.finished("INPUT", "TEXTURE_MODEL", "FOREST_MODEL")


def speciesdetection():
    chain = Chain(
        "Species detection",
        "Maps one species from polygons of that species only. It needs no examples of other classes.",
        "Shadows and bare ground are masked. A one-class classifier is then trained on the bands, "
        "their GLCM textures and their morphological profiles. Run it once for each species.",
        "The defaults are those of a study of Réunion's forests, on four bands of SPOT.",
    )
    scene, glcm, profiles = _masked_textures(chain)
    method_help = (
        "The one-class SVM was the best method in the study. 'Against background' makes fewer "
        "errors."
    )
    chain.step(
        "detect",
        "detectspecies",
        "Detect the species",
        {"OUTPUT": "Species map", "SCORE": "Score", "REPORT": "Report", "MODEL": "Species model"},
        **scene,
        **TESTED,
        TARGET=Ask("TARGET"),
        METHOD=Ask("METHOD", None, method_help, default="one-class SVM"),
        FEATURES=["bands"],
        EXTRA=[glcm, profiles],
    )
    return chain.finished("INPUT", "TRAINING", "FIELD", "TARGET", "VALIDATION", "METHOD")


def classicclassification():
    chain = Chain(
        "Classic classification",
        "Runs the textbook methods side by side, as in a first course in remote sensing.",
        "It reports the classes' signatures and separability, then maps them by minimum distance, "
        "parallelepiped, maximum likelihood and k nearest neighbours, each with its confusion "
        "matrix. It also clusters the image in two ways, and names the clusters from the sites.",
        "Give each class over 30 pixels, in several sites spread over the image.",
    )
    chain.step(
        "signatures", "signatures", "Signatures", {"REPORT": "Signatures"}, INPUT=IMAGE, **SITES
    )
    for tool, title in [
        ("minimumdistance", "Minimum distance"),
        ("parallelepiped", "Parallelepiped"),
        ("maximumlikelihood", "Maximum likelihood"),
        ("knn", "Nearest neighbours"),
    ]:
        keep = {"OUTPUT": f"{title} map", "REPORT": f"{title} report"}
        chain.step(tool, tool, title, keep, INPUT=IMAGE, **TESTED)
    count_help = (
        "Use several clusters for each class, since clusters of one class are merged. The range is "
        "2 to 250."
    )
    count = Ask("CLUSTERS", None, count_help, default=20)
    for tool, title in [("kmeans", "K-means"), ("histogrampeaks", "Histogram peaks")]:
        clusters = chain.step(tool, tool, title, INPUT=IMAGE, CLUSTERS=count)
        keep = {"OUTPUT": f"{title} map"}
        chain.step(
            f"{tool}named", "labelclusters", "Name the clusters", keep, INPUT=clusters, **SITES
        )
    return chain.finished()


def standvolume():
    chain = Chain(
        "Stand volume",
        "Predicts the growing stock of forest stands from an image, the terrain and an inventory.",
        "Each stand gets the means of its bands, indices, GLCM textures and terrain. Rows with "
        "missing values or outliers are dropped, and the Lasso selects numeric predictors. Five "
        "tuned regressors are compared, with and without the categorical predictors. Stands with "
        "no volume are predicted.",
        "The defaults are those of a study on Sentinel-2. They need XGBoost and CatBoost, from "
        "'Set up packages'. The grid search is slow, so set 'Hyperparameter tuning' to none for a "
        "first look.",
    )
    stands = chain.step(
        "measure",
        "standfeatures",
        "Measure the stands",
        INPUT=IMAGE,
        STANDS=Ask("STANDS"),
        PLOT_RADIUS=Ask("PLOT_RADIUS"),
        DEM=DEM,
        SENSOR=Ask("SENSOR"),
        SCALE=Ask("SCALE", default=0.0001),
        OFFSET=Ask("OFFSET"),
        COMPONENT_BANDS=Ask("COMPONENT_BANDS", default="B2, B3, B4, B8"),
        WINDOWS=Ask(
            "WINDOWS",
            "GLCM window",
            "The size is in pixels. The study does not state one.",
            default="7",
        ),
        FEATURES=["bands", "indices", "GLCM"],
        TEXTURE_BANDS="PC1",
    )
    of_stands = {"parent_layer": "STANDS"}
    fields_help = (
        "These numeric fields of the stands are used as predictors, in addition to the image "
        "features."
    )
    regressors = ["k-NN", "gradient boosting", "XGBoost", "CatBoost", "stack"]
    chain.step(
        "regress",
        "regression",
        "Select, tune and test",
        {"OUTPUT": "Predicted volume", "REPORT": "Report", "MODEL": "Volume model"},
        INPUT=stands,
        RECIPE=Made("measure", "MODEL"),
        TARGET=Ask("TARGET", "Volume field", **of_stands),
        PREDICTORS=Ask("PREDICTORS", "Inventory fields", fields_help, **of_stands),
        CATEGORIES=Ask("CATEGORIES", **of_stands),
        ORDERS=Ask("ORDERS", advanced=True),
        LEARNER=Ask("LEARNER", default=regressors),
        TUNING=Ask("TUNING", default="grid search"),
        FOLDS=Ask("FOLDS", advanced=True),
        SPATIAL=Ask("SPATIAL", advanced=True),
        ALL_FEATURES=True,
        WITHOUT_CATEGORIES=True,
        GAPS="drop rows",
        OUTLIERS="drop rows",
        SELECTION="Lasso",
        THRESHOLD=0.05,
        TESTING="split and cross-validation",
        TEST_SHARE=30,
    )
    return chain.finished("INPUT", "STANDS", "TARGET", "PREDICTORS", "CATEGORIES", "DEM")


def orchards():
    chain = Chain(
        "Orchards",
        "Separates orchards from other vegetation by the texture of a panchromatic band.",
        "That band is resampled to the image's grid, and is used only for texture. One random "
        "forest makes a map with its GLCM, and another with its fractal dimension. A report "
        "compares both with the bands alone for several window sizes, and compares the forest with "
        "SVM and minimum distance.",
        "The defaults are those of a study of apple orchards on QuickBird.",
    )
    measured = {"LEVELS": 64, "MEASURES": ["contrast", "ASM", "entropy", "correlation"]}
    pan_help = "It may have any resolution."
    pan = Ask("PAN", "Panchromatic band", pan_help, parameter_type="raster")
    resampled = chain.step(
        "resample",
        "stack",
        "Resample to the image",
        REFERENCE=Ask("INPUT", "Image", "It holds the multispectral bands.", required=True),
        LAYERS=[pan],
    )
    glcm = chain.step(
        "glcm",
        "glcm",
        "GLCM",
        {"MODEL": "Texture model"},
        INPUT=resampled,
        WINDOWS=Ask("GLCM_WINDOW", "GLCM window", "The size is in image pixels.", default="9"),
        **measured,
    )
    forest = {"INPUT": IMAGE, **TESTED, "TREES": TREES}
    keep = {"OUTPUT": "GLCM map", "REPORT": "GLCM report", "MODEL": "Forest model"}
    chain.step("forest", "randomforest", "Forest with GLCM", keep, **forest, EXTRA=[glcm])
    fractal = chain.step(
        "fractal",
        "fractal",
        "Fractal dimension",
        INPUT=resampled,
        WINDOWS=Ask(
            "FRACTAL_WINDOW", "Fractal window", "The size is in image pixels.", default="7"
        ),
    )
    keep = {"OUTPUT": "Fractal map", "REPORT": "Fractal report"}
    chain.step("rough", "randomforest", "Forest with fractal", keep, **forest, EXTRA=[fractal])
    chain.step(
        "compare",
        "compare",
        "Compare windows and classifiers",
        {"REPORT": "Comparison"},
        INPUT=IMAGE,
        **SITES,
        EXTRA=[resampled],
        TEXTURE_BANDS="OUTPUT",  # a one-band layer's name, which for a step's result is its file's
        FEATURE_SETS="bands; bands + GLCM; bands + fractal",
        WINDOWS=Ask("WINDOWS", "Windows to compare", default="5, 7, 9, 11"),
        **measured,
        LEARNERS=["random forest", "SVM", "minimum distance"],
        TREES=TREES,
    )
    return chain.finished("INPUT", "PAN", "TRAINING", "FIELD", "VALIDATION")


def foresttypes():
    chain = Chain(
        "Forest types",
        "Maps forest types from a hyperspectral image, field plots and your own threshold rules.",
        "The spectra are cleaned, calibrated and smoothed, and the plots are grown into samples. "
        "Rules separate the easy classes. A classifier separates the rest, using four principal "
        "components, the GLCM of the first three, and the terrain. Classes are then merged, small "
        "patches are removed, and random points are drawn for you to check.",
        "The defaults are those of a study on Hyperion's 242 bands.",
    )
    destripe_help = (
        "This reduces stripes and spectral smile, but only before the image is georeferenced."
    )
    gains_help = (
        "Type one gain for all bands, or one for each kept band. Use 1 if the image is already "
        "calibrated."
    )
    cleaned = chain.step(
        "clean",
        "cleanspectra",
        "Remove bad bands and repair lines",
        INPUT=IMAGE,
        KEEP=Ask("KEEP", default="8-57, 79-119, 135-164, 192-218"),
        DESTRIPE=Ask("DESTRIPE", None, destripe_help),
    )
    calibrated = chain.step(
        "calibrate",
        "reflectance",
        "Convert to reflectance",
        INPUT=cleaned,
        GAINS=Ask("GAINS", None, gains_help, advanced=True, default="1", required=True),
        **{
            name: Ask(name, advanced=True)
            for name in ("OFFSETS", "IRRADIANCES", "SUN_ELEVATION", "DATE")
        },
    )
    spectra = chain.step(
        "smooth",
        "cleanspectra",
        "Smooth the spectra",
        INPUT=calibrated,
        REPAIR=False,
        SMOOTHING=Ask("SMOOTHING", advanced=True, default=5),
    )
    samples = chain.step(
        "grow",
        "growsamples",
        "Grow the plots",
        {"OUTPUT": "Grown samples"},
        INPUT=spectra,
        TRAINING=Ask("TRAINING", "Field plots", "Use points at the plots' centres, in any CRS."),
        FIELD=FIELD,
        RADIUS=Ask("RADIUS", default=22.5),
    )
    classes = chain.step(
        "classify",
        "hierarchical",
        "Rules, then a classifier",
        {"REPORT": "Report"},
        INPUT=spectra,
        TRAINING=samples,
        FIELD=FIELD,
        GROUP="group",
        RULES=Ask("RULES"),
        LEARNER=Ask("LEARNER", None, "The study compared SVM with C5.0.", default="SVM"),
        DEM=DEM,
        VALIDATION=VALIDATION,
        WINDOWS=Ask(
            "WINDOWS",
            "GLCM window",
            "The size is in pixels. The study does not state one.",
            default="7",
        ),
        FEATURES=["principal components", "GLCM"],
        TEXTURE_BANDS="PC1, PC2, PC3",
    )
    merge_help = (
        "Add rows such as 'water; town' under From and 'non-forest' under To. The first row "
        "changes nothing."
    )
    merged = chain.step(
        "merge",
        "recode",
        "Merge classes",
        INPUT=classes,
        TABLE=Ask("MERGE", "Classes to merge", merge_help, default=["unclassified"] * 2),
    )
    patch_help = "Smaller patches are merged into a neighbour. The study does not state a size."
    final = chain.step(
        "specks",
        "cleanmap",
        "Remove small patches",
        {"OUTPUT": "Forest types"},
        INPUT=merged,
        WINDOW=0,
        MIN_PIXELS=Ask("MIN_PIXELS", None, patch_help, advanced=True, default=9),
    )
    keep = {"OUTPUT": "Points to check"}
    chain.step("sample", "stratifiedsample", "Draw validation points", keep, INPUT=final)
    return chain.finished("INPUT", "TRAINING", "FIELD", "RULES", "LEARNER", "DEM", "VALIDATION")


STUDIES = (
    invasionlevel,
    invasiondate,
    speciesdetection,
    classicclassification,
    standvolume,
    orchards,
    foresttypes,
    changebetweendates,
    treespecies,
    orchardcount,
)
