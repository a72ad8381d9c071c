"""The report on training sites: signatures, separability and suspect sites."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..assessment.confusion import Confusion
from ..assessment.separability import COMPONENTS, GOOD, MAX_BANDS, POOR, Pair, Signature
from ..assessment.suspects import STRONG, Suspect
from ..errors import comma_list, counted
from ..learning.dataset import FEW_PIXELS, FEW_SITES, Dataset
from ..legend import Legend
from ..samples.sites import SiteLayer
from . import html
from . import signature_plots as plots
from .accuracy import CROWDED
from .html import Html, note, number, section, swatch, table, tag

_NAMED = 5
# Two classes are confused if this proportion of one is mapped as the other.
_CONFUSED = 0.2
_LISTED = 30
_HISTOGRAMS = 12
_TINTS = {"poor": "#f3b5a6", "fair": "#fbe6b0", "good": "#e3f1e7"}


@dataclass(frozen=True)
class SiteDiagnostics:
    """The analysis of a layer of training sites.

    `wavelengths` and `is_image_band` have one entry per feature. `trial` is the confusion matrix of
    a small forest on held-out sites. The `lost` classes have no usable pixel.
    """

    layer: SiteLayer
    legend: Legend
    samples: Dataset
    wavelengths: Sequence[float | None]
    is_image_band: Sequence[bool]
    signatures: Sequence[Signature]
    pairs: Sequence[Pair]
    suspects: Sequence[Suspect]
    trial: Confusion | None
    lost: Sequence[str]

    @property
    def thin(self) -> list[Signature]:
        """The signatures of the classes that have too few pixels or sites."""
        return [s for s in self.signatures if s.pixels < FEW_PIXELS or s.sites < FEW_SITES]

    @property
    def held_out_errors(self) -> list[tuple[float, int, int]]:
        """(proportion, true class, mapped class), the largest first.

        With few sites, classes seem separable even if a test on held-out sites confuses them.
        """
        if self.trial is None:
            return []
        proportions = self.trial.counts[:-1] / np.maximum(self.trial.reference, 1)
        np.fill_diagonal(proportions, 0)
        large = np.argwhere(proportions >= _CONFUSED).tolist()
        return sorted(
            ((proportions[mapped, real], real, mapped) for mapped, real in large), reverse=True
        )

    @property
    def confused(self) -> set[frozenset[int]]:
        poor = [pair[:2] for pair in self.pairs if pair.verdict == "poor"]
        return {frozenset(pair) for pair in (*poor, *(each[1:] for each in self.held_out_errors))}

    def is_strong(self, suspect: Suspect) -> bool:
        """Among classes that are confused anyway, many correct sites look wrong."""
        classes = {suspect.labelled, suspect.resembles}
        confused = any(p.verdict == "poor" and {p.first, p.second} == classes for p in self.pairs)
        return suspect.evidence >= (2 * STRONG if confused else STRONG)


def verdicts(result: SiteDiagnostics) -> list[str]:
    """What the analyst should know, in plain words."""
    names, lines = result.legend.names, []

    def pairs(verdict: str) -> str:
        texts = (
            f"‘{names[pair.first]}’ with ‘{names[pair.second]}’ ({pair.jeffries_matusita:.2f})"
            for pair in result.pairs
            if pair.verdict == verdict
        )
        return comma_list(texts, _NAMED)

    if pairs("poor"):
        lines.append(
            f"These classes will be confused: {pairs('poor')}. Add texture or another date, redraw "
            "mixed sites, or merge them."
        )
    if result.held_out_errors:
        errors = (
            f"{100 * proportion:.0f} % of ‘{names[real]}’ as ‘{names[mapped]}’"
            for proportion, real, mapped in result.held_out_errors
        )
        lines.append(
            f"On held-out sites, a small random forest classified {comma_list(errors, _NAMED)}. "
            "More sites of these classes would help."
        )
    if pairs("fair"):
        lines.append(f"These overlap a little: {pairs('fair')}.")
    if not lines:
        lines.append("Every pair of classes is well apart.")
    if result.lost:
        lines.append(
            f"No usable pixel: {comma_list(f'‘{name}’' for name in result.lost)}. See the warnings."
        )
    few_pixels = [f"‘{s.name}’ ({s.pixels})" for s in result.thin if s.pixels < FEW_PIXELS]
    few_sites = [f"‘{s.name}’ ({s.sites})" for s in result.thin if s.sites < FEW_SITES]
    if few_pixels:
        lines.append(f"Too few pixels: {comma_list(few_pixels)}. Give each {FEW_PIXELS} or more.")
    if few_sites:
        lines.append(
            f"Too few sites: {comma_list(few_sites)}. Draw {FEW_SITES} or more, far apart."
        )
    for suspect in result.suspects[:3]:
        lines.append(
            f"Feature id {result.layer.sites[suspect.site].id} "
            f"{'looks' if result.is_strong(suspect) else 'may be'} mislabelled: it is called "
            f"‘{names[suspect.labelled]}’ but is more like ‘{names[suspect.resembles]}’."
        )
    return lines if result.suspects else [*lines, "No site looks mislabelled."]


def signatures_report(
    result: SiteDiagnostics, image: np.ndarray, warnings: Sequence[str], settings: dict[str, str]
) -> Html:
    """`image` is a sample of the whole image's features."""
    legend, samples = result.legend, result.samples
    poor, lost, suspects = len(result.confused), len(result.lost), len(result.suspects)
    bands = sorted(plots.most_separating_bands(samples, _HISTOGRAMS))
    chosen = f"The {len(bands)} most useful of {len(samples.feature_names)} bands. "
    counts = [
        [swatch(entry.colour, entry.name), number(each.sites), number(each.pixels)]
        for entry, each in zip(legend.classes, result.signatures)
    ]
    return html.page(
        f"Signatures of {result.layer.name}",
        html.headline(
            (f"{poor} of {len(result.pairs)}", "pairs of classes will be confused"),
            (f"{len(result.thin) + lost} of {len(legend) + lost}", "classes need more samples"),
            (f"{suspects:,}", "suspect site" if suspects == 1 else "suspect sites"),
        ),
        tag("ul", (tag("li", line) for line in verdicts(result))),
        section("Spectra", plots.key(legend), _spectra(result, image)),
        section("Separability", _separability(result)),
        section("Suspect sites", _suspects(result)) if result.suspects else None,
        section(
            "Scatter plots",
            plots.key(legend),
            tag("div", plots.scatter_plots(samples, image, legend), class_="plots"),
            note(
                "The bands that separate the classes best. Grey is the whole image: dark grey with no "
                "dot on it is a land cover that no site covers."
            ),
        )
        if len(samples.feature_names) > 1
        else None,
        section(
            "Histograms",
            plots.key(legend),
            tag("div", (plots.histogram(samples, band, legend) for band in bands), class_="plots"),
            note(
                chosen if len(bands) < len(samples.feature_names) else None,
                "Each class is scaled to its own peak. Two peaks suggest two classes in one.",
            ),
        ),
        section("Samples", table(["Class", "Sites", "Pixels"], counts)),
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _spectra(result: SiteDiagnostics, image: np.ndarray) -> Html:
    """Computed features and extra layers have units of their own, so they are standardised."""
    drawn = []
    for raw in (True, False):
        bands = np.flatnonzero(np.array(result.is_image_band) == raw).tolist()
        if not bands:
            continue
        signatures = [signature.for_bands(bands) for signature in result.signatures]
        known = [wavelength for band in bands if (wavelength := result.wavelengths[band])]
        spreads = image[bands].std(axis=1)
        scale = None if raw else (image[bands].mean(axis=1), np.where(spreads > 0, spreads, 1))
        names = [result.samples.feature_names[band] for band in bands]
        wavelengths = known if raw and len(known) == len(bands) else None
        drawn.append(plots.spectra(signatures, result.legend, names, wavelengths, scale))
    return html.join(drawn, note("Each class's mean, with one standard deviation either side."))


def _separability(result: SiteDiagnostics) -> Html:
    classes, count = result.legend.classes, len(result.legend)
    cells = [[tag("span", "")] * count for _ in classes]
    for pair in result.pairs:
        tint = f"background:{_TINTS[pair.verdict]}"
        cells[pair.second][pair.first] = tag("span", f"{pair.jeffries_matusita:.3f}", style=tint)
        cells[pair.first][pair.second] = tag("span", f"{pair.transformed_divergence:.3f}")
    rows = [[swatch(entry.colour, entry.name), *row] for entry, row in zip(classes, cells)]
    header = ["JM ↙  TD ↗", *(tag("span", entry.name) for entry in classes)]
    features = len(result.samples.feature_names)
    reduced = f" They are measured on the first {COMPONENTS} principal components of the {features} bands."
    return html.join(
        table(header, rows, "matrix crowded" if count > CROWDED else "matrix"),
        note(
            "Jeffries-Matusita distance (JM, tinted) is below the diagonal, and transformed "
            "divergence (TD) above it. Both run from 0 (identical) to 2 (separable). A JM under "
            f"{POOR} is poor, and one of {GOOD} or more is good. Classes with few sites seem further "
            "apart than they are.",
            reduced if features > MAX_BANDS else None,
        ),
    )


def _suspects(result: SiteDiagnostics) -> Html:
    classes = [swatch(entry.colour, entry.name) for entry in result.legend.classes]
    rows = [
        [
            f"id {result.layer.sites[each.site].id}",
            classes[each.labelled],
            classes[each.resembles],
            number(each.pixels),
            f"{'strong' if result.is_strong(each) else 'some'} ({each.evidence:.1f})",
        ]
        for each in result.suspects[:_LISTED]
    ]
    shown = f"The first {_LISTED} of {counted(len(result.suspects), 'site')}. "
    return html.join(
        table(["Feature", "Labelled", "More like", "Pixels", "Evidence"], rows, "words"),
        note(
            shown if len(result.suspects) > _LISTED else None,
            "Each site is compared with the other sites of every class. Look at these on the image "
            "before changing any: a site that is correct but unusual is worth keeping. To find one, "
            "select by the expression $id = its id. The only site of a class cannot be judged.",
        ),
    )
