"""Rectangles of pixels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    """Rows top..bottom-1 and columns left..right-1 of a grid. It may reach past the edges."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, rows: np.ndarray, columns: np.ndarray) -> Window:
        """The smallest window that contains these pixels."""
        return cls(*map(int, (rows.min(), columns.min(), rows.max() + 1, columns.max() + 1)))

    @property
    def height(self) -> int:
        return max(self.bottom - self.top, 0)

    @property
    def width(self) -> int:
        return max(self.right - self.left, 0)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def pixels(self) -> int:
        return self.height * self.width

    def grown(self, margin: int) -> Window:
        top, left, bottom, right = self
        return Window(top - margin, left - margin, bottom + margin, right + margin)

    def shifted(self, rows: int, columns: int) -> Window:
        top, left, bottom, right = self
        return Window(top + rows, left + columns, bottom + rows, right + columns)

    def clipped(self, other: Window) -> Window:
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Window(top, left, min(self.bottom, other.bottom), min(self.right, other.right))

    def holds(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Whether each of these positions lies in the window."""
        return (
            (rows >= self.top)
            & (rows < self.bottom)
            & (columns >= self.left)
            & (columns < self.right)
        )

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that covers `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)

    def split(self, height: int, width: int) -> list[Window]:
        """Pieces that cover this window exactly, row by row."""
        return [
            Window(top, left, top + height, left + width).clipped(self)
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
        ]

    def sample_squares(self, side: int) -> list[Window]:
        """Up to nine squares of `side` pixels, spread evenly over this window and clipped to it."""
        tops, lefts = (
            sorted({max(length - side, 0) * sixth // 6 for sixth in (1, 3, 5)})
            for length in self.shape
        )
        square = Window(0, 0, side, side).shifted(self.top, self.left)
        return [square.shifted(top, left).clipped(self) for top in tops for left in lefts]

    def cells(self, height: int, width: int = 0) -> list[Window]:
        """The cells of a fixed grid that this window touches. They are square by default."""
        width = width or height
        return [
            Window(top, left, top + height, left + width)
            for top in range(self.top // height * height, self.bottom, height)
            for left in range(self.left // width * width, self.right, width)
            if self.pixels
        ]
