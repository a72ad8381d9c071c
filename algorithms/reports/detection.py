"""The report of a search for one species."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..assessment.confusion import Confusion
from ..assessment.precision_recall import PrecisionRecall
from ..legend import Legend
from ..raster.tally import MapTally
from ..training.date_importance import DateImportance
from . import html
from .accuracy import confusion_matrix
from .classification import area_table, importance_section
from .dates import dates_section
from .html import Html, percent, section, tag
from .pictures import map_picture
from .plots import GREEN, RED, Axis, frame, points, svg


@dataclass(frozen=True)
class Detection:
    """`confusion` has 'not found' first and the target second."""

    legend: Legend
    confusion: Confusion
    validated: bool
    tally: MapTally | None
    features: Sequence[str]
    importance: np.ndarray | None
    object_size: str | None = None
    curve: PrecisionRecall | None = None
    dates: Sequence[DateImportance] = ()

    def figures(self) -> dict[str, float]:
        """Precision can be known only from sites of other classes."""
        confusion = self.confusion
        figures = {"recall": confusion.producers[1]}
        if confusion.reference[0]:
            figures = {"precision": confusion.users[1], **figures, "F1": confusion.f1[1]}
        return {name: float(value) for name, value in figures.items() if not math.isnan(value)}

    def summary(self) -> str:
        figures = ", ".join(f"{name} {percent(value)}" for name, value in self.figures().items())
        where = "On the validation sites" if self.validated else "On held-out sites"
        return f"{where}: {figures or 'too few pixels to test'}."


def detection_report(
    image_name: str, result: Detection, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    tally, with_others = result.tally, bool(result.confusion.reference[0])
    figures = [(percent(value), name) for name, value in result.figures().items()]
    if tally:
        figures.append(
            (percent(tally.pixels[1] / max(tally.pixels.sum(), 1)), "of the map is marked")
        )
    if result.object_size:
        figures.append((result.object_size, "object size"))
    unknown = (
        "How many of the marked pixels are false alarms is not known. To measure that, give "
        "validation sites that hold other classes too."
    )
    depends = "Precision depends on how much of each class the validation sites hold."
    return html.page(
        f"Search for ‘{result.legend.names[1]}’ in {image_name}",
        html.headline(*figures),
        tag(
            "p",
            result.summary(),
            " Recall is the proportion of the target's pixels that was found.",
        ),
        html.note(depends) if with_others else html.caution(unknown),
        tally and section("Map", map_picture(tally, result.legend)),
        section("Confusion matrix", confusion_matrix(result.confusion, result.legend))
        if with_others
        else None,
        result.curve and section("Precision and recall", *_curve(result.curve, result.figures())),
        tally and section("Areas", area_table(tally, result.legend)),
        dates_section(result.dates),
        importance_section(result.features, result.importance),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _curve(curve: PrecisionRecall, figures: dict[str, float]) -> list[Html]:
    across, up = Axis(0, 100, 64, 404), Axis(0, 100, 268, 8)
    x, y = across.place(100 * curve.recall), up.place(100 * curve.precision)
    labelled = np.isin(curve.thresholds, (0.1, 0.3, 0.5, 0.7, 0.9))
    rows = [[f"{t:.1f}", percent(p), percent(r)] for t, p, r in np.transpose(curve)[labelled]]
    used = across.place(100 * figures["recall"]), up.place(100 * figures.get("precision", 0))
    plot = svg(
        428,
        306,
        "Precision against recall",
        frame(across, up, "Recall in %", "Precision in %"),
        tag("polyline", points=points(x, y), fill="none", stroke=GREEN, stroke_width=2),
        tag("circle", cx=float(used[0]), cy=float(used[1]), r=5, fill=RED),
    )
    explanation = (
        "The line shows every threshold, and the dot shows the one that this map uses. A higher "
        "threshold gives fewer false alarms, but misses more of the target."
    )
    return [tag("p", explanation), plot, html.table(["Threshold", "Precision", "Recall"], rows)]
