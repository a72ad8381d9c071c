"""Totals by compartment, from a map and field plots."""

import csv

import numpy as np
import processing
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qgis.core import QgsProcessingException
from scipy import stats
from stand_support import columns_of
from support import TRANSFORM, box, read, report_text, run, scratch_layer, temporary, write_raster
from tables import point

from canopymap.algorithms.stands.estimation import Sample, estimate_means

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.gamma(9, 30, (60, 90))
MAP = (0.7 * TRUTH + RANDOM.normal(0, 20, TRUTH.shape)).astype(np.float32)
CELLS = np.column_stack(np.divmod(RANDOM.choice(TRUTH.size, 60, replace=False), 90)).tolist()
ROWS = [(point(row, column), round(float(TRUTH[row, column]), 2)) for row, column in CELLS]


def plots_of(rows, kind="double"):
    return scratch_layer(rows, [f"volume:{kind}"], "Point")


def zones_of(*boxes):
    return scratch_layer([(box(*edges), f"c{n}") for n, edges in enumerate(boxes)], ["name:string"])


def totals(plots=None, values=MAP, transform=TRANSFORM, **more):
    given = {"PLOTS": plots_of(ROWS) if plots is None else plots, "FIELD": "volume"}
    if "INPUT" not in more:
        given["INPUT"] = write_raster(values, transform=transform)
    return run("inventorytotals", **given, **more)


def multiplier(count, errors):
    """Student's t, widened for skewness as the manual says."""
    return stats.t.ppf(0.975, count - 1) * (1 + 1.08 * stats.skew(errors) ** 2 / count)


def textbook(left=0, right=90, mapped_to=90):
    """The total and its margin, for the map's columns from `left` to `right`."""
    errors = [v - MAP[r, c] for (r, c), (_, v) in zip(CELLS, ROWS) if left <= c < right]
    everywhere = [v - MAP[r, c] for (r, c), (_, v) in zip(CELLS, ROWS) if c < mapped_to]
    hectares, margin = 0.6 * (right - left), multiplier(len(errors), everywhere) * stats.sem(errors)
    return hectares * (MAP[:, left:right].mean() + np.mean(errors)), hectares * margin


def figures(result):
    return pytest.approx((result["TOTAL"], result["MARGIN"]), 1e-5)


def test_the_published_example_of_grisons(data):
    """Hill, Massey and Mandallaz, 'The R package forestinventory': the exhaustive global estimator
    gives 376.7426 m³/ha, with an external variance of 202.5602.
    """
    with open(data / "swiss_inventory" / "grisons.csv", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["phase_id_2p"] == "2"]
    x = np.array([[1, *(r[k] for k in ("mean", "stddev", "max", "q75"))] for r in rows], float)
    volume = np.array([row["tvol"] for row in rows], float)
    coefficients = np.linalg.lstsq(x, volume, rcond=None)[0]
    # A map of the regression at the plots, whose other half gives it the published true means.
    fitted, mean = x @ coefficients, coefficients @ [1, 11.39, 8.84, 32.68, 18.03]
    values = np.array([fitted, np.full(67, 2 * mean - fitted.mean())])
    result = totals(plots_of([(point(0, n), v) for n, v in enumerate(volume.tolist())]), values)
    assert result["TOTAL"] / 1.34 == pytest.approx(376.7426, abs=1e-4)
    assert columns_of(result)["mean_se"] ** 2 == pytest.approx([202.5602], abs=3e-4)
    assert result["MARGIN"] / 1.34 == pytest.approx(stats.t.ppf(0.975, 66) * 202.5602**0.5, 0.01)


def test_compartments_with_enough_plots_get_the_textbook_estimator():
    assert textbook() == figures(totals())
    result = totals(ZONES=zones_of((0, 0, 60, 40), (0, 40, 60, 90)), REPORT=temporary("r.html"))
    found, wanted = columns_of(result), np.array([textbook(0, 40), textbook(40, 90)])
    assert (found["compartment"], found["method"]) == (["c0", "c1"], ["own plots"] * 2)
    np.testing.assert_allclose(found["total"], wanted[:, 0], 1e-5)
    np.testing.assert_allclose(found["total_high"] - found["total"], wanted[:, 1], 1e-5)
    np.testing.assert_allclose(found["mean_low"] * [24, 30], found["total_low"], 1e-5)
    assert result["MARGIN"] == pytest.approx(np.hypot(*wanted[:, 1]), 0.03)
    assert f"{result['TOTAL']:,.0f} ± {result['MARGIN']:,.0f} total" in report_text(
        result["REPORT"]
    )


