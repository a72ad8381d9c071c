"""The panel's optional layers, species detection, corrections and saved model."""

import numpy as np
from desktop import LEFT, RIGHT, Analyst, flush, wait_until
from qgis.core import QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog
from support import (
    STRIPES_TRUTH,
    box,
    classes_of,
    read,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    write_raster,
)
from test_panel import analyst, classified, previewed, trained  # noqa: F401

from canopymap.algorithms.interactive import preview

# ruff: noqa: F811


def add_raster(values, name, **options):
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(write_raster(values, **options), name))
    flush()
    return layer


def stroke(analyst, start, end, button=LEFT):
    QTest.mousePress(analyst.canvas.viewport(), button, pos=analyst.on_screen(*start))
    QTest.mouseRelease(analyst.canvas.viewport(), button, pos=analyst.on_screen(*end))
    analyst.settle()


def test_optional_layers_reach_the_preview_the_map_and_the_project(analyst, monkeypatch):
    panel, noise = analyst.panel, np.random.default_rng(0).normal(size=(5, 60, 90))
    analyst.open_image(write_raster(noise[:3].astype(np.float32)))
    analyst.open_sites(scratch_layer(stripe_sites()))
    assert not panel.more.extra.isVisible()
    assert np.mean(previewed(analyst) == STRIPES_TRUTH) < 0.6
    later = add_raster(noise[3] + 20 * (STRIPES_TRUTH == 1), "later")
    height = add_raster(noise[4] + 20 * (STRIPES_TRUTH == 3), "height")
    kept = np.ones((60, 90), np.uint8)
    kept[12:22] = 0
    mask = add_raster(kept, "mask")
    area = scratch_layer([(box(0, 0, 40, 90),), (box(40, 0, 60, 50),)], fields=())
    QgsProject.instance().addMapLayer(area)
    analyst.click(panel.more.button)
    panel.more.extra.setCheckedItems(["later"])
    for name, layer in {"height": height, "mask": mask, "area": area}.items():
        panel.more.boxes[name].setLayer(layer)
    analyst.settle()
    kept[40:, 50:] = 0
    before = previewed(analyst)
    np.testing.assert_array_equal(before > 0, kept)
    assert np.mean((before == STRIPES_TRUTH)[kept > 0]) > 0.99
    assert panel.more.button.text() == "More layers (4 in use)"
    np.testing.assert_array_equal(read(classified(analyst).source()), before)

    monkeypatch.setattr(preview.ViewMapper, "holds", lambda *_: False)
    panel.preview.switch.setChecked(True)
    analyst.settle()
    assert np.mean(previewed(analyst) == before[1::2, 1::2]) > 0.9
    assert QgsProject.instance().write()
    ids = [later.id(), height.id(), mask.id()]
    QgsProject.instance().read()
    assert [layer.id() for layer in panel.session.more.rasters] == ids
    QgsProject.instance().removeMapLayers(ids[:2])
    assert [layer.id() for layer in panel.session.more.rasters] == ids[2:]


def test_corrections_outlast_retraining_and_change_no_figure(trained, tmp_path):
    panel = trained.panel
    figures = trained.table(), panel.accuracy.text()
    trained.click(panel.drawing.brush_button)
    trained.press("3")
    stroke(trained, (8, 5), (8, 50))  # across two training sites
    trained.press("2")
    stroke(trained, (2, 15), (20, 15))
    stroke(trained, (8, 25), (8, 25), RIGHT)
    assert previewed(trained)[8, [7, 15, 25, 45]].tolist() == [3, 2, 1, 3]
    trained.undo()
    assert previewed(trained)[8, 25] == 3
    assert (trained.table(), panel.accuracy.text()) == figures

    trained.click(panel.drawing.draw_button)
    trained.draw(34, 40, 40, 50)
    trained.settle()
    before = previewed(trained)
    assert before[8, [7, 15, 45]].tolist() == [3, 2, 3]
    panel.finish.output.setFilePath(trained.image.source())
    trained.click(panel.finish.button)
    assert "input" in trained.message()
    panel.finish.output.setFilePath(str(tmp_path / "map.tif"))
    trained.click(panel.finish.button)
    trained.settle()
    np.testing.assert_array_equal(read(tmp_path / "map.tif"), before)

    classes = panel.session.classes
    classes.merge(panel.class_list.entries[2], panel.class_list.entries[1])
    trained.settle()
    assert {own["correction"] for own in panel.session.corrections.getFeatures()} == {"b"}
    classes.layer.undoStack().undo()
    trained.settle()
    np.testing.assert_array_equal(previewed(trained), before)
    panel.inputs.layer_box.setLayer(panel.session.corrections)
    assert panel.inputs.layer is None


