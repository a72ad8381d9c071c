"""The real panel and map canvas, driven with the mouse and the keyboard."""

import json
from pathlib import Path

import numpy as np
import pytest
from desktop import LEFT, Analyst, flush, wait_until
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsNullSymbolRenderer,
    QgsPointXY,
    QgsProject,
    QgsVectorLayer,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QLineEdit
from support import (
    IMAGE,
    POLYGONS,
    STRIPES_TRUTH,
    box,
    classes_of,
    read,
    report_text,
    scratch_layer,
    stripe_sites,
    stripes,
    write_raster,
)
from workflows.small import saved

from canopymap.algorithms.interactive import preview
from canopymap.algorithms.options import PRESETS
from canopymap.algorithms.registry import CLASSIFIERS

MIDDLES = [(38, 15), (38, 45), (38, 75)]


@pytest.fixture
def analyst(tmp_path):
    QgsProject.instance().setFileName(str(tmp_path / "project.qgs"))
    analyst = Analyst()
    analyst.panel.finish.preset.setCurrentText("bands only")  # the quickest
    yield analyst
    analyst.leave()


@pytest.fixture
def trained(analyst):
    """Three stripes, with three sites on each in a layer of the analyst's own."""
    analyst.open_image(write_raster(stripes()))
    analyst.layer = analyst.open_sites(scratch_layer(stripe_sites()))
    return analyst


def previewed(analyst, shows="classes"):
    return read(analyst.panel.preview.overlay.files.paths[shows])


def classified(analyst):
    analyst.click(analyst.panel.finish.button)
    analyst.settle()
    return QgsProject.instance().mapLayersByName("Class map")[-1]


def colours(analyst):
    return [entry.colour for entry in analyst.panel.class_list.entries]


def history():
    if hasattr(QgsGui, "historyProviderRegistry"):
        entries = QgsGui.historyProviderRegistry().queryEntries()
        return [each.entry["python_command"] for each in entries]
    from processing.core.ProcessingLog import ProcessingLog

    return [entry.text for entry in ProcessingLog.getLogEntries()]


def test_from_an_empty_project_to_a_finished_map(analyst, tmp_path):
    panel = analyst.panel
    assert "Add an image" in panel.hint.text()
    assert not panel.finish.button.isEnabled()
    analyst.open_image(write_raster(stripes()))
    assert "first class" in panel.hint.text()

    analyst.add_class("forest")
    analyst.draw(5, 10, 11, 20)
    analyst.settle()
    assert analyst.table() == [("forest", "1", "60", "–")]
    assert "second class" in panel.hint.text()
    analyst.add_class("water")
    analyst.add_class("forêt <b>")
    for key, left, tops in (("1", 10, (25, 45)), ("2", 40, (5, 25, 45)), ("3", 70, (5, 25, 45))):
        analyst.press(key)
        for top in tops:
            analyst.draw(top, left, top + 6, left + 10)
    analyst.settle()
    assert analyst.table() == [(n, "3", "180", "100%") for n in ("forest", "water", "forêt <b>")]
    assert "100%" in panel.accuracy.text()
    QTest.keyClick(panel.preview.opacity, Qt.Key.Key_End)
    assert analyst.colours_seen(*MIDDLES) == colours(analyst)

    before = previewed(analyst)
    layer = classified(analyst)
    assert classes_of(layer.source()) == {1: "forest", 2: "forêt <b>", 3: "water"}
    np.testing.assert_array_equal(read(layer.source()), before)
    assert np.mean(before == np.array([0, 1, 3, 2])[STRIPES_TRUTH]) > 0.9
    assert {c.color.name() for c in layer.renderer().classes()} == set(colours(analyst))
    order = [node.name() for node in QgsProject.instance().layerTreeRoot().findLayers()]
    assert order == ["Training", "Class map", "image"]
    assert panel.finish.report_button.isVisible()
    assert "forêt <b>" in report_text(panel.finish.report)
    assert panel.preview.overlay.files is None
    analyst.draw(14, 70, 20, 80)
    analyst.settle()
    assert panel.preview.overlay.files and layer not in analyst.canvas.layers()
    analyst.undo()

    import processing

    (command,) = [line for line in history() if str(tmp_path / "training.gpkg") in line]
    QgsProject.instance().removeMapLayer(panel.inputs.layer)
    repeated = eval(command, {"processing": processing})
    np.testing.assert_array_equal(read(repeated["OUTPUT"]), before)


