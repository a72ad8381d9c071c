"""The report of a principal component analysis."""

from __future__ import annotations

import numpy as np

from ..errors import counted
from ..features.pca import Pca
from . import html
from .html import Html, note, percent, section, table
from .plots import bars


def components_report(pca: Pca, image_name: str, settings: dict[str, str]) -> Html:
    kept, proportions = len(pca.axes), pca.proportions
    names = [f"{pca.prefix}{n}" for n in range(1, min(proportions.size, max(kept, 10)) + 1)]
    totals = np.cumsum(proportions)
    enough = min(int(np.searchsorted(totals, 0.99)) + 1, proportions.size)
    variances = [
        [name, f"{variance:.6g}", percent(proportion, 2), percent(total, 2)]
        for name, variance, proportion, total in zip(names, pca.variances, proportions, totals)
    ]
    loadings = [
        [band, f"{mean:.6g}", *(f"{weight:.3f}" for weight in weights)]
        for band, mean, weights in zip(pca.inputs, pca.means, pca.axes.T)
    ]
    captions = [percent(proportion) for proportion in proportions]
    scaled = " and it is divided by its standard deviation" if (pca.scales != 1).any() else ""
    return html.page(
        f"Principal components of {image_name}",
        html.headline(
            (percent(totals[kept - 1]), f"of the variance is in {counted(kept, 'component')}"),
            (f"{enough} of {proportions.size}", "components would hold 99 %"),
        ),
        section(
            "Variance",
            bars("Proportion of the variance", names, list(proportions), captions),
            table(["Component", "Variance", "Proportion", "Cumulative"], variances),
        ),
        section(
            "Loadings",
            note(f"Each band's weight in each component, after its mean is subtracted{scaled}."),
            table(["Band", "Mean", *pca.names], loadings),
        ),
        html.settings_section(settings),
    )
