"""Counting trees in the real panel, with the mouse."""

import numpy as np
import pytest
from desktop import Analyst, flush
from orchard import Orchard
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsVectorLayer

from canopymap.processing_provider.layers import plain

ORCHARD = Orchard()


@pytest.fixture
def analyst():
    own = Analyst()
    own.open_image(ORCHARD.image)
    own.panel.modes.setCurrentIndex(1)
    yield own
    own.leave()


def click_trees(analyst, button, chosen):
    if not button.isChecked():
        analyst.click(button)
    for row, column, *_ in ORCHARD.trees[chosen]:
        analyst.click_map(row, column)
    analyst.settle()


def test_a_few_marks_find_and_count_the_rest_and_a_wrong_one_goes(analyst):
    trees = analyst.panel.trees
    analyst.canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    analyst.look_at(-5, -5, 197, 245)
    assert not trees.button.isEnabled()
    analyst.click(trees.marks.outline)
    row, column, radius, _ = ORCHARD.trees[20]
    analyst.draw(row - radius, column - radius, row + radius, column + radius)
    click_trees(analyst, trees.marks.click, np.s_[:8])
    assert trees.count.text() == f"{len(ORCHARD)} trees in view", trees.hint.text()
    assert trees.preview.outlines.asGeometry().constGet().numGeometries() == len(ORCHARD)

    place = ORCHARD.point(*ORCHARD.trees[40, :2]).asPoint()
    click_trees(analyst, trees.marks.wrong, [40])
    assert trees.preview.crown_at(place) is None
    analyst.undo()
    assert trees.preview.crown_at(place)
    click_trees(analyst, trees.marks.wrong, [0])
    assert [own["class"] for own in trees.examples.getFeatures()] == ["tree"] * 8

    previewed = sorted(crown.asWkt(3) for crown in trees.preview.crowns)
    analyst.click(trees.button)
    analyst.settle()
    (layer,) = QgsProject.instance().mapLayersByName("Tree crowns")
    assert sorted(own.geometry().asWkt(3) for own in layer.getFeatures()) == previewed
    assert f"The image has {len(ORCHARD)} trees" in trees.hint.text()

    analyst.look_at(0, 0, 96, 144)
    analyst.settle()
    assert (
        trees.count.text()
        == f"{((ORCHARD.trees[:, :2] < (96, 144)).all(axis=1)).sum()} trees in view"
    )


def test_the_project_keeps_the_mode_and_the_examples_are_not_taken_for_training(analyst, tmp_path):
    panel, project = analyst.panel, QgsProject.instance()
    click_trees(analyst, panel.trees.marks.click, np.s_[:6])
    assert project.write(str(tmp_path / "trees.qgz"))
    project.clear()
    flush()
    assert panel.modes.currentIndex() == 0 and panel.trees.preview.crowns is None
    assert project.read(str(tmp_path / "trees.qgz"))
    analyst.settle()
    assert panel.trees.isVisible() and panel.trees.examples.featureCount() == 6
    assert len(panel.trees.preview.crowns) == len(ORCHARD)
    panel.modes.setCurrentIndex(0)
    analyst.settle()
    assert panel.inputs.layer is None and panel.trees.preview.crowns is None


def test_a_click_off_the_image_and_a_removed_layer_do_no_harm(analyst):
    trees = analyst.panel.trees
    click_trees(analyst, trees.marks.click, [3])
    analyst.click_map(100, -10)
    assert "not on the image" in analyst.message()
    analyst.click_map(*ORCHARD.trees[4, :2])
    QgsProject.instance().removeMapLayer(trees.examples)
    analyst.settle()
    assert trees.preview.crowns is None and not trees.marks.click.isChecked()


@pytest.mark.parametrize("kind", ["string", "integer"])
def test_a_false_tree_is_never_stored_as_an_example(analyst, kind):
    trees = analyst.panel.trees
    layer = QgsVectorLayer(f"Polygon?field=CLASS:{kind}", "Own trees", "memory")
    layer.setCrs(analyst.panel.inputs.image.crs())
    trees.box.setLayer(QgsProject.instance().addMapLayer(layer))
    click_trees(analyst, trees.marks.click, [0])
    click_trees(analyst, trees.marks.wrong, [40])
    assert layer.commitChanges(), layer.commitErrors()
    stored = [plain(feature["CLASS"]) for feature in layer.getFeatures()]
    if kind == "string":
        assert sorted(stored, key=str) == ["not a tree", "tree"]
    else:
        assert stored == [None] and "needs a text field" in analyst.message()