def test_the_preview_does_not_cover_a_result_from_the_toolbox(analyst):
    import processing

    image = write_raster(stripes())
    analyst.open_image(image)
    for name, left in (("forest", 10), ("water", 40)):
        analyst.add_class(name)
        analyst.draw(5, left, 11, left + 10)
    analyst.settle()
    assert analyst.panel.preview.overlay.files
    processing.runAndLoadResults("canopymap:pca", {"INPUT": image, "OUTPUT": "TEMPORARY_OUTPUT"})
    analyst.settle()
    assert analyst.panel.preview.overlay.files is None


def test_the_preview_is_the_final_map_of_a_real_scene_with_unsaved_sites(analyst):
    analyst.panel.finish.preset.setCurrentText("balanced")
    analyst.open_image(IMAGE)
    saved = QgsVectorLayer(POLYGONS)
    rows = [(each.geometry().asWkt(), each["class"]) for each in saved.getFeatures()]
    layer = analyst.open_sites(scratch_layer(rows, crs="EPSG:3358"))
    analyst.look_at(100, 90, 300, 390)
    analyst.click(analyst.panel.drawing.draw_button)
    analyst.draw(200, 200, 210, 210)
    analyst.draw(150, 300, 160, 310)
    analyst.settle()
    dataset = gdal.Open(analyst.panel.preview.overlay.files.paths["classes"])
    part, (x, size, _, y, _, _) = dataset.ReadAsArray(), dataset.GetGeoTransform()
    extent = analyst.image.extent()
    top, left = round((extent.yMaximum() - y) / size), round((x - extent.xMinimum()) / size)
    assert abs(top - 100) <= 1 and abs(left - 90) <= 1
    whole = read(classified(analyst).source())
    np.testing.assert_array_equal(whole[top:, left:][: part.shape[0], : part.shape[1]], part)
    assert layer.isModified(), "the analyst's own layer is never saved unasked"


def test_the_wand_grows_within_a_stripe_and_undo_takes_it_back(trained):
    trained.press("2")
    trained.click(trained.panel.drawing.wand_button)
    trained.click_map(18, 32)
    trained.settle()
    (grown,) = trained.layer.editBuffer().addedFeatures().values()
    assert grown["class"] == "b"
    assert grown.geometry().area() > 30 * 100
    assert QgsGeometry.fromWkt(box(0, 30, 60, 60)).contains(grown.geometry())
    assert trained.table()[1][1] == "4"
    trained.undo()
    assert trained.table()[1][:3] == ("b", "3", "180")
    trained.look_at(-60, -90, 60, 90)
    trained.click_map(-20, -20)
    trained.settle()
    assert "no value there" in trained.message()


def test_sites_land_in_place_when_map_image_and_layer_have_three_crss(analyst):
    analyst.open_image(write_raster(stripes()))
    layer = scratch_layer([], crs="EPSG:4326")
    layer.setRenderer(QgsNullSymbolRenderer())
    analyst.open_sites(layer)
    analyst.canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    analyst.look_at(0, 0, 60, 90)
    analyst.add_class("oak")
    analyst.draw(5, 10, 11, 20)
    analyst.add_class("ash")
    analyst.click(analyst.panel.drawing.wand_button)
    analyst.click_map(30, 45)
    analyst.settle()
    assert [row[:3] for row in analyst.table()] == [("oak", "1", "60"), ("ash", "1", "100")]
    assert "before CanopyMap" in layer.styleManager().styles(), "a style of one's own is kept"


def test_points_are_drawn_with_one_click(analyst):
    analyst.open_image(write_raster(stripes()))
    analyst.open_sites(scratch_layer([], geometry="Point"))
    analyst.add_class("oak")
    analyst.click_map(5, 5)
    analyst.settle()
    assert analyst.table() == [("oak", "1", "1", "–")]
    assert not analyst.panel.drawing.wand_button.isEnabled()


def test_a_newer_edit_cancels_the_older_run(trained):
    shown = []
    trained.panel.session.previewed.connect(shown.append)
    for name, top in (("d", 14), ("e", 34)):
        trained.add_class(name)
        trained.draw(top, 10, top + 6, 20)
        wait_until(lambda: trained.panel.session.training.busy)
    trained.settle()
    assert [files.legend.names for files in shown] == [["a", "b", "c", "d", "e"]]


def test_edits_made_with_qgis_itself_retrain(trained):
    layer = trained.layer
    layer.startEditing()
    for feature in layer.getFeatures("class = 'c'"):
        layer.changeAttributeValue(feature.id(), 0, "A ")
    trained.settle()
    assert [row[1] for row in trained.table()] == ["6", "3"]
    assert previewed(trained)[38, [15, 45, 75]].tolist() == [1, 2, 1]
    layer.rollBack()
    trained.settle()
    assert previewed(trained)[38, [15, 45, 75]].tolist() == [1, 2, 3]
    layer.setSubsetString("class = 'a'")
    trained.settle()
    assert trained.panel.preview.overlay.files is None


