"""Spectra, histograms and scatter plots of the classes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..assessment.separability import Signature
from ..learning.dataset import Dataset
from ..legend import Legend
from .html import Html, join, swatch, tag
from .pictures import png_address
from .plots import Axis, frame, points, shortened, svg, text_width

_BINS = 40
_DENSITY_SIDE = 120
_DOTS = 2400


def key(legend: Legend) -> Html:
    """The colours and names of the classes, in a row."""
    entries = (tag("li", swatch(entry.colour, entry.name)) for entry in legend.classes)
    return tag("ul", entries, class_="key across")


def spectra(
    signatures: Sequence[Signature],
    legend: Legend,
    names: Sequence[str],
    wavelengths: Sequence[float] | None,
    scale: tuple[np.ndarray, np.ndarray] | None = None,
) -> Html:
    """Each class's mean, with one standard deviation either side. `scale` is (centres, spreads)."""
    centres, spreads = scale or (0, 1)
    curves = [
        np.array([(each.mean + side * each.deviation - centres) / spreads for side in (-1, 0, 1)])
        for each in signatures
    ]
    along = np.arange(len(names), dtype=float) if wavelengths is None else np.array(wavelengths)
    x, y = Axis.around(along, 66, 900), Axis.around(np.ravel(curves), 340, 8)
    ticks = None
    if wavelengths is None:
        texts = [shortened(name, 22) for name in names]
        every = int((max(map(text_width, texts)) * 0.9 + 6) * (len(names) - 1) // 790) + 1
        ticks = list(zip(x.place(along).tolist(), texts))[::every]
    title = "Band" if wavelengths is None else "Wavelength (nm)"
    shapes = [frame(x, y, title, "Deviations from the image's mean" if scale else "Value", ticks)]
    for entry, curve in zip(legend.classes, curves):
        parts = [tag("title", entry.name)]
        for stretch in _stretches(along):
            across, (low, mean, high) = x.place(along[stretch]), y.place(curve[:, stretch])
            if stretch.size == 1:  # a lone band, drawn as a short bar
                across = across + np.array([-8, 8])
                low, mean, high = np.repeat([low, mean, high], 2, 1)
            band = points(np.append(across, across[::-1]), np.append(low, high[::-1]))
            faint = "0.16" if len(signatures) <= 8 else "0.06"
            parts.append(tag("polygon", points=band, fill=entry.colour, fill_opacity=faint))
            parts.append(_line(across, mean, entry.colour))
        shapes.append(tag("g", parts, class_="series"))
    return svg(950, 380, "Spectra", shapes)


def histogram(samples: Dataset, band: int, legend: Legend) -> Html:
    """Each class's curve is scaled to its own peak, so that small and broad classes show."""
    values = samples.features[band].astype(float)
    low, high = _span(samples, band)
    step = (high - low) / _BINS or 1
    if (values == np.round(values)).all():  # or some bins would hold more integers than others
        low, step = np.floor(low) - 0.5, np.ceil(step)
    edges = low + step * np.arange(-1, np.ceil((high - low) / step) + 2)
    x, y = Axis(edges[0], edges[-1], 14, 290), Axis(0, 1.05, 120, 4)
    shapes = [frame(x, y, samples.feature_names[band], None)]
    for index, entry in enumerate(legend.classes):
        members = samples.target == index
        counts = np.histogram(values[members], edges, weights=samples.weights[members])[0]
        shown = np.convolve(counts > 0, [1, 1, 1], "same").nonzero()[0]
        if shown.size:
            part = slice(shown[0], shown[-1] + 1)
            across, up = x.place(edges[:-1][part] + step / 2), y.place(counts[part] / counts.max())
            line = _line(across, up, entry.colour, 1.5)
            shapes.append(tag("g", tag("title", entry.name), line, class_="series"))
    return svg(304, 160, f"Histogram of {samples.feature_names[band]}", shapes)


def scatter(samples: Dataset, image: np.ndarray, bands: tuple[int, int], legend: Legend) -> Html:
    """The classes' pixels over the density of the whole image's, in grey."""
    spans = [[*_span(samples, band), *np.percentile(image[band], [0.2, 99.8])] for band in bands]
    x, y = Axis.around(spans[0], 66, 450), Axis.around(spans[1], 350, 6)
    # Spreading whole numbers over their step keeps them from showing as stripes.
    jitter = np.random.default_rng(0).random((2, image.shape[1])) - 0.5
    whole = [(image[band] == np.round(image[band])).all() for band in bands]
    across, up = image[list(bands)] + jitter * np.array(whole)[:, None]
    density = np.histogram2d(up, across, _DENSITY_SIDE, [[y.low, y.high], [x.low, x.high]])[0][::-1]
    rgba = np.full((4, *density.shape), 40, np.uint8)
    rgba[3] = 170 * np.log1p(density) / max(np.log1p(density.max()), 1)
    box = {"x": x.start, "y": y.stop, "width": x.stop - x.start, "height": y.start - y.stop}
    names = [samples.feature_names[band] for band in bands]
    shapes = [
        frame(x, y, names[0], names[1]),
        tag("image", href=png_address(rgba), preserveAspectRatio="none", **box),
    ]
    shown = samples.thinned(max(min(_DOTS // len(legend), 300), 20))
    for index, entry in enumerate(legend.classes):
        values = shown.features[list(bands)][:, shown.target == index]
        positions = zip(x.place(values[0]).tolist(), y.place(values[1]).tolist())
        inside = ((a, b) for a, b in positions if x.start <= a <= x.stop and y.stop <= b <= y.start)
        dots = "".join(f"M{a:.1f} {b:.1f}h0" for a, b in inside)
        look = {"stroke_width": 4, "stroke_linecap": "round", "stroke_opacity": "0.75"}
        shapes.append(tag("path", tag("title", entry.name), d=dots, stroke=entry.colour, **look))
    return svg(466, 390, f"{names[1]} against {names[0]}", shapes)


def most_separating_bands(samples: Dataset, count: int) -> list[int]:
    """The bands that separate the classes best, skipping those that correlate with a chosen one."""
    few = samples.thinned(500)
    values, classes = few.features.astype(float), few.target
    chosen: list[int] = []
    values -= values.mean(axis=1, keepdims=True)
    whole = values.var(axis=1) + 1e-300
    for _ in range(min(count, len(values))):
        means = [values[:, classes == index].mean(axis=1) for index in np.unique(classes)]
        merit = np.var(means, axis=0) / whole
        merit[chosen] = -1
        chosen.append(int(merit.argmax()))
        taken = values[chosen[-1]].copy()
        values -= np.outer(values @ taken / max(taken @ taken, 1e-300), taken)
    return chosen


def scatter_plots(samples: Dataset, image: np.ndarray, legend: Legend) -> Html:
    pairs = list(combinations(most_separating_bands(samples, 4), 2))[:4]
    return join(scatter(samples, image, (min(pair), max(pair)), legend) for pair in pairs)


def _span(samples: Dataset, band: int) -> tuple[float, float]:
    """The range of a band that holds nearly all pixels of every class."""
    by_class = (
        samples.features[band, samples.target == index] for index in np.unique(samples.target)
    )
    ends = np.array([np.percentile(values, [1, 99]) for values in by_class])
    return float(ends.min()), float(ends.max())


def _stretches(along: np.ndarray) -> list[np.ndarray]:
    """Band indices by rising wavelength. A dense spectrum is split where wavelengths are missing."""
    order = np.argsort(along, kind="stable")
    if along.size <= 30:
        return [order]
    steps = np.diff(along[order])
    return np.split(order, np.flatnonzero(steps > 4 * np.median(steps)) + 1)


def _line(x: np.ndarray, y: np.ndarray, colour: str, width: float = 2) -> Html:
    return tag("polyline", points=points(x, y), fill="none", stroke=colour, stroke_width=width)
