"""The report of a clustering."""

from __future__ import annotations

import numpy as np

from ..assessment.confusion import ratio
from ..legend import Legend
from ..raster.tally import MapTally
from . import html
from .classification import area_table
from .html import Html, note, percent, section, swatch, table, tag
from .pictures import map_picture


def clusters_report(
    image_name: str,
    legend: Legend,
    tally: MapTally,
    sample: dict[str, np.ndarray],
    clusters: np.ndarray,
    settings: dict[str, str],
) -> Html:
    """`sample` holds features of the pixels whose clusters are `clusters`."""
    sizes = np.bincount(clusters, minlength=len(legend))
    shown = dict(list(sample.items())[:15])
    means = np.array([ratio(np.bincount(clusters, v, len(legend)), sizes) for v in shown.values()])
    digits = [html.decimals(np.nanmax(column) - np.nanmin(column)) for column in means]
    rows = [
        [swatch(entry.colour, entry.name), *map(html.number, cluster_means, digits)]
        for entry, cluster_means in zip(legend.classes, means.T)
    ]
    largest = tally.pixels.max() / max(int(tally.pixels.sum()), 1)
    return html.page(
        f"Clusters of {image_name}",
        html.headline(
            (f"{len(legend)}", "clusters"), (percent(largest), "of the map is in the largest")
        ),
        tag(
            "p",
            "Clusters have no names yet. Name and merge them with 'Label clusters' or 'Recode classes'.",
        ),
        section("Map", map_picture(tally, legend)),
        section("Areas", area_table(tally, legend)),
        section(
            "Means",
            table(["Cluster", *shown], rows),
            note(f"The means are those of {clusters.size:,} sampled pixels."),
        ),
        html.settings_section(settings),
    )
