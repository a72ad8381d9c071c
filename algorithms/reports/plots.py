"""Plots as inline SVG. The browser sets the text, so names in any script show as typed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .html import Html, join, tag

GREEN, RED, FAINT = "#3d8b57", "#c8403a", "#e0e6e2"


def svg(width: float, height: float, title: str, *shapes: object) -> Html:
    box = f"0 0 {width:.0f} {height:.0f}"
    return tag("svg", shapes, viewBox=box, width=round(width), role="img", aria_label=title)


def shortened(text: str, max_length: int = 40) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def text_width(text: str) -> float:
    """A generous guess, in pixels. East Asian characters are about twice as wide."""
    return sum(12.5 if ord(character) > 0x2E7F else 7.2 for character in text)


def bars(
    title: str, labels: Sequence[str], values: Sequence[float], captions: Sequence[str]
) -> Html:
    """Horizontal bars, each with its label before it and its caption after."""
    labels = [shortened(label) for label in labels]
    left, longest = max(map(text_width, labels)) + 10, max(*values, 1e-12)
    shapes = []
    for row, (label, value, caption) in enumerate(zip(labels, values, captions)):
        length, top = 360 * max(float(value), 0) / float(longest), 21 * row
        shapes += [
            tag("text", label, x=left - 6, y=top + 14, text_anchor="end"),
            tag("rect", x=left, y=top + 3, width=length, height=15, fill=GREEN),
            tag("text", caption, x=left + length + 5, y=top + 14),
        ]
    return svg(left + 430, 21 * len(labels) + 2, title, shapes)


def ranges(
    title: str,
    labels: Sequence[str],
    spans: Sequence[tuple[float, float, float]],
    crosses: Sequence[float],
) -> Html:
    """For each label, a dot on a line (low, value, high), and a cross to compare, unless it is NaN."""
    labels = [shortened(label, 64) for label in labels]
    left, bottom = max(map(text_width, labels)) + 14, 21 * len(labels) + 4
    known = [value for span in spans for value in span] + list(crosses[: len(labels)])
    axis = Axis.around(known, left, left + 420)
    shapes = [_x_axis(axis, 0, bottom, title)]
    for row, (label, span) in enumerate(zip(labels, spans)):
        y, (low, value, high) = 21.0 * row + 12, axis.place(span).tolist()
        shapes += [
            tag("text", label, x=left - 8, y=y + 4, text_anchor="end"),
            tag("line", x1=low, x2=high, y1=y, y2=y, stroke=GREEN, stroke_width=2),
            tag("circle", cx=value, cy=y, r=4, fill=GREEN),
        ]
        if not math.isnan(crosses[row]):
            path = f"M{axis.place(crosses[row]):.1f} {y}m-4 -4l8 8m0 -8l-8 8"
            shapes.append(tag("path", d=path, stroke=RED, stroke_width=1.5))
    return svg(left + 460, bottom + 38, title, shapes)


@dataclass(frozen=True)
class Axis:
    """Values from `low` to `high` lie from the pixel `start` to the pixel `stop`."""

    low: float
    high: float
    start: float
    stop: float

    @classmethod
    def around(cls, values: Sequence[float] | np.ndarray, start: float, stop: float) -> Axis:
        """An axis that covers the values, with a small margin."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        margin = (high - low) * 0.03 or abs(high) * 0.05 or 1
        return cls(low - margin, high + margin, start, stop)

    def place(self, values: float | Sequence[float] | np.ndarray) -> np.ndarray:
        """The pixel position of each value."""
        along = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return self.start + along * (self.stop - self.start)

    def ticks(self, apart: float) -> list[tuple[float, str]]:
        """Round values at least `apart` pixels from each other, as (position, text)."""
        min_step = (self.high - self.low) * apart / abs(self.stop - self.start)
        power = math.floor(math.log10(min_step))
        step = next(m * 10.0**power for m in (1, 2, 5, 10) if m * 10.0**power >= min_step)
        digits = max(-math.floor(math.log10(step) + 1e-9), 0)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(float(self.place(n * step)), f"{n * step:,.{digits}f}") for n in counts]


def frame(
    x: Axis,
    y: Axis,
    x_title: str,
    y_title: str | None,
    x_ticks: Sequence[tuple[float, str]] | None = None,
) -> Html:
    """Grid lines, ticks and titles. It needs 38 pixels below, and with a `y_title` 64 to the left."""
    shapes = [_x_axis(x, y.stop, y.start, x_title, x_ticks)]
    if y_title is not None:
        for level, text in y.ticks(34):
            shapes.append(tag("line", x1=x.start, x2=x.stop, y1=level, y2=level, stroke=FAINT))
            shapes.append(tag("text", text, x=x.start - 5, y=level + 4, text_anchor="end"))
        turned = f"translate({x.start - 52:.0f} {(y.start + y.stop) / 2:.0f})rotate(-90)"
        shapes.append(tag("text", shortened(y_title), transform=turned, text_anchor="middle"))
    return join(shapes)


def points(x: np.ndarray, y: np.ndarray) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist()))


def _x_axis(
    axis: Axis,
    top: float,
    bottom: float,
    title: str,
    ticks: Sequence[tuple[float, str]] | None = None,
) -> Html:
    shapes = [tag("line", x1=axis.start, x2=axis.stop, y1=bottom, y2=bottom, stroke="#8b978f")]
    for position, text in axis.ticks(52) if ticks is None else ticks:
        shapes.append(tag("line", x1=position, x2=position, y1=top, y2=bottom, stroke=FAINT))
        shapes.append(tag("text", text, x=position, y=bottom + 15, text_anchor="middle"))
    middle = (axis.start + axis.stop) / 2
    return join(
        shapes, tag("text", shortened(title), x=middle, y=bottom + 32, text_anchor="middle")
    )
