"""Plots given as points, percentiles, and the scores that an inventory quotes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qgis.core import (
    QgsDistanceArea,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProject,
)
from qgis.gui import QgsGui, QgsProcessingContextGenerator, QgsProcessingGui
from stand_support import columns_of, inventory, train
from support import UTM, box, report_text, run, scratch_layer, temporary, write_raster
from tables import point
from tool_calls import algorithm

from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.options import PERCENTILES
from canopymap.algorithms.stands import percentiles

FINE = (500000, 0.5, 0, 5000000, 0, -0.5)
HEIGHTS = np.random.default_rng(0).gamma(4, 4, (120, 120)).astype(np.float32)


def plots_at(cells, transform=FINE, crs=UTM, geometry="Point"):
    rows = [(point(*cell, transform), 100.0 + cell[0] * cell[1] % 37) for cell in cells]
    return scratch_layer(rows, ["volume:double"], geometry, crs)


def measure(plots, transform=FINE, crs=UTM, **more):
    image = write_raster(HEIGHTS, transform=transform, crs=crs, names=["height"])
    return run("standfeatures", INPUT=image, STANDS=plots, **more)


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        (FINE, UTM),
        ((3, 1e-5, 0, 60, 0, -1e-5), "EPSG:4326"),
        ((2e6, 2, 0, 7e5, 0, -3), "EPSG:2264"),
        ((500000, 0.4, 0.3, 5000000, 0.3, -0.4), UTM),
        ((1e6, 1, 0, 8e6, 0, 1), "EPSG:3857"),
    ],
)
def test_a_plot_is_a_circle_on_the_ground(transform, crs):
    plots, ruler = plots_at([(60, 50)], transform, crs), QgsDistanceArea()
    ruler.setSourceCrs(plots.crs(), QgsProject.instance().transformContext())
    ruler.setEllipsoid("EPSG:7030")

    def centre(row, column):
        return QgsPointXY(*map(float, point(row, column, transform)[6:-1].split()))

    near = [(row, column) for row in range(40, 81) for column in range(30, 71)]
    inside = [at for at in near if ruler.measureLine(centre(60, 50), centre(*at)) < 7.7]
    found = columns_of(measure(plots, transform, crs, PLOT_RADIUS=7.7))
    assert found["pixels"][0] == pytest.approx(len(inside), abs=4)
    assert found["height_mean"][0] == pytest.approx(np.mean([HEIGHTS[at] for at in inside]), 0.005)


def test_the_radius_is_asked_for_only_where_pixels_are_small():
    with pytest.raises(QgsProcessingException, match=r"only 0\.5 m wide.*PLOT_RADIUS"):
        measure(plots_at([(9, 7)]))
    with pytest.raises(QgsProcessingException, match="plot radius is -3"):
        measure(plots_at([(9, 7)]), PLOT_RADIUS=-3)
    coarse = (500000, 10, 0, 5000000, 0, -10)
    one_pixel = (
        measure(plots_at([(9, 7)]), PLOT_RADIUS=0),
        measure(plots_at([(9, 7)], coarse), coarse),
    )
    assert [columns_of(result)["height_mean"][0] for result in one_pixel] == [HEIGHTS[9, 7]] * 2


def test_a_model_measures_other_plots_with_its_own_radius():
    plots = plots_at([(row, column) for row in range(15, 110, 30) for column in range(15, 110, 20)])
    recipe, model = temporary("r.canopymodel"), temporary("m.canopymodel")
    statistics = ["mean", "95th percentile"]
    first = measure(plots, PLOT_RADIUS=5, STATISTICS=statistics, MODEL=recipe)
    train(first["OUTPUT"], PREDICTORS=[], RECIPE=recipe, MODEL=model, FOLDS=2)
    assert load_model(model).regression.names == ["height_mean", "height_p95"]
    image = write_raster(HEIGHTS, transform=FINE, names=["height"])
    applied = run("applyregression", INPUT=plots, MODEL=model, IMAGE=image)
    for again in (applied, measure(plots, RECIPE=recipe)):
        np.testing.assert_array_equal(
            columns_of(again)["height_p95"], columns_of(first)["height_p95"]
        )
    assert "Each cell is 17 × 17" in run("applymodel", INPUT=image, MODEL=model)["log"]


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([25_000, 1_000_000]))
def test_percentiles_are_numpys(seed, batch):
    random = np.random.default_rng(seed)
    values = random.gamma(4, 4, (2, 30, 700)).astype(np.float32)
    values[random.random(values.shape) < 0.1] = np.nan
    corners = random.integers([0, 0, 16, 505], [15, 500, 31, 701], (8, 4)).tolist()
    stands = scratch_layer([*((box(*corner), "a") for corner in corners), (None, "a")])
    image = write_raster(values, names=["red", "height"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(percentiles, "_PIXELS", batch)
        found = columns_of(
            run("standfeatures", INPUT=image, STANDS=stands, STATISTICS=[*PERCENTILES])
        )
    for level in PERCENTILES.values():
        wanted = [np.nanpercentile(values[1, t:b, left:r], level) for t, left, b, r in corners]
        np.testing.assert_allclose(found[f"height_p{level}"], [*wanted, np.nan], 1e-5)


def test_a_very_large_stand_gets_percentiles_from_a_sample(monkeypatch):
    monkeypatch.setattr(percentiles, "_PIXELS", 5000)
    stand = scratch_layer([(box(0, 0, 120, 120, FINE), "a")])
    found = columns_of(measure(stand, STATISTICS=["median"]))
    assert found["height_p50"][0] == pytest.approx(np.median(HEIGHTS), 0.03)


def test_the_report_gives_rmse_and_bias_in_per_cent():
    result = train(inventory(), REPORT=temporary("r.html"))
    found, text = columns_of(result), report_text(result["REPORT"])
    errors = 100 * (found["predicted"] - np.array(found["volume"], float))
    errors /= np.mean(inventory()["volume"])
    assert f"RMSE, {np.sqrt(np.mean(errors**2)):.1f} % of the mean" in text
    assert f"bias, {errors.mean():.1f} % of the mean" in text


class ProjectContext(QgsProcessingContextGenerator):
    def __init__(self):
        super().__init__()
        self.context = QgsProcessingContext()
        self.context.setProject(QgsProject.instance())

    def processingContext(self):
        return self.context


@pytest.mark.parametrize(("tool", "name"), [("regression", "TARGET"), ("inventorytotals", "FIELD")])
@pytest.mark.parametrize(("field", "offered"), [("volume", "volume"), ("biomass", "")])
def test_the_dialog_does_not_offer_the_id_as_the_target(tool, name, field, offered):
    layer, source = scratch_layer([], ["fid:integer", f"{field}:double"]), ProjectContext()
    chooser = algorithm(tool).parameterDefinition(name)
    parent = algorithm(tool).parameterDefinition(chooser.parentLayerParameterName())
    registry, kind = QgsGui.processingGuiRegistry(), QgsProcessingGui.WidgetType.Standard
    wrappers = [registry.createParameterWidgetWrapper(each, kind) for each in (parent, chooser)]
    QgsProject.instance().addMapLayer(layer)
    widgets = [wrapper.createWrappedWidget(source.context) for wrapper in wrappers]
    wrappers[0].setParameterValue(layer.id(), source.context)
    wrappers[1].registerProcessingContextGenerator(source)
    wrappers[1].postInitialize(wrappers)
    assert widgets[1].count() == 2
    assert (wrappers[1].parameterValue() or "") == offered
