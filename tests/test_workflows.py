"""The studies' models, each on the nearest real scene. `-s` prints the figures in the manual."""

import itertools
import re
import subprocess

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF
from stand_support import columns_of, grid_stands
from support import (
    IMAGE,
    ROOT,
    STRIPES_TRUTH,
    Log,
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
    temporary,
    write_raster,
)
from tables import column, records
from workflows.small import ORCHARD, saved, small_inputs, write_image
from workflows.studies import STUDIES

from canopymap.algorithms.raster.source import Raster

MODELS = ROOT / "processing_provider/models"
REGISTRY = QgsApplication.processingRegistry()


def outputs_of(name):
    """Each output's parameter, by its title."""
    model = REGISTRY.algorithmById(f"canopymap:{name}")
    return {d.description(): d.name() for d in model.destinationParameterDefinitions()}


def workflow(name, **inputs):
    """The results by title. Every output is temporary, and inputs left out take their defaults."""
    outputs = outputs_of(name)
    results = run(name, **inputs, **dict.fromkeys(outputs.values(), "TEMPORARY_OUTPUT"))
    return {"log": results["log"], **{title: results[key] for title, key in outputs.items()}}


def accuracy(title, class_map, sites):
    found = run("accuracy", INPUT=class_map, VALIDATION=sites, FIELD="class")["OVERALL_ACCURACY"]
    print(f"\n{title}: {found:.1%}")
    return found


def reported(report, figure="% overall accuracy"):
    found = float(re.search(rf"([\d.]+) {figure}", report_text(report))[1])
    print(f"\nReported: {found} {figure}")
    return found


def split(folder):
    return {"TRAINING": folder / "split_train.gpkg", "VALIDATION": folder / "split_test.gpkg"}


def translated(path, **options):
    copy = temporary("image.tif")
    gdal.Translate(copy, str(path), **options)
    return copy


def like(path, values, **options):
    grid = Raster(str(path)).grid
    return write_raster(values, transform=grid.transform, crs=grid.crs, **options)


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.__name__)
def test_a_model_is_listed_explained_tidy_and_as_generated(study):
    listed = REGISTRY.algorithmById(f"canopymap:{study.__name__}")
    assert listed.group() == "Workflows"
    assert listed.canExecute()[0]
    assert listed.validate()[0], listed.validate()[1]
    assert listed.destinationParameterDefinitions()
    assert all(d.description() in listed.shortHelpString() for d in listed.parameterDefinitions())

    steps = list(listed.childAlgorithms().values())
    parts = [*steps, *listed.parameterComponents().values()]
    parts += [output for step in steps for output in step.modelOutputs().values()]
    boxes = [QRectF(part.position(), part.size()) for part in parts]
    assert not any(a.intersects(b) for a, b in itertools.combinations(boxes, 2))

    fresh, path = QgsProcessingModelAlgorithm(), temporary("fresh.model3")
    assert study().toFile(path) and fresh.fromFile(path)
    assert settings_of(fresh) == settings_of(listed), "Run tests/make_workflows.py."


def settings_of(model):
    inputs = [d for d in model.parameterDefinitions() if not d.isDestination()]
    steps = {
        (key, name): [source.toVariant() for source in sources]
        for key, step in model.childAlgorithms().items()
        for name, sources in step.parameterSources().items()
    }
    choices = {d.name(): d.options() for d in inputs if d.type() == "enum"}
    return steps, choices, {d.name(): d.defaultValue() for d in inputs}


def test_the_models_come_back_when_the_toolbox_is_refreshed():
    before = outputs_of("orchards")
    REGISTRY.providerById("canopymap").refreshAlgorithms()
    assert outputs_of("orchards") == before
    assert sorted(path.stem for path in MODELS.iterdir()) == sorted(s.__name__ for s in STUDIES)


def forest_cover(data, left):
    """Four Landsat bands, and forest's share of each 256.5 m cell in quarters, as levels 1 to 4."""
    window = [left, 150, 135, 135]
    image = translated(data / "nc_landsat7/landsat7.tif", srcWin=window, bandList=[1, 2, 3, 4])
    cover = translated(data / "nc_landsat7/landcover1996.tif", srcWin=window)
    share = (read(cover) == 5).reshape(15, 9, 15, 9).mean(axis=(1, 3))
    levels = np.digitize(share, [0.25, 0.5, 0.75]).astype(np.uint8) + 1
    coarse = like(translated(cover, width=15, height=15), levels, nodata=0)
    return image, coarse, np.kron(levels, np.ones((9, 9), int))


