"""The parts of a report that show the accuracy of a map."""

from __future__ import annotations

import numpy as np

from ..assessment.confusion import Confusion
from ..legend import Legend
from .html import Html, join, note, number, percent, swatch, table, tag

CROWDED = 8


def class_labels(confusion: Confusion, legend: Legend) -> list[Html]:
    """Names with their colours. Reference classes that the map lacks come last, and have none."""
    known = [swatch(entry.colour, entry.name) for entry in legend.classes]
    return known + [swatch("#ffffff", name) for name in confusion.names[len(known) :]]


def class_accuracies(confusion: Confusion, legend: Legend, unit: str = "Pixels") -> Html:
    """A table of the user's accuracy, producer's accuracy and F1 of each class."""
    columns = (confusion.users, confusion.producers, confusion.f1)
    rows = [
        [label, *(percent(column[index]) for column in columns), number(confusion.reference[index])]
        for index, label in enumerate(class_labels(confusion, legend))
    ]
    return join(
        table(["Class", "User's accuracy", "Producer's accuracy", "F1", f"{unit} tested"], rows),
        note(
            "User's accuracy (precision): of what the map shows as this class, the proportion that is "
            "correct. Producer's accuracy (recall): of what really is this class, the proportion found."
        ),
    )


def confusion_matrix(
    confusion: Confusion, legend: Legend, unit: str = "Pixels", scale: float = 1, digits: int = 0
) -> Html:
    """The matrix as a shaded table. Its counts are multiplied by `scale`."""

    def amount(count: float, style: str | None = None) -> Html:
        return tag("span", number(count * scale, digits), style=style)

    labels = class_labels(confusion, legend)
    if confusion.counts[-1].any():
        labels.append(swatch(legend.unclassified.colour, "Unclassified"))

    def cell(row: int, column: int) -> Html:
        count = confusion.counts[row, column]
        if not count:
            return tag("span", "0", style="color:#a9b3ad")
        strength = 0.08 + 0.5 * (count / confusion.reference[column]) ** 0.6
        colour = "61,139,87" if row == column else "214,84,54"
        return amount(count, f"background:rgba({colour},{strength:.2f})")

    columns = range(len(confusion.names))
    rows = [
        [label, *(cell(row, c) for c in columns), amount(confusion.counts[row].sum())]
        for row, label in enumerate(labels)
    ]
    totals = [*confusion.reference, confusion.total]
    rows.append([join("Total"), *map(amount, totals)])
    header = ["Map ↓  Reference →", *(tag("span", name) for name in (*confusion.names, "Total"))]
    return join(
        note(f"{unit}. The map is in rows and the reference is in columns."),
        table(header, rows, "matrix crowded" if len(columns) > CROWDED else "matrix"),
    )


def worst_confusion(confusion: Confusion) -> str | None:
    """The largest error, in a sentence."""
    errors = confusion.counts[:-1] - np.diag(np.diag(confusion.counts))
    if not errors.any():
        return None
    mapped, reference = np.unravel_index(errors.argmax(), errors.shape)
    proportion = percent(errors[mapped, reference] / confusion.reference[reference])
    names = confusion.names
    return f"The commonest error: {proportion} of ‘{names[reference]}’ was mapped as ‘{names[mapped]}’."
