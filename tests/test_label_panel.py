"""Labelling a validation sample in the real panel, with the keyboard."""

import json
from pathlib import Path

import numpy as np
import pytest
from desktop import Analyst, flush, wait_until
from osgeo import gdal, ogr
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtWidgets import QApplication
from support import STRIPES_TRUTH, run, scratch_layer, stripe_sites, stripes, write_raster

from canopymap.ui.state import ENTRY

NAMES = ("forest", "grass", "water")


@pytest.fixture
def analyst(tmp_path):
    own, project = Analyst(), QgsProject.instance()
    own.open_image(write_raster(stripes()))
    project.setFileName(str(tmp_path / "project.qgz"))
    codes = write_raster(STRIPES_TRUTH.astype(np.uint8))
    named = run("recode", INPUT=codes, TABLE=[c for n in (1, 2, 3) for c in (n, NAMES[n - 1])])
    own.map = project.addMapLayer(QgsRasterLayer(named["OUTPUT"], "map"))
    yield own
    own.leave()


def open_sample(analyst, count, output):
    path = run("stratifiedsample", INPUT=analyst.map.source(), COUNT=count, OUTPUT=output)["OUTPUT"]
    return analyst.open_sites(QgsVectorLayer(path, "points") if isinstance(path, str) else path)


def start(analyst):
    analyst.panel.modes.setCurrentIndex(2)
    analyst.click(analyst.panel.labelling.start_button)
    return analyst.panel.labelling


def outlined_class(analyst):
    """The true class in the outline, which must be one whole pixel in the middle of the view."""
    outline = analyst.panel.labelling.view.outlines[0].asGeometry().boundingBox()
    assert outline.contains(analyst.canvas.center())
    box = analyst.canvas.mapSettings().outputExtentToLayerExtent(analyst.map, outline)
    extent, size = analyst.map.extent(), analyst.map.rasterUnitsPerPixelX()
    place = (extent.yMaximum() - box.yMaximum()) / size, (box.xMinimum() - extent.xMinimum()) / size
    assert place == pytest.approx(np.round(place), abs=0.1)
    assert box.width() == pytest.approx(size, rel=0.1)
    return int(STRIPES_TRUTH[round(place[0]), round(place[1])])


def saved_labels(path):
    """The map's class and the label of each point, as another program reads them."""
    dataset = ogr.Open(str(path))
    return [(point["name"], point["reference"]) for point in dataset.GetLayer(0)]


def test_a_hundred_keys_label_a_hundred_points_and_one_click_assesses(analyst, tmp_path):
    sample = open_sample(analyst, 100, "memory:")
    analyst.canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    mode = start(analyst)
    for _ in range(100):
        analyst.press(str(outlined_class(analyst)))
        assert not mode.figures.isVisible()
    saved = saved_labels(tmp_path / "validation_sample.gpkg")
    assert len(saved) == 100 and all(name == label for name, label in saved)
    assert "Every point" in mode.hint.text() and not sample.isEditable()
    analyst.click(mode.button)
    analyst.settle()
    assert mode.figures.text() == "Overall accuracy: 100.0% (95 % interval 96.3% to 100.0%)."
    assert Path(mode.report).exists() and analyst.map in analyst.canvas.layers()


def test_an_early_assessment_says_how_many_points_are_left(analyst):
    open_sample(analyst, 30, "memory:")
    mode = start(analyst)
    for _ in range(12):
        analyst.press(str(outlined_class(analyst)))
    analyst.click(mode.button)
    analyst.settle()
    assert mode.figures.text().endswith("is not final. Points with no label yet: 18.")