def test_classes_are_recoloured_renamed_merged_and_deleted_with_undo(trained):
    classes = trained.panel.class_list
    trained.panel.preview.opacity.setValue(100)
    classes.colour_button.setColor(QColor("#123456"))
    trained.settle()
    assert trained.colours_seen(MIDDLES[0]) == ["#123456"]
    start = trained.table(), colours(trained)

    def rename(name):
        trained.click(classes.rename_button)
        trained.type_into(classes.table.findChild(QLineEdit), name)
        flush()
        trained.settle()

    rename("B")
    assert "already a class" in trained.message()
    rename("oak")
    assert [row[:2] for row in trained.table()] == [("oak", "3"), ("b", "3"), ("c", "3")]
    assert trained.colours_seen(MIDDLES[0]) == ["#123456"]
    trained.press("3")
    menu = classes.merge_button.menu()
    menu.popup(classes.pos())
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(menu.actions()[0]).center())
    trained.settle()
    assert [row[:3] for row in trained.table()] == [("oak", "6", "360"), ("b", "3", "180")]
    trained.press("2")
    trained.click(classes.delete_button)
    trained.settle()
    assert [each["class"] for each in trained.layer.getFeatures()] == ["oak"] * 6
    for _ in range(3):
        trained.undo()
    assert (trained.table(), colours(trained)) == start


def test_a_numeric_field_keeps_its_codes_and_gains_names(analyst):
    analyst.open_image(write_raster(stripes()))
    layer = analyst.open_sites(scratch_layer(stripe_sites((0, 311)), ["code:integer"]))
    assert analyst.panel.inputs.layer is None, "sites never go into a layer picked at random"
    analyst.panel.inputs.layer_box.setLayer(layer)
    assert "Pick the field" in analyst.panel.hint.text()
    QTest.keyClick(analyst.panel.inputs.field_box, Qt.Key.Key_Down)
    analyst.settle()
    analyst.add_class("larch")
    analyst.draw(5, 70, 11, 80)
    analyst.settle()
    assert classes_of(classified(analyst).source()) == {0: "0", 311: "311", 312: "larch"}


def test_the_preview_follows_the_view_in_any_crs_and_rotation(trained):
    bar = trained.panel.preview
    bar.opacity.setValue(100)
    trained.look_at(20, 30, 40, 60)
    trained.settle()
    assert previewed(trained).shape[1] in (30, 31, 32)
    trained.canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    trained.canvas.setRotation(30)
    trained.look_at(-20, -20, 80, 110)
    trained.settle()
    assert trained.colours_seen(*MIDDLES) == colours(trained)
    QTest.keyClick(bar.shows, Qt.Key.Key_Down)
    trained.settle()
    sure = QColor(trained.colours_seen(MIDDLES[1])[0])
    assert sure.green() > 200 and sure.blue() < 110
    trained.press("v")
    assert bar.overlay.item.pixmap().isNull()


@pytest.mark.parametrize("transform", [None, (0, 8, 6, 0, 6, -8), (5, 0.001, 0, 45, 0, 0.001)])
def test_the_preview_lies_on_an_unplaced_rotated_or_south_up_image(analyst, transform):
    crs = transform and ("EPSG:4326" if transform[0] else "EPSG:32631")
    analyst.open_image(write_raster(stripes(), transform=transform, crs=crs))
    transform = transform or (0, 1, 0, 0, 0, -1)
    layer = scratch_layer(stripe_sites(transform=transform))
    layer.setCrs(analyst.image.crs())
    analyst.place = lambda row, column: QgsPointXY(*gdal.ApplyGeoTransform(transform, column, row))
    analyst.open_sites(layer)
    analyst.panel.preview.opacity.setValue(100)
    assert analyst.colours_seen(*MIDDLES) == colours(analyst)


def test_a_far_view_is_rough_and_says_so(analyst, monkeypatch):
    monkeypatch.setattr(preview, "EXACT_PIXELS", 2 * 128**2)
    monkeypatch.setattr(preview, "ROUGH_PIXELS", 128**2)
    image = np.tile(stripes(), (1, 5, 3))
    image[:, 200:] = 0
    analyst.open_image(write_raster(image, nodata=0))
    analyst.open_sites(scratch_layer(stripe_sites()))
    assert "1 pixel in 4" in analyst.panel.preview.note.text()
    analyst.panel.preview.opacity.setValue(100)
    assert analyst.colours_seen((150, 195), (150, 225), (150, 255)) == colours(analyst)
    assert not previewed(analyst)[51:].any()
    analyst.look_at(0, 0, 60, 90)
    analyst.settle()
    assert not analyst.panel.preview.note.isVisible()


