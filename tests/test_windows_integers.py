"""Pixel numbers beyond 2³¹, with the 32-bit integers that numpy 1 makes by default on Windows."""

import numpy as np
import pytest

from canopymap.algorithms.arrays import by_cell
from canopymap.algorithms.raster.grid import Grid
from canopymap.algorithms.raster.window import Window
from canopymap.algorithms.stands import stand_map
from canopymap.algorithms.stands.compartments import Compartments

SIDE = 60_000
GRID = Grid(SIDE, SIDE, (0.0, 1.0, 0.0, 0.0, 0.0, -1.0))


@pytest.fixture(autouse=True)
def _narrow_integers(monkeypatch):
    def narrowed(make):
        def call(*arguments, **options):
            made = make(*arguments, **options)
            is_default = made.dtype == np.int64 and "dtype" not in options
            fits = is_default and np.array_equal(made, made.astype(np.int32))
            return made.astype(np.int32) if fits else made

        return call

    for name in ("arange", "array"):
        monkeypatch.setattr(np, name, narrowed(getattr(np, name)))


def test_a_whole_map_is_one_compartment_down_to_its_last_pixel():
    runs = Compartments.whole(GRID).runs
    assert runs.stop[-1] == SIDE**2
    corner = runs.in_window(Window(SIDE - 2, SIDE - 3, SIDE, SIDE), SIDE)
    assert (corner.start.tolist(), corner.stop.tolist()) == ([0, 3], [3, 6])


def test_the_last_cell_of_a_stand_map_ends_at_the_last_pixel():
    runs = stand_map._cell_runs(Window(5999, 5999, 6000, 6000), 10, GRID)
    assert (runs.start[0], runs.stop[-1]) == ((SIDE - 10) * SIDE + SIDE - 10, SIDE**2)


def test_pixels_far_below_each_other_lie_in_different_cells():
    cells = by_cell(np.array([0, 5000, 3]), np.array([7, 7, 9]), 256)
    assert [cell.tolist() for cell in cells] == [[0, 2], [1]]