@settings(max_examples=8)
@given(st.lists(st.floats(0.5, 89.5), min_size=1, max_size=14))
def test_any_compartments_have_true_areas_and_add_up_to_the_total(cuts):
    edges = np.unique(np.round([0, *cuts, 90], 1)).tolist()
    result = totals(ZONES=zones_of(*((0, a, 60, b) for a, b in zip(edges, edges[1:]))))
    found, sums = columns_of(result), np.append(0, np.cumsum(MAP.sum(axis=0, dtype=float)))
    np.testing.assert_allclose(found["hectares"], 0.6 * np.diff(edges), atol=0.21)
    wanted = np.diff(np.interp(edges, np.arange(91), sums)) / 100
    np.testing.assert_allclose(found["map_mean"] * found["hectares"], wanted, atol=45)
    assert np.nansum(found["total"]) == pytest.approx(result["TOTAL"])
    assert found["plots"].sum() == 60
    assert [method == "own plots" for method in found["method"]] == list(found["plots"] >= 6)


def test_intervals_hold_the_truth_from_a_biased_map():
    random, hits = np.random.default_rng(0), [[], [], []]
    for _ in range(300):
        zone = np.sort(random.choice(15, 4000, p=np.arange(1, 16) / 120))
        seen = random.gamma(16, 1 / 16, zone.size) * random.uniform(150, 450, 15)[zone]
        truth, areas = seen * random.gamma(25, 1 / 25, zone.size), np.bincount(zone)
        mapped = seen * random.normal(0.7, 0.1, 15)[zone]
        at = random.integers(zone.size, size=70)
        sample = Sample(mapped[at], (truth - mapped)[at], zone[at], np.arange(70))
        each, whole, is_direct = estimate_means(sample, np.bincount(zone, mapped) / areas, areas)
        holds = np.abs(each.mean - np.bincount(zone, truth) / areas) <= each.margin
        hits[0].append(abs(whole.mean - truth.mean()) <= whole.margin)
        hits[1] += holds[is_direct].tolist()
        hits[2] += holds[~is_direct].tolist()
    assert [np.mean(found) for found in hits] == pytest.approx([0.95] * 3, abs=0.03)


def test_plots_as_users_save_them_give_the_clean_result():
    extra = [(None, 99999), (point(3, 500), 5), (point(4, 4), None), (point(5, 5), -9999), ROWS[0]]
    typed = [(wkt, "NA" if v is None else str(v).replace(".", ",")) for wkt, v in ROWS + extra]
    moved = {"INPUT": plots_of(typed, "string"), "TARGET_CRS": "EPSG:4326", "OUTPUT": "memory:"}
    result = totals(processing.run("native:reprojectlayer", moved)["OUTPUT"])
    assert textbook() == figures(result)
    for said in ("no geometry", "off the map", "no value in 'volume'", "-9999", "in 1 row"):
        assert said in result["log"]


def test_nodata_has_no_area_and_no_plots_but_zero_has():
    values = np.where(np.arange(90) < 50, MAP, np.nan)
    result = totals(values=values, ZONES=zones_of((0, -30, 60, 70), (0, 70, 60, 90)))
    found = columns_of(result)
    assert textbook(0, 50, 50) == figures(result)
    assert found["method"] == ["own plots", "no data"]
    assert found["data_share"].tolist() == [0.5, 0]
    assert "plots mostly on nodata" in result["log"]
    cleared = np.pad(MAP[5:-5, 5:-5], 5)
    declared, bare = totals(INPUT=write_raster(cleared, nodata=np.nan)), totals(values=cleared)
    assert columns_of(declared)["hectares"] == pytest.approx([54])
    assert columns_of(bare)["hectares"] == pytest.approx([40]) and "Fill value" in bare["log"]


def test_a_plot_on_a_fine_map_needs_its_radius():
    fine = np.kron(MAP, np.ones((10, 10), np.float32))
    given = {"values": fine, "transform": (500000, 1, 0, 5000000, 0, -1)}
    assert textbook() == figures(totals(**given, PLOT_RADIUS=4.5))
    with pytest.raises(QgsProcessingException, match="Plot radius"):
        totals(**given)


