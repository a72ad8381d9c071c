"""Plots as inline SVG. The browser sets the text, so names in any script show as typed."""

from __future__ import annotations

from collections.abc import Sequence

from .html import Html, tag

GREEN = "#3d8b57"


def svg(width: float, height: float, title: str, *shapes: object) -> Html:
    box = f"0 0 {width:.0f} {height:.0f}"
    return tag("svg", shapes, viewBox=box, width=round(width), role="img", aria_label=title)


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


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
