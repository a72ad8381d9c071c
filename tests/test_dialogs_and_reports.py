"""Help pages, the forest's settings, pictures in reports, and the checks before a workflow."""

import base64
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import pytest
from qgis.core import QgsApplication, QgsProcessingException
from support import (
    Log,
    band_names,
    box,
    read,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    write_raster,
)
from workflows.small import write_stands


def tools():
    return QgsApplication.processingRegistry().providerById("canopymap").algorithms()


def test_every_tool_has_its_own_help_page_whose_links_lead_to_files():
    for tool in tools():
        path = Path(unquote(urlparse(tool.helpUrl()).path))
        text = report_text(path)
        assert f"canopymap:{tool.name()}." in text
        assert all(parameter.name() in text for parameter in tool.parameterDefinitions())
    for page in path.parent.rglob("*.html"):
        for link in re.findall(r'(?:href|src)="(?!http)([^"#]+)', page.read_text(encoding="utf-8")):
            assert (page.parent / unquote(urlparse(link).path)).exists(), (page.name, link)


def test_extra_layers_elevation_and_study_area_are_not_advanced():
    shown = [d for tool in tools() for d in tool.parameterDefinitions()]
    shown = [d for d in shown if d.name() in ("EXTRA", "DEM", "AREA")]
    assert len(shown) > 50
    assert not [d for d in shown if d.flags() & d.Flag.FlagAdvanced]


@pytest.mark.parametrize(
    ("settings", "classes"), [({"MAX_DEPTH": 1}, 2), ({"MAX_DEPTH": 2}, 3), ({"MIN_LEAF": 9999}, 1)]
)
def test_depth_and_leaf_size_limit_a_tree(settings, classes):
    given = {"INPUT": write_raster(stripes()), "TRAINING": scratch_layer(stripe_sites())}
    found = run("randomforest", **given, TREES=1, REPORT=None, **settings)["OUTPUT"]
    assert np.unique(read(found)).size == classes


def test_a_report_shows_the_clipped_image_with_a_true_scale_bar_and_square_metres(tmp_path):
    transform, report = (500000, 0.5, 0, 5000000, 0, -0.5), tmp_path / "report.html"
    values = stripes()[:3]
    values[:, 20:25, 40:50] = 3 * values.max()
    run(
        "randomforest",
        INPUT=write_raster(values, transform=transform),
        TRAINING=scratch_layer(stripe_sites(transform=transform)),
        AREA=scratch_layer([(box(10, 30, 50, 90, transform), "a")]),
        TREES=5,
        REPORT=report,
    )
    page = report.read_text(encoding="utf-8")
    image, _ = re.findall(r'src="data:image/\w+;base64,([^"]+)"', page)
    (tmp_path / "image.png").write_bytes(base64.b64decode(image))
    shown = read(tmp_path / "image.png")
    assert shown.shape == (3, 40, 60)
    assert (shown[:, 10:15, 10:20] == 255).all()
    assert shown[:, 20:25, 10:20].mean() < 250
    assert (
        re.findall(r'"scale" style="width:([\d.]+)%"></div><figcaption>(\d+) m', page)
        == [("33.33", "10")] * 2
    )
    assert "Square metres" in page


def test_terrain_names_its_bands_whatever_the_models_band_is_called():
    heights = write_raster(stripes()[:1], names=["elevation"])
    assert band_names(run("terrain", INPUT=heights)["OUTPUT"]) == ["elevation", "slope", "aspect"]


def run_workflow(name, log, bands, **inputs):
    model = QgsApplication.processingRegistry().algorithmById(f"canopymap:{name}")
    outputs = {d.name(): "TEMPORARY_OUTPUT" for d in model.destinationParameterDefinitions()}
    image = write_raster(stripes()[[2, 1, 0, 0][: len(bands)]], names=bands)
    return run(name, log, INPUT=image, TRAINING=scratch_layer(stripe_sites()), **outputs, **inputs)


def test_species_detection_runs_on_rgb():
    settings = {"TARGET": "c", "WINDOWS": "5", "RADII": "4", "SHADOW": 1.5}
    results = run_workflow("speciesdetection", Log(), ["red", "green", "blue"], **settings)
    found = read(results["detect:Species map"]) == 1
    assert found[:, 60:].mean() > 0.2
    assert not found[:, :60].any()


@pytest.mark.parametrize(
    ("name", "last_band", "inputs", "message"),
    [
        ("speciesdetection", "nir", {}, "Type the target class"),
        ("speciesdetection", "other", {"TARGET": "c"}, "Which band is nir"),
        ("speciesdetection", "nir", {"TARGET": "c", "SHADOW": 0.01}, "Clear it"),
        ("standvolume", "nir", {"TARGET": "volume"}, "needs XGBoost"),
        ("standvolume", "nir", {"TARGET": "volume", "LEARNER": ["ridge"]}, "only Sentinel-2"),
        ("foresttypes", "nir", {"RULES": "-> a; b; c"}, "only Hyperion"),
    ],
)
def test_a_workflow_stops_before_any_step(name, last_band, inputs, message, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    log, stands = Log(), write_stands(tmp_path / "stands.gpkg")
    with pytest.raises(QgsProcessingException, match=message):
        run_workflow(name, log, ["red", "green", "blue", last_band], STANDS=stands, **inputs)
    assert "Running" not in log.text