def test_clusters_are_found_and_count_once():
    corners = [(row, column) for row in range(2, 60, 18) for column in range(2, 90, 18)]
    errors = np.random.default_rng(1).normal(0, 30, len(corners))
    rows = [
        (point(r + down, c + across), float(MAP[r + down, c + across] + error), n)
        for n, ((r, c), error) in enumerate(zip(corners, errors))
        for down, across in np.ndindex(2, 2)
    ]
    plots = scratch_layer(rows, ["volume:double", "tract:integer"], "Point")
    wanted = 54 * (MAP.mean() + errors.mean()), 54 * multiplier(20, errors) * stats.sem(errors)
    assert wanted == figures(totals(plots))
    assert wanted == figures(totals(plots, GROUP="tract"))


def test_plots_that_trained_the_map_get_its_held_out_error():
    image = write_raster(MAP + np.random.default_rng(2).normal(0, 60, (4, 60, 90)))
    recipe, model = temporary("r.canopymodel"), temporary("m.canopymodel")
    table = run("standfeatures", INPUT=image, STANDS=plots_of(ROWS), MODEL=recipe)["OUTPUT"]
    given = {"TARGET": "volume", "RECIPE": recipe, "LEARNER": ["extra trees"], "FOLDS": 3}
    rmse = run("regression", INPUT=table, MODEL=model, **given)["RMSE"]
    mapped = run("applymodel", INPUT=image, MODEL=model)["OUTPUT"]
    result, naive = totals(INPUT=mapped), totals(INPUT=mapped, HELD_OUT_RMSE=0)
    assert result["TOTAL"] == pytest.approx(naive["TOTAL"])
    assert columns_of(result)["mean_se"] == pytest.approx([rmse / 60**0.5])
    assert naive["MARGIN"] < 0.8 * result["MARGIN"]
    others = plots_of([(wkt, volume + 0.5) for wkt, volume in ROWS])
    assert totals(others, INPUT=mapped)["MARGIN"] == pytest.approx(naive["MARGIN"])


def test_coarse_cells_count_only_where_the_forest_is():
    forest = np.add(*np.indices(MAP.shape)) % 30 < 19
    image, mask = write_raster(MAP), write_raster(forest.astype(np.uint8))
    recipe, model = temporary("r.canopymodel"), temporary("m.canopymodel")
    plots = plots_of([row for row, cell in zip(ROWS, CELLS) if forest[tuple(cell)]])
    table = run("standfeatures", INPUT=image, STANDS=plots, PLOT_RADIUS=39, MODEL=recipe)["OUTPUT"]
    given = {"TARGET": "volume", "RECIPE": recipe, "LEARNER": ["ridge"], "FOLDS": 2}
    run("regression", INPUT=table, MODEL=model, **given)
    mapped = run("applymodel", INPUT=image, MODEL=model, MASK=mask)["OUTPUT"]
    wanted = np.kron(read(mapped), np.ones((7, 7)))[:60, :90][forest]
    for more in ({}, {"MASK": mask, "ZONES": zones_of((0, 0, 60, 90))}):
        found = columns_of(totals(plots, INPUT=mapped, **more))
        assert found["hectares"] == pytest.approx([wanted.size / 100])
        assert found["map_mean"] == pytest.approx([wanted.mean()])
    assert "forest's mask" in totals(plots, INPUT=mapped, ZONES=zones_of((0, 0, 60, 90)))["log"]


def test_a_map_that_fits_the_plots_exactly_is_questioned():
    assert "fits the plots almost exactly" in totals(values=TRUTH)["log"]
    with pytest.raises(QgsProcessingException, match="passes exactly through the plots"):
        totals(values=TRUTH, HELD_OUT_RMSE=50)


REFUSED = {
    "has 2 plots with a value": lambda: totals(plots_of(ROWS[:2])),
    "same unit per hectare": lambda: totals(plots_of([(wkt, v / 20) for wkt, v in ROWS])),
    "holds '31 m3' in row 1, which is not a number. Correct it.$": lambda: totals(
        plots_of([(ROWS[0][0], "31 m3")], "string")
    ),
    "has 2 bands": lambda: totals(values=np.array([MAP, MAP])),
    "overlap on 11.11%.*c1": lambda: totals(ZONES=zones_of((0, 0, 60, 50), (0, 40, 60, 90))),
    "No compartment lies on data": lambda: totals(ZONES=zones_of((0, 200, 60, 250))),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(message):
    with pytest.raises(QgsProcessingException, match=message):
        REFUSED[message]()