def test_one_species_follows_the_slider_and_the_saved_model_repeats_it(analyst, tmp_path):
    panel = analyst.panel
    noisy = stripes() + np.random.default_rng(1).normal(0, 900, (3, 60, 90)).astype(np.float32)
    analyst.open_image(write_raster(noisy))
    panel.finish.preset.setCurrentText("detect one species")
    layer = analyst.open_sites(scratch_layer(stripe_sites()))
    panel.finish.target.box.setCurrentText("b")
    analyst.settle()
    usual = previewed(analyst) == 1
    assert np.mean(usual == (STRIPES_TRUTH == 2)) > 0.8
    for _ in range(3):
        QTest.keyClick(panel.finish.target.slider, Qt.Key.Key_PageUp)
    analyst.settle()
    strict = previewed(analyst)
    assert 0 < np.sum(strict == 1) < usual.sum()
    given = {"INPUT": analyst.image, "TRAINING": layer, "TARGET": "b", "THRESHOLD": 0.65}
    assert f"Recall {run('detectspecies', **given)['RECALL']:.0%} " in panel.accuracy.text()
    made = classified(analyst).source()
    assert classes_of(made) == {0: "Not found", 1: "b"}
    np.testing.assert_array_equal(read(made), strict)

    analyst.click(panel.finish.model_button)
    dialog = panel.finish.findChild(QFileDialog)
    dialog.focusWidget().setText(str(tmp_path / "b"))
    dialog.accept()
    again = run("applymodel", INPUT=analyst.image, MODEL=str(tmp_path / "b.canopymodel"))
    np.testing.assert_array_equal(read(again["OUTPUT"]), strict)
    assert panel.widget().widget().minimumSizeHint().width() <= 304
    analyst.click(panel.draw_here)
    analyst.settle()
    assert "yellow frame" in panel.hint.text()


def test_the_background_of_a_species_includes_what_an_extra_layer_lacks():
    image = stripes()
    image[..., 60:] = image[..., 30:60] + np.uint16(300)
    land = np.random.default_rng(0).normal(50, 5, (60, 60)).astype(np.float32)
    given = {"INPUT": write_raster(image), "EXTRA": [write_raster(land)], "TARGET": "b"}
    found = read(run("detectspecies", TRAINING=scratch_layer(stripe_sites()), **given)["OUTPUT"])
    assert found[:, 60:].mean() < 0.05 < 0.8 < found[:, 30:60].mean()


def test_figures_and_the_report_show_when_they_are_out_of_date(trained):
    panel = trained.panel
    classified(trained)
    assert panel.finish.model_button.isEnabled() and panel.accuracy.isEnabled()
    seen = []
    panel.session.changed.connect(lambda: seen.append(panel.accuracy.text()))
    trained.click(panel.drawing.draw_button)
    trained.draw(14, 10, 20, 20)
    wait_until(lambda: seen)
    trained.settle()
    assert seen[0].startswith("Updating…") and seen[-1].startswith("Accuracy 100%")
    assert panel.finish.report_button.text() == "Old report"
    assert not panel.finish.model_button.isEnabled()


def test_band_combinations_switch_and_the_original_style_comes_back(analyst):
    values = np.concatenate([stripes(), stripes(1)[:1]])
    analyst.open_image(write_raster(values, names=["blue", "green", "red", "nir"]))
    menu, before = analyst.panel.inputs.bands.menu(), analyst.image.renderer().usesBands()
    wanted = {"Colour infrared": [4, 3, 2], "Natural colour": [3, 2, 1], "Original style": before}
    for title, bands in wanted.items():
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text() == title).trigger()
        assert analyst.image.renderer().usesBands() == bands


def test_counting_uses_the_height_model_and_the_study_area():
    own, rows, columns = Analyst(), *np.ogrid[:60, :90]
    height = 10 * np.cos(np.pi * rows / 15) ** 2 * np.cos(np.pi * columns / 15) ** 2
    grid = {"transform": (500000, 0.5, 0, 4000000, 0, -0.5)}
    own.open_image(write_raster(stripes(), **grid))
    more, trees = own.panel.more, own.panel.trees
    own.panel.modes.setCurrentIndex(1)
    more.boxes["height"].setLayer(add_raster(height.astype(np.float32), "height", **grid))
    area = scratch_layer([(box(7, 7, 52, 52, grid["transform"]),)], fields=())
    more.boxes["area"].setLayer(QgsProject.instance().addMapLayer(area))
    own.settle()
    assert trees.count.text() == "9 trees in view", trees.hint.text()
    own.click(trees.button)
    own.settle()
    assert "The study area has 9 trees" in trees.hint.text()
    own.leave()


def test_a_project_of_release_0_2_0_opens_with_its_state(analyst, tmp_path):
    project = QgsProject.instance()
    image = project.addMapLayer(QgsRasterLayer(write_raster(stripes()), "image")).id()
    sites = project.addMapLayer(scratch_layer(stripe_sites())).id()
    # As that release wrote it.
    entry = (
        '{"version": 1, "image": "IMAGE", "training": "SITES", "field": "class", "preset"'
        ': "large stands", "preview": false, "shows": "confidence", "opacity": 35, "toler'
        'ance": 70, "output": "./map.tif"}'
    )
    project.write()
    other = QgsProject()
    other.read(project.fileName())
    other.writeEntry("CanopyMap", "panel", entry.replace("IMAGE", image).replace("SITES", sites))
    other.write()
    project.read()
    panel = analyst.panel
    assert (panel.inputs.image.id(), panel.inputs.layer.id()) == (image, sites)
    assert (panel.inputs.field, panel.finish.preset.currentText()) == ("class", "large stands")
    assert (panel.preview.wanted, panel.preview.shows.currentText()) == (False, "confidence")
    assert (panel.preview.opacity.value(), panel.drawing.tolerance.value()) == (35, 70)
    assert panel.finish.output.filePath() == str(tmp_path / "map.tif")
    assert (panel.modes.currentIndex(), panel.more.button.text()) == (0, "More layers")