@pytest.fixture(scope="module")
def invasion(data):
    image, reference, truth = forest_cover(data, 60)
    # Raw Landsat numbers are hazy: blue is high, and NDVI low.
    results = workflow("invasionlevel", INPUT=image, REFERENCE=reference, NDVI=-0.1, TREES=30)
    return image, truth, results


def test_invasion_level(invasion):
    image, truth, results = invasion
    blue, green, red, nir = read(image).astype(float)
    ndvi, c3 = (nir - red) / (nir + red), np.arctan(blue / np.maximum(red, green))
    levels, merged = read(results["Invasion levels"]), read(results["Merged levels"])
    mapped = ~np.isnan(read_valid(results["Invasion levels"])[0])
    assert np.mean(mapped == ((ndvi > -0.1) & (c3 <= 0.95))) > 0.995
    agreement = np.mean((levels == truth)[mapped])
    print(f"\nMapped {mapped.mean():.0%}; agreement with the reference: {agreement:.1%}")
    assert agreement > 0.65
    assert np.array_equal(merged, np.where(levels == 3, 2, levels))
    assert list(classes_of(results["Merged levels"]).values()) == ["1", "medium", "4"]
    for title in ("Invasion levels", "Merged levels"):
        lightness = [sum(entry.rgb) for entry in Raster(results[title]).legend.classes]
        assert lightness == sorted(lightness, reverse=True)
    held_out = [reported(results[f"{name} report"]) for name in ("Bands", "Profiles", "GLCM")]
    assert held_out[0] < min(held_out[1:])


def test_one_model_applied_to_a_second_image(data, invasion):
    def applied(image):
        lit = run("shadowmask", INPUT=image, THRESHOLD=0.95)["OUTPUT"]
        mask = run("vegetationmask", INPUT=image, THRESHOLD=-0.1, MASK=lit)["OUTPUT"]
        scene = {"INPUT": image, "MASK": mask}
        glcm = run("applymodel", **scene, MODEL=results["Texture model"])["OUTPUT"]
        return run("applymodel", **scene, EXTRA=[glcm], MODEL=results["Forest model"])["OUTPUT"]

    first, _, results = invasion
    assert np.array_equal(read(applied(first)), read(results["Invasion levels"]))
    second, _, truth = forest_cover(data, 195)
    models = {"TEXTURE_MODEL": results["Texture model"], "FOREST_MODEL": results["Forest model"]}
    in_one_step = workflow("invasiondate", INPUT=second, NDVI=-0.1, **models)["Invasion levels"]
    assert np.array_equal(read(in_one_step), read(applied(second)))
    levels = read_valid(in_one_step)[0]
    mapped = ~np.isnan(levels)
    print(f"\nSecond image: {np.mean((levels == truth)[mapped]):.1%}")
    assert np.corrcoef(levels[mapped], truth[mapped])[0, 1] > 0.15


def test_species_detection(data):
    folder = data / "aberystwyth_sentinel2"
    image = translated(folder / "sentinel2.tif", bandList=[1, 2, 3, 7], xRes=40, yRes=40)
    results = workflow(
        "speciesdetection", INPUT=image, FIELD="class", TARGET="forest", **split(folder)
    )
    assert "one-class SVM" in report_text(results["Report"])
    assert reported(results["Report"], "% precision") > 80
    assert reported(results["Report"], "% recall") > 10


def test_dates_stacked_tell_apart_what_neither_date_does():
    """Simulated: of three crops, the first is green in spring and the third in autumn."""
    dates = [stripes(seed) for seed in (1, 2)]
    dates[0][:, :, 60:] = stripes(3)[:, :, 30:60]
    dates[1][:, :, :30] = stripes(4)[:, :, 30:60]
    paths = [write_raster(date, temporary(f"date{n}.tif")) for n, date in enumerate(dates)]
    sites = scratch_layer(stripe_sites())

    def right(image):
        results = workflow("classicclassification", INPUT=image, TRAINING=sites)
        return np.mean(read(results["Maximum likelihood map"]) == STRIPES_TRUTH)

    assert right(paths[0]) < 0.75
    assert right(run("stack", LAYERS=paths)["OUTPUT"]) > 0.99


def test_outputs_load_under_their_titles_with_their_styles():
    project, outputs = QgsProject.instance(), outputs_of("classicclassification")
    sites = scratch_layer(stripe_sites())
    given = {"INPUT": write_raster(stripes()), "TRAINING": sites}
    given.update(dict.fromkeys(outputs.values(), "TEMPORARY_OUTPUT"))
    processing.runAndLoadResults("canopymap:classicclassification", given, feedback=Log())
    layers = {layer.name(): layer for layer in project.mapLayers().values()}
    assert set(layers) == {title for title in outputs if title.endswith(" map")}
    assert [entry.label for entry in layers["K-means map"].renderer().classes()][:3] == list("abc")