def test_draw_here_goes_to_what_was_never_drawn_and_then_moves_on(analyst):
    image = np.tile(stripes()[:, :, :60], (1, 4, 4))
    image[:, 150:180, 160:200] = stripes()[:, :30, 60:][:, :, np.arange(40) % 30]
    analyst.open_image(write_raster(image))
    analyst.open_sites(scratch_layer(stripe_sites("ab")))
    places = []
    for _ in range(2):
        analyst.click(analyst.panel.draw_here)
        analyst.settle()
        places.append(analyst.canvas.center())
    assert QgsGeometry.fromWkt(box(149, 159, 181, 201)).contains(places[0])
    assert places[0] != places[1]
    assert analyst.panel.marker.frames[0].asGeometry().contains(places[1])


def test_a_mislabelled_site_is_listed_and_a_click_goes_there(analyst):
    analyst.open_image(write_raster(stripes()))
    wrong = box(14, 70, 20, 80)
    analyst.open_sites(scratch_layer([*stripe_sites(), (wrong, "a"), (box(99, 0, 105, 9), "b")]))
    panel = analyst.panel
    panel.tabs.setCurrentIndex(1)
    listed = panel.checks.list
    assert listed.item(0).text() == "a that looks like c"
    assert "off the image" in listed.item(listed.count() - 1).text()
    QTest.mouseClick(listed.viewport(), LEFT, pos=listed.visualItemRect(listed.item(0)).center())
    assert analyst.canvas.center().distance(analyst.place(17, 75)) < 1
    analyst.click(panel.checks.relabel_button)
    analyst.settle()
    assert [row[1] for row in analyst.table()] == ["3", "4", "4"]
    assert not panel.review.suspects
    analyst.undo()
    listed.setCurrentRow(0)
    analyst.click(panel.checks.delete_button)
    analyst.settle()
    assert [row[1] for row in analyst.table()] == ["3", "4", "3"]


def test_the_plots_show_each_class(trained):
    panel = trained.panel
    panel.tabs.setCurrentIndex(2)
    drawn = stripes()[:, [*range(5, 11), *range(25, 31), *range(45, 51)], 40:50]
    np.testing.assert_allclose(panel.review.means[1], drawn.mean(axis=(1, 2)), rtol=1e-5)
    under_legend = panel.plots.plot.fontMetrics().height() + 4
    for _ in range(2):
        picture = panel.plots.plot.grab().toImage()
        rows, columns = range(under_legend, picture.height()), range(picture.width())
        seen = {picture.pixelColor(x, y).hue() for y in rows for x in columns}
        assert {QColor(colour).hue() for colour in colours(trained)} <= seen
        QTest.keyClick(panel.plots.kind, Qt.Key.Key_Down)


def test_a_single_classifier_previews_maps_and_comes_back_with_the_project(analyst, tmp_path):
    panel, project = analyst.panel, QgsProject.instance()
    methods = panel.finish.preset
    assert [methods.itemText(i) for i in range(methods.count())] == [
        *PRESETS,
        "",
        "detect one species",
        "",
        *CLASSIFIERS,
    ]
    methods.setCurrentText("gradient boosting")
    analyst.open_image(write_raster(stripes(), tmp_path / "image.tif"))
    sites = saved(scratch_layer(stripe_sites()), tmp_path / "sites.gpkg")
    analyst.open_sites(QgsVectorLayer(sites, "sites"))
    before = previewed(analyst)
    assert np.mean(before == STRIPES_TRUTH) > 0.9

    np.testing.assert_array_equal(read(classified(analyst).source()), before)
    assert "canopymap:gradientboosting" in report_text(panel.finish.report)

    assert project.write()
    project.clear()
    analyst.settle()
    assert methods.currentText() == "balanced"
    assert project.read(str(tmp_path / "project.qgs"))
    analyst.settle()
    assert methods.currentText() == "gradient boosting"
    np.testing.assert_array_equal(previewed(analyst), before)


