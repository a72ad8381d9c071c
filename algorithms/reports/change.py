"""The reports of change detection and of normalisation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..area_units import AreaUnit
from ..change.detection import BINNED_THRESHOLDS, BINS, Detection
from ..change.normalisation import BandFit, MatchedBand, Normalisation
from ..change.pair import ImagePair
from . import html
from .html import Html, note, number, percent, section, swatch, table, tag
from .pictures import map_picture
from .plots import GREEN, RED, Axis, frame, points, svg

_MAX_PLOTS, _PLOTTED_PIXELS = 12, 400
UNCHECKED_AREAS = (
    "These areas include the map's errors. For areas with confidence intervals, run 'Stratified "
    "random sample' on the map, label the points, and run 'Accuracy assessment'."
)


def detection_report(
    pair: ImagePair, detection: Detection, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    detector, sizes = detection.detector, detection.sizes
    unit, greenness = AreaUnit.for_amounts(sizes.sum(), detection.unit), detector.greenness
    figures = [
        (percent(detection.changed), "of the area changed"),
        (unit.text(sizes[1:].sum()), "changed"),
    ]
    explanation = "The images have no known bands that tell vegetation loss from gain."
    if greenness:
        captions = "of vegetation loss", "of vegetation gain"
        figures += [(unit.text(s), c) for s, c in zip(sizes[1:], captions)]
        explanation = (
            f"A changed pixel is a loss if {greenness.name} was above {greenness.vegetated:.3g} and "
            f"fell by more than {greenness.step:.3g}. It is a gain if the reverse happened. The "
            f"index is in the units of ‘{pair.first.name}’."
        )
    rows = [
        [swatch(entry.colour, entry.name), unit.number(size), percent(size / sizes.sum())]
        for entry, size in zip(detector.legend.classes, sizes)
    ]
    correlations = ", ".join(f"{value:.2f}" for value in detector.model.mad.correlations)
    return html.page(
        f"Change from {pair.first.name} to {pair.second.name}",
        html.headline(*figures),
        section("Map", map_picture(detection.tally, detector.legend)),
        section(
            "Areas",
            table(["Class", f"Area ({unit.symbol})", "Proportion"], rows),
            note(explanation),
            note(UNCHECKED_AREAS, " Clouds and shadows that were not masked count as change."),
        ),
        section(
            "Magnitude of change",
            _histogram(detection),
            note(
                "An unchanged pixel has a magnitude of about 1. Pixels above the threshold of "
                f"{detector.threshold:g} are marked as changed. Raise the threshold to keep only "
                "strong changes. The last bar includes all larger magnitudes."
            ),
            note(f"The canonical correlations of the unchanged pixels are {correlations}."),
        ),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def normalisation_report(
    pair: ImagePair, result: Normalisation, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    before, after = result.errors
    fitted = [(band, band.fit) for band in result.bands if band.fit]
    rows = [
        [
            *(band.source.name, band.target.name, f"{fit.gain:.5g}", f"{fit.offset:.5g}"),
            *(number(fit.correlation, 3), *map(_amount, band.errors)),
        ]
        for band, fit in fitted
    ]
    header = ["Band", "Reference band", "Gain", "Offset", "Correlation"]
    header += ["RMSE before", "RMSE after"]
    inner, outer = fitted[0][1].exponents
    formula = "gain × value + offset"
    if (inner, outer) != (1, 1):
        formula = f"gain × value^{inner:g} + offset" if outer == 1 else f"({formula})^(1/{outer:g})"
        formula += ", because one of the images has a gamma curve"
    plotted = [each for each in fitted if each[0].unchanged.size]
    plotted = plotted[:: -(-len(plotted) // _MAX_PLOTS) or 1]
    return html.page(
        f"{pair.first.name} normalised to {pair.second.name}",
        html.headline(
            (_amount(after), "RMSE on unchanged pixels"),
            (_amount(before), "RMSE before normalisation"),
            (percent(result.unchanged, 0), "of the pixels are unchanged"),
        ),
        section(
            "Bands",
            table(header, rows),
            note(
                f"Each band of the result is {formula}. RMSE is the root mean square difference "
                "from the reference, in its units, on a sample of the unchanged pixels."
            ),
        ),
        section(
            "Unchanged pixels",
            tag("div", (_scatter(*each) for each in plotted), class_="plots"),
            note(
                "The points should lie along the line. They scatter widely if the seasons differ."
            ),
        ),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _amount(value: float) -> str:
    return number(value, min(html.decimals(value), 6))


def _histogram(detection: Detection) -> Html:
    threshold = detection.detector.threshold
    percents = 100 * detection.histogram / max(detection.histogram.sum(), 1)
    x = Axis(0, BINNED_THRESHOLDS * threshold, 64, 664)
    y = Axis(0, max(float(percents.max()), 1) * 1.05, 200, 8)
    width = (x.stop - x.start) / BINS
    bars = [
        tag(
            "rect",
            x=x.start + index * width,
            y=top,
            width=width - 1,
            height=y.start - top,
            fill=RED if index >= BINS // BINNED_THRESHOLDS else "#9aa59e",
        )
        for index, top in enumerate(y.place(percents).tolist())
    ]
    at = float(x.place(threshold))
    line = tag("line", x1=at, x2=at, y1=y.stop, y2=y.start, stroke=RED)
    label = tag("text", "Threshold", x=at + 5, y=20)
    axes = frame(x, y, "Magnitude", "Pixels (%)")
    return svg(680, 240, "Histogram of the magnitude", axes, bars, line, label)


def _scatter(band: MatchedBand, fit: BandFit) -> Html:
    source, target = band.unchanged[:, :_PLOTTED_PIXELS]
    along = np.linspace(source.min(), source.max(), 20)
    line = fit.apply(along)
    x, y = Axis.around(source, 64, 284), Axis.around(np.append(target, line), 190, 8)
    dots = "".join(f"M{a:.0f} {b:.0f}h0" for a, b in zip(x.place(source), y.place(target)))
    return svg(
        300,
        230,
        band.source.name,
        frame(x, y, f"Image: {band.source.name}", f"Reference: {band.target.name}"),
        tag("path", d=dots, stroke=GREEN, stroke_width=3, stroke_linecap="round", opacity=0.6),
        tag("polyline", points=points(x.place(along), y.place(line)), stroke=RED, fill="none"),
    )