def test_qgis_process_keeps_the_studys_defaults(tmp_path):
    image = write_image(tmp_path / "image.tif")
    sites = saved(scratch_layer(stripe_sites()), tmp_path / "sites.gpkg")
    files = {"Species map": "map.tif", "Report": "report.html", "Texture model": "t.canopymodel"}
    outputs = outputs_of("speciesdetection")
    words = [f"{outputs[title]}={tmp_path / name}" for title, name in files.items()]
    words += [f"INPUT={image}", f"TRAINING={sites}", "FIELD=class", "TARGET=c"]
    command = ["qgis_process", "run", "canopymap:speciesdetection", "--", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "one-class SVM" in report_text(tmp_path / "report.html")
    assert np.isnan(read_valid(tmp_path / "map.tif")[0][:, :60]).all()
    textures = run("applymodel", INPUT=image, MODEL=tmp_path / "t.canopymodel")["OUTPUT"]
    assert len(band_names(textures)) == 4 * 4 * 5


def test_an_output_that_a_later_step_reads_may_be_left_out(tmp_path):
    inputs, title = small_inputs(tmp_path)["invasionlevel"]
    output = outputs_of("invasionlevel")[title]
    results = run("invasionlevel", **inputs, **{output: "TEMPORARY_OUTPUT"})
    assert list(classes_of(results[output]).values()) == ["1", "medium"]
    assert not results.get("forest:GLCM report")


def test_a_steps_error_reaches_the_user():
    log, sites = Log(), scratch_layer(stripe_sites())
    given = dict.fromkeys(outputs_of("foresttypes").values(), "TEMPORARY_OUTPUT")
    with pytest.raises(QgsProcessingException) as raised:
        run("foresttypes", log, INPUT=IMAGE, TRAINING=sites, RULES="-> a; b; c", **given)
    assert "Bands to keep" in log.text + str(raised.value)


def test_classic_classification(data):
    folder = data / "rstoolbox_landsat"
    sites = split(folder)
    results = workflow("classicclassification", INPUT=folder / "landsat5.tif", **sites)
    maps = {title: path for title, path in results.items() if title.endswith(" map")}
    scores = {title: accuracy(title, path, sites["VALIDATION"]) for title, path in maps.items()}
    assert len(scores) == 6
    assert scores["Maximum likelihood map"] > 0.97
    assert min(scores.values()) > 0.6
    assert "divergence" in report_text(results["Signatures"]).lower()


def test_stand_volume(data):
    ortho, heights = (str(data / "kootenay_uav" / name) for name in ("ortho.tif", "chm.tif"))
    grid = Raster(ortho).grid
    cells = grid_stands(13, 17, 16, None, grid.transform, f"wkt:{grid.crs}")
    cells = run("standfeatures", INPUT=heights, STANDS=cells, LEAST_COVER=90)["OUTPUT"]
    results = workflow(
        "standvolume",
        INPUT=ortho,
        STANDS=cells,
        TARGET="canopy_height_mean",
        COMPONENT_BANDS="1-3",
        SCALE=1 / 255,
        LEARNER=["k-NN"],
        FOLDS=3,
    )
    assert reported(results["Report"], "R²") > 0.7
    found = columns_of({"OUTPUT": results["Predicted volume"]})
    assert sum(name.startswith("PC1_") for name in found) == 8
    known = np.isfinite(found["predicted"] + found["canopy_height_mean"])
    assert np.corrcoef(found["predicted"][known], found["canopy_height_mean"][known])[0, 1] > 0.8


def test_stand_volume_on_sentinel2_with_a_category(data):
    """Simulated volumes: the near infrared, and 100 more for pine."""
    folder = data / "aberystwyth_sentinel2"
    image = translated(folder / "sentinel2.tif", srcWin=[600, 400, 120, 120])
    grid, nir = Raster(image).grid, read(image)[6].reshape(12, 10, 12, 10).mean(axis=(1, 3))
    kinds = np.random.default_rng(0).choice(["oak", "pine"], nir.shape)
    rows = [
        (
            box(10 * row, 10 * across, 10 * row + 10, 10 * across + 10, grid.transform),
            str(kind),
            float(nir[row, across] + 100 * (kind == "pine")),
        )
        for (row, across), kind in np.ndenumerate(kinds)
    ]
    stands = scratch_layer(rows, ["species:string", "volume:double"], crs=f"wkt:{grid.crs}")
    quick = {"LEARNER": ["ridge"], "TUNING": "none", "FOLDS": 3}
    results = workflow(
        "standvolume",
        INPUT=image,
        STANDS=stands,
        DEM=folder / "dem.tif",
        TARGET="volume",
        CATEGORIES=["species"],
        **quick,
    )
    fields = columns_of({"OUTPUT": results["Predicted volume"]})
    assert {"B12_mean", "IRECI_mean", "slope_mean"} <= set(fields)
    assert reported(results["Report"], "R²") > 0.9


def test_orchards(data):
    folder = data / "kootenay_uav"
    image = translated(folder / "ortho.tif", xRes=1, yRes=1, resampleAlg="average")
    pan = like(folder / "ortho.tif", read(folder / "ortho.tif").mean(axis=0), nodata=0)
    sites = split(folder)
    results = workflow("orchards", INPUT=image, PAN=pan, WINDOWS="9", TREES=30, **sites)
    plain = run("randomforest", INPUT=image, FIELD="class", TREES=30, **sites)["OUTPUT"]
    bands = accuracy("Bands", plain, sites["VALIDATION"])
    assert accuracy("GLCM", results["GLCM map"], sites["VALIDATION"]) > bands + 0.05
    assert accuracy("Fractal", results["Fractal map"], sites["VALIDATION"]) > 0.55
    # The panchromatic band is no fourth band, and is the only one whose texture is measured.
    counts = re.findall(r"(bands|9 × 9) (\d+) [\d.]+ ±", report_text(results["Comparison"]))
    assert [int(count) for _, count in counts] == [3, 3 + 4, 3 + 1]


def test_forest_types(data):
    folder = data / "indian_pines"
    image = str(folder / "indian_pines.tif")
    plots = processing.run(
        "native:randompointsinpolygons",
        {
            "INPUT": str(folder / "split_train.gpkg"),
            "POINTS_NUMBER": 4,
            "SEED": 1,
            "OUTPUT": "memory:",
        },
    )["OUTPUT"]
    names = sorted(set(column(plots, "class")))
    green = [name for name in names if re.match("Woods|Grass|Wheat|Hay|Alfalfa|Build|Oats", name)]
    bare = [name for name in names if name not in green]
    results = workflow(
        "foresttypes",
        INPUT=image,
        TRAINING=plots,
        KEEP="",
        RULES=f"NDVI > 0.1 -> {'; '.join(green)}\n-> {'; '.join(bare)}",
    )
    assert accuracy("Forest types", results["Forest types"], folder / "split_test.gpkg") > 0.3
    assert len(records(results["Points to check"])) == 500


def test_tree_species_by_crown(data):
    """Every second plot is trained on, and the crowns of the others are tested."""
    folder, halves = data / "osbs_species", {}
    plots = sorted(
        {row["plot"] for row in records(QgsVectorLayer(str(folder / "labels.gpkg")))},
        key=lambda name: int(name[5:]),
    )
    for name, own in (("TRAINING", plots[::2]), ("VALIDATION", plots[1::2])):
        halves[name] = f"{folder}/labels.gpkg|layername=labels|subset=plot IN {tuple(own)}"
    rasters = {
        "INPUT": folder / "image.tif",
        "CANOPY": folder / "chm.tif",
        "HEIGHT": folder / "chm.tif",
    }
    made = workflow("treespecies", **rasters, **halves)
    assert reported(made["Species report"]) > 70
    reported(made["Species report"], "% mean F1")
    crowns = made["Crowns with species"]
    print(f"{crowns.featureCount()} crowns")
    assert {"Pinus palustris", "Quercus laevis"} <= set(column(crowns, "class"))
    assert np.allclose(np.median(column(crowns, "height")), 15, atol=5)


def test_orchard_tree_count_by_block():
    left = np.count_nonzero(ORCHARD.trees[:, 1] < 72)
    blocks = [
        (box(0, 0, 120, 72, ORCHARD.grid), "west"),
        (box(0, 72, 120, 168, ORCHARD.grid), "east"),
    ]
    given = {"ZONES": scratch_layer(blocks, ["block:string"]), "NAME_FIELD": "block"}
    made = workflow("orchardcount", INPUT=ORCHARD.image, DIAMETER=4, FEATURES=["indices"], **given)
    ORCHARD.assert_found(made["Tree tops"])
    assert min(column(made["Trees"], "NGRDI_mean")) > 0.1
    assert f"west {left} " in report_text(made["Count report"])