def test_the_state_and_the_sites_come_back_with_the_project(analyst, tmp_path):
    panel, project = analyst.panel, QgsProject.instance()
    analyst.open_image(write_raster(stripes(), tmp_path / "a.tif"))
    for name, left in (("oak", 10), ("ash", 40)):
        analyst.add_class(name)
        analyst.draw(5, left, 11, left + 10)
    analyst.add_class("not drawn yet")
    panel.finish.output.setFilePath(str(tmp_path / "map.tif"))
    panel.preview.opacity.setValue(35)
    analyst.settle()
    before = analyst.table(), colours(analyst)
    assert project.write()
    assert "./map.tif" in (tmp_path / "project.qgs").read_text()
    project.clear()
    analyst.settle()
    assert (analyst.table(), panel.preview.opacity.value()) == ([], 60)
    assert project.read(str(tmp_path / "project.qgs"))
    analyst.settle()
    assert (analyst.table(), colours(analyst)) == before
    assert panel.finish.preset.currentText() == "bands only"
    assert panel.preview.opacity.value() == 35
    assert Path(panel.finish.output.filePath()) == tmp_path / "map.tif"


@pytest.mark.parametrize(
    ("stored", "opacity"),
    [
        ('{"version": 1, "opacity": 20, "preset": "gone", "added later": 1}', 20),
        ('{"version": 1, "opacity": "high", "image": 3}', 60),
        ("[damaged", 60),
        ('{"version": 2, "opacity": 20}', 60),
    ],
)
def test_any_stored_state_opens_and_a_newer_one_is_kept(analyst, tmp_path, stored, opacity):
    other, project = QgsProject(), QgsProject.instance()
    other.writeEntry("CanopyMap", "panel", stored)
    other.write(str(tmp_path / "other.qgs"))
    project.read(str(tmp_path / "other.qgs"))
    assert analyst.panel.preview.opacity.value() == opacity
    analyst.panel.preview.opacity.setValue(77)
    project.write()
    written, newer = json.loads(project.readEntry("CanopyMap", "panel")[0]), ": 2," in stored
    assert (written["version"], written["opacity"]) == ((2, 20) if newer else (1, 77))
    assert ("newer CanopyMap" in analyst.message()) == newer


@pytest.mark.parametrize("stage", ["preview", "classify"])
@pytest.mark.parametrize("event", ["remove image", "remove sites", "close project", "unload"])
def test_leaving_mid_run_is_safe_and_loses_no_site(analyst, tmp_path, event, stage):
    panel, project = analyst.panel, QgsProject.instance()
    analyst.open_image(write_raster(stripes()))
    for name, left in (("oak", 10), ("ash", 40)):
        analyst.add_class(name)
        analyst.draw(5, left, 11, left + 10)
    wait_until(lambda: panel.session.trainable)
    if stage == "classify":
        analyst.click(panel.finish.button)
    analyst.click_map(30, 30)  # a polygon is half drawn, too
    assert panel.session.busy
    if event == "unload":
        analyst.menu.remove()
        analyst.menu = None
    elif event == "close project":
        project.clear()
    else:
        project.removeMapLayer(analyst.image if event == "remove image" else panel.inputs.layer)
    wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())
    if analyst.menu:
        analyst.settle()
        assert panel.preview.overlay.item.pixmap().isNull()
    finished = stage == "classify" and event.startswith("remove")
    assert len(project.mapLayersByName("Class map")) == finished
    project.clear()
    saved = QgsVectorLayer(str(tmp_path / "training.gpkg"))
    assert [each["class"] for each in saved.getFeatures()] == ["oak", "ash"]


def test_a_failed_or_cancelled_run_says_so_and_adds_nothing(trained):
    finish = trained.panel.finish
    trained.click(finish.button)
    trained.click(finish.button)
    trained.settle()
    assert (trained.message(), finish.button.text()) == ("", "Classify image")
    finish.output.setFilePath(trained.image.source())
    trained.click(finish.button)
    trained.settle()
    assert "input" in trained.message()
    assert len(QgsProject.instance().mapLayers()) == 2


def test_sites_off_the_image_get_the_tools_own_message(analyst):
    analyst.open_image(write_raster(stripes()))
    analyst.open_sites(scratch_layer([(box(5, 5, 9, 9), "a"), (box(100, 5, 109, 9), "b")]))
    assert "Class 'b' has no pixel left: 1 feature off the image" in analyst.panel.hint.text()


def test_long_names_leave_it_under_320_pixels_wide(analyst):
    analyst.open_image(write_raster(stripes(), names=["x" * 90 + n for n in "123"]))
    analyst.image.setName("y" * 200)
    analyst.open_sites(scratch_layer(stripe_sites(["z" * 120, "b", "c"])))
    classified(analyst)
    analyst.panel.plots.kind.setCurrentIndex(1)
    flush()
    for widget in (analyst.panel, analyst.panel.widget().widget()):
        assert widget.minimumSizeHint().width() <= 320
