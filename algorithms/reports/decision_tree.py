"""A decision tree as a drawing, as rules, and as the use of each feature."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from ..errors import counted
from ..estimators.c50_tree import Node
from ..legend import Legend
from .html import Html, join, note, number, percent, section, swatch, table, tag
from .plots import bars, shortened, svg, text_width

_DRAWN_LEAVES, _LISTED_RULES, _ROW = 24, 300, 24
Bounds = dict[int, tuple[float, float]]


def tree_sections(root: Node, usage: np.ndarray, features: Sequence[str], legend: Legend) -> Html:
    """The report's sections on a tree: its drawing, its rules and the usage of each feature."""
    used = [index for index in np.argsort(-usage, kind="stable")[:30] if usage[index]]
    proportions = [float(usage[index]) for index in used]
    drawing = tag("div", _drawing(root, features, legend), class_="scroll")
    caption = (
        "This is the first tree. A pixel takes the upper branch if the condition is true. Small "
        "subtrees are collapsed here, and listed in the rules."
    )
    sections = [
        section("The tree", drawing, note(caption)),
        section("Rules", _rules(root, features, legend)),
    ]
    if used:
        names, captions = [features[index] for index in used], [*map(percent, proportions)]
        plot = bars("Attribute usage", names, proportions, captions)
        caption = "The proportion of training pixels whose classification reads each feature."
        sections.append(section("Attribute usage", plot, note(caption)))
    return join(sections)


def _drawing(root: Node, features: Sequence[str], legend: Legend) -> Html:
    """Left to right, opening the subtrees with the most pixels first."""
    opened, ends = set(), [root]
    while len(ends) < _DRAWN_LEAVES and any(node.children for node in ends):
        largest = max((node for node in ends if node.children), key=lambda node: node.counts.sum())
        opened.add(largest)
        ends = [node for node in ends if node is not largest] + largest.children
    shapes: list[Html] = []
    rows, widths = count(), [0.0]

    def draw(node: Node, left: float) -> float:
        """Returns the height at which the node's line begins."""
        if node not in opened:
            y, entry = _ROW * (next(rows) + 0.8), legend.classes[int(node.counts.argmax())]
            leaves = sum(not each.children for each in node.walk())
            text = f"{shortened(entry.name, 24)}, {number(node.counts.sum())} px"
            text = f"mostly {text}, {counted(leaves, 'rule')}" if node.children else text
            shapes.append(tag("rect", x=left, y=y - 6, width=12, height=12, fill=entry.colour))
            shapes.append(tag("text", text, x=left + 17, y=y + 4))
            widths.append(left + 20 + text_width(text))
            return y
        text = f"{shortened(features[node.feature], 26)} ≤ {node.threshold:.5g}"
        fork = left + 0.92 * text_width(text) + 8
        yes, no = (draw(child, fork + 10) for child in node.children)
        y = (yes + no) / 2
        path = f"M{left:.0f} {y:.0f}H{fork:.0f}M{fork + 10:.0f} {yes:.0f}h-10V{no:.0f}h10"
        shapes.append(tag("path", d=path, fill="none", stroke="#8a968f"))
        shapes.append(tag("text", text, x=left + 2, y=y - 4))
        return y

    draw(root, 0.0)
    return svg(max(widths), _ROW * (next(rows) + 0.5), "The decision tree", shapes)


def _leaves(node: Node, bounds: Bounds) -> Iterator[tuple[Node, Bounds]]:
    if not node.children:
        yield node, bounds
        return
    low, high = bounds.get(node.feature, (-np.inf, np.inf))
    yield from _leaves(node.children[0], {**bounds, node.feature: (low, min(high, node.threshold))})
    yield from _leaves(node.children[1], {**bounds, node.feature: (max(low, node.threshold), high)})


def _condition(name: str, low: float, high: float) -> str:
    if high == np.inf:
        return f"{name} > {low:.6g}"
    return f"{name} ≤ {high:.6g}" if low == -np.inf else f"{low:.6g} < {name} ≤ {high:.6g}"


def _rules(root: Node, features: Sequence[str], legend: Legend) -> Html:
    leaves = sorted(_leaves(root, {}), key=lambda pair: -pair[0].counts.sum())
    rows = []
    for leaf, bounds in leaves[:_LISTED_RULES]:
        entry = legend.classes[int(leaf.counts.argmax())]
        conditions = " and ".join(_condition(features[f], *span) for f, span in bounds.items())
        pixels, label = leaf.counts.sum(), swatch(entry.colour, entry.name)
        correct = percent(leaf.counts.max() / pixels, 0)
        rows.append([conditions or "Always", label, number(pixels), correct])
    header = ["If", "Then", "Training pixels", "Correct"]
    rest = tag("details", tag("summary", f"The next {len(rows) - 15}"), table(header, rows[15:]))
    caption = (
        f"{counted(len(leaves), 'rule')}, one for each leaf; those that cover most come first."
    )
    return join(note(caption), table(header, rows[:15]), rest if rows[15:] else None)