def test_back_skip_unsure_a_new_class_and_a_held_key(analyst, tmp_path):
    path = tmp_path / "sample.gpkg"
    open_sample(analyst, 6, str(path))
    mode = start(analyst)
    first, first_class = analyst.canvas.center(), outlined_class(analyst)
    analyst.press(str(first_class % 3 + 1))
    analyst.press(Qt.Key.Key_Backspace)
    assert analyst.canvas.center() == first
    assert mode.keys.buttons[NAMES[first_class % 3]].isChecked()
    analyst.press(str(first_class))
    skipped = analyst.canvas.center()
    held = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_1, Qt.KeyboardModifier.NoModifier, "1", True)
    QApplication.sendEvent(analyst.canvas, held)
    analyst.press(Qt.Key.Key_Space)
    analyst.press("u")
    analyst.click(mode.progress_button)
    assert (
        "1 of 6 points. Unsure: 1. Overall accuracy so far: 100% (95 % interval 2%"
        in mode.figures.text()
    )
    analyst.type_into(mode.name_box, "forrest")
    assert "too like the class" in analyst.message()
    analyst.type_into(mode.name_box, "rock")
    for _ in range(3):
        analyst.press("4")
    assert "You skipped 1 point" in mode.hint.text() and not mode.figures.isVisible()
    analyst.press(Qt.Key.Key_Space)
    assert analyst.canvas.center() == skipped
    analyst.press(Qt.Key.Key_Backspace)
    assert mode.keys.buttons["rock"].isChecked()
    labels = sorted(label or "" for _, label in saved_labels(path))
    assert labels == sorted(["", NAMES[first_class - 1], "unsure", *["rock"] * 3])

    project = QgsProject.instance()
    assert project.write()
    project.clear()
    flush()
    assert project.read(str(tmp_path / "project.qgz"))
    analyst.settle()
    analyst.click(mode.start_button)
    assert analyst.canvas.center().distance(skipped) < 1e-6
    assert list(mode.keys.buttons) == [*NAMES, "rock"]


def test_nothing_gives_the_maps_class_away(analyst, tmp_path):
    drawn = run(
        "stratifiedsample", INPUT=analyst.map.source(), COUNT=60, OUTPUT=str(tmp_path / "a.gpkg")
    )
    query = "SELECT geom, class, name, reference, stratum, area_share FROM a ORDER BY class"
    gdal.VectorTranslate(str(tmp_path / "sorted.gpkg"), drawn["OUTPUT"], SQLStatement=query)
    sample = analyst.open_sites(QgsVectorLayer(str(tmp_path / "sorted.gpkg"), "points"))
    overview = analyst.canvas.scale()
    mode = start(analyst)
    analyst.open_sites(scratch_layer(stripe_sites()))
    assert analyst.canvas.layers() == [analyst.image]
    shown = [c.name for c in sample.attributeTableConfig().columns() if c.name and not c.hidden]
    assert shown == ["fid", "reference"] and sample.renderer().type() == "singleSymbol"
    seen = []
    for _ in range(30):
        seen.append(outlined_class(analyst))
        analyst.press(Qt.Key.Key_Space)
    assert np.count_nonzero(np.diff(seen)) > 12
    assert (
        analyst.panel.minimumSizeHint().width()
        <= 320
        >= analyst.panel.modes.sizeHint().width() + 24
    )
    analyst.panel.modes.setCurrentIndex(0)
    assert analyst.canvas.scale() == pytest.approx(overview)
    assert analyst.canvas.center().distance(analyst.image.extent().center()) < 1e-6
    assert len(analyst.canvas.layers()) == 4 and mode.view.outlines[0].asGeometry().isEmpty()
    start(analyst)
    QgsProject.instance().removeMapLayer(sample)
    analyst.press("1")
    wait_until(lambda: len(analyst.canvas.layers()) == 3, 5)


def test_the_analysts_own_unsaved_edits_are_neither_saved_nor_lost(analyst, tmp_path):
    sample = open_sample(analyst, 6, str(tmp_path / "sample.gpkg"))
    start(analyst)
    sample.startEditing()
    sample.changeAttributeValue(1, sample.fields().indexOf("reference"), "water")
    analyst.press("1")
    assert "unsaved edits" in analyst.message() and sample.getFeature(1)["reference"] == "water"
    assert not any(label for _, label in saved_labels(tmp_path / "sample.gpkg"))
    sample.rollBack()


def test_sites_for_validation_are_never_taken_for_training(analyst, tmp_path):
    inputs, project = analyst.panel.inputs, QgsProject.instance()
    sample = open_sample(analyst, 30, str(tmp_path / "sample.gpkg"))
    for name in ("Validation set", "split_test", "testSites"):
        held_out = scratch_layer(stripe_sites())
        held_out.setName(name)
        analyst.open_sites(held_out)
    assert inputs.layer is None
    valley = scratch_layer(stripe_sites())
    valley.setName("latest valley")
    assert analyst.open_sites(valley) is inputs.layer

    inputs.layer_box.setLayer(sample)
    start(analyst)
    analyst.press("1")
    assert inputs.layer is not sample
    # As release 0.2.0 saved it, after it had guessed the sample.
    state = {"version": 1, "image": analyst.image.id(), "training": sample.id(), "opacity": 35}
    project.writeEntry(*ENTRY, json.dumps(state))
    analyst.panel._restore()
    assert inputs.layer is not sample and analyst.panel.preview.opacity.value() == 35
    assert analyst.panel.modes.currentIndex() == 0 and inputs.image is analyst.image
