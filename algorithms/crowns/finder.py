"""The base class of the tree finders, and their result."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..raster.grid import Grid
from ..raster.scene import Scene
from ..raster.window import Window
from .delineation import Crowns


class Found(NamedTuple):
    """The trees of a block. Positions are cells of the block, and `accepted` marks the real trees.

    The others only stop their neighbours from growing into their cells. `valid` marks the cells
    with a value.
    """

    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray
    accepted: np.ndarray
    crowns: Crowns
    valid: np.ndarray


class TreeFinder:
    """Finds trees on `grid`. Those whose tops lie `margin` cells inside a block are final."""

    grid: Grid
    margin: int
    # The grid of the image, which may have other cells.
    image_grid: Grid

    @property
    def cell_area(self) -> float:
        """The area of a cell, in the image's pixels."""
        return self.image_grid.window.pixels / self.grid.window.pixels

    def find(self, block: Window) -> Found:
        raise NotImplementedError

    def searched(self, valid: np.ndarray, block: Window) -> np.ndarray:
        """The cells of a block that count as area, given those with a value."""
        return valid

    def block_for(self, tile: Window) -> Window:
        return tile.grown(self.margin).clipped(self.grid.window.grown(1))


class NoTreeFinder(TreeFinder):
    """For an image that shows nothing like a tree. It still tells which area was searched."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self.grid, self.image_grid, self.margin = scene, scene.grid, scene.grid, 0

    def find(self, block: Window) -> Found:
        valid = ~np.isnan(self._scene.read([*self._scene.bands][:1], block)[0])
        none = np.zeros(0, int)
        crowns = Crowns(np.zeros(block.shape, np.int32), none.reshape(0, 4), none)
        return Found(none, none, none, none > 0, crowns, valid)
