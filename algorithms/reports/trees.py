"""The report of a tree count."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..area_units import AreaUnit
from ..crowns.counting import FIELDS, TreeCount
from ..crowns.matching import MIN_OVERLAP, Scores
from ..crowns.methods import Search
from ..features.roles import find_roles
from ..options import CROWN_COLOUR
from ..raster.resampled import ResampledScene, pixel_sides
from ..raster.scene import IMAGE, Scene
from ..raster.window import Window
from . import html
from .html import Html, number, percent, section, tag
from .pictures import figure
from .plots import GREEN, Axis, frame, svg

_PICTURE, _SHOWN_CROWNS, _LISTED_ZONES = 940, 24, 500


def trees_report(
    scene: Scene,
    search: Search,
    count: TreeCount,
    zone_names: Sequence[str],
    warnings: Sequence[str],
    settings: dict[str, str],
) -> Html:
    columns, has_crs = dict(zip(FIELDS, count.table.T)), bool(scene.grid.crs)
    (trees, area, covered), unit = count.zones[:, -1], "m" if has_crs else "pixels"
    figures = [(number(trees), "tree" if trees == 1 else "trees")]
    if area:
        figures += [(_per_hectare(trees, area), "trees per hectare")] if has_crs else []
        figures.append((percent(covered / area, 0), "canopy cover"))
    sizes = {f"Crown diameter in {unit}": columns["diameter"], "Height in m": columns["height"]}
    sizes = {
        title: values[~np.isnan(values)]
        for title, values in sizes.items()
        if not np.isnan(values).all()
    }
    return html.page(
        f"Trees in {scene.image.name}",
        html.headline(*figures),
        tag("p", search.method),
        section("Accuracy", _accuracy(search.scores)),
        section("Crowns", _picture(scene, count, columns)) if trees else None,
        section("Zones", _zones(zone_names, count.zones, has_crs)) if zone_names else None,
        section("Sizes", _sizes(sizes)) if sizes else None,
        html.warnings_section(warnings),
        html.settings_section(settings),
    )


def _per_hectare(trees: float, area: float) -> str:
    density = trees / area * 1e4 if area else math.nan
    return number(density, 0 if density >= 100 else 1)


def _accuracy(scores: Scores | None) -> list[Html | None]:
    if not scores:
        unknown = (
            "The accuracy was not measured. That needs at least three example trees, and "
            "plots in which every tree is marked."
        )
        return [html.caution(unknown)]
    recalled = f"{scores.recalled:,} of {scores.marked:,} held-out examples were found."
    rows = [["Recall", percent(scores.recall, 0), recalled]]
    if scores.found:
        matched = f"{scores.right:,} of {scores.found:,} trees found in the plots match an example."
        rows.append(["Precision", percent(scores.precision, 0), matched])
    method = (
        "The examples were left out of training in turn, in up to five groups of neighbours. An "
        f"outline is found if the boxes overlap by {percent(MIN_OVERLAP, 0)} of their union, and a point "
        "if a top lies within a typical crown's radius. With few examples the figures are rough, and "
        "often too low, since a group may hold the only trees of its kind."
    )
    needs_plots = (
        "How many of the trees are false is not known. To measure that, give plots in which "
        "every tree is marked."
    )
    caution = [] if scores.found else [html.caution(needs_plots)]
    return [html.table([], rows, "words"), html.note(method), *caution]


def _zones(names: Sequence[str], totals: np.ndarray, has_crs: bool) -> list[Html]:
    """Zones of one name are added together."""
    by_name: dict[str, np.ndarray] = {}
    for name, zone_totals in zip(names, totals.T):
        by_name[name] = by_name.get(name, 0) + zone_totals
    unit = AreaUnit.suiting(max(area for _, area, _ in by_name.values()))
    rows = [
        [
            name,
            number(trees),
            percent(covered / area if area else math.nan, 0),
            unit.number(area),
            _per_hectare(trees, area),
        ]
        for name, (trees, area, covered) in list(by_name.items())[:_LISTED_ZONES]
    ]
    header = ["Zone", "Trees", "Canopy cover", unit.name.capitalize(), "Trees per hectare"]
    header = header if has_crs else header[:3]
    rule = (
        "A tree belongs to each zone that holds its top. Only the part of a zone that was "
        "searched counts as its area."
    )
    if len(by_name) > _LISTED_ZONES:
        rule += f" Only the first {_LISTED_ZONES} zones are listed."
    return [html.table(header, [row[: len(header)] for row in rows]), html.note(rule)]


def _sizes(sizes: dict[str, np.ndarray]) -> list[Html]:
    rows, plots = [], []
    for title, values in sizes.items():
        digits = html.decimals(float(np.median(values)))
        statistics = values.mean(), *np.percentile(values, [10, 50, 90])
        rows.append([title, *(number(value, digits) for value in statistics)])
        highest = max(1.05 * float(np.percentile(values, 99.9)), 1e-3)
        counts, edges = np.histogram(values, 24, (0, highest))
        across, up = Axis(0, edges[-1], 64, 420), Axis(0, max(int(counts.max()), 5), 188, 8)
        x, y = across.place(edges).tolist(), up.place(counts).tolist()
        columns = [
            tag("rect", x=left, y=top, width=right - left - 1, height=188 - top, fill=GREEN)
            for left, right, top in zip(x, x[1:], y)
        ]
        plots.append(svg(436, 226, title, frame(across, up, title, "Trees"), columns))
    table = html.table(["", "Mean", "10th percentile", "Median", "90th percentile"], rows)
    return [table, tag("div", plots, class_="plots")]


def _picture(scene: Scene, count: TreeCount, columns: dict[str, np.ndarray]) -> list[Html]:
    """The outlines on the image, around the tree that is nearest to the middle of them all."""
    finder, tops = count.finder, np.array(count.finder.grid.to_pixels(columns["x"], columns["y"]))
    distances = np.hypot(*(tops - np.median(tops, axis=1)[:, None]))
    middle = tops[:, distances.argmin()].astype(int)
    cell = pixel_sides(finder.grid).mean() if scene.grid.crs else finder.cell_area**0.5
    side = int(np.clip(_SHOWN_CROWNS * np.median(columns["diameter"]) / cell, 64, _PICTURE / 2))
    whole = count.crop.window
    last_corner = np.subtract(whole[2:], side)
    corner = np.maximum(np.minimum(middle - side // 2, last_corner), whole[:2]).tolist()
    window = Window(0, 0, side, side).shifted(*corner).clipped(whole)
    zoom = _PICTURE // max(window.shape)
    block = finder.block_for(window)
    found = finder.find(block)
    labels = found.crowns.labels[window.within(block)]
    labels = labels * np.append(False, found.accepted)[labels]
    labels = labels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    edges = np.diff(labels, axis=0, append=labels[-1:]) != 0
    edges |= np.diff(labels, axis=1, append=labels[:, -1:]) != 0

    bands = {name: entry.band for name, entry in scene.bands.items() if entry.layer == IMAGE}
    roles = find_roles(bands)
    colours = [roles[role] for role in ("red", "green", "blue") if role in roles]
    names = colours if len(colours) == 3 else (list(bands) * 3)[:3]
    enlarged, shown = finder.grid.refined(zoom), Window(*(zoom * edge for edge in window))
    values = ResampledScene(scene, enlarged).read(names, shown)
    valid = ~np.isnan(values).any(axis=0)
    low, high = np.percentile(values[:, valid][:, ::7], [1, 99.5]) if valid.any() else (0, 1)
    rgb = np.clip(np.nan_to_num(values - low) / (high - low or 1), 0, 1) * 255
    rgb[:, edges] = np.reshape(CROWN_COLOUR, (3, 1))
    rgba = np.concatenate([rgb, 255 * valid[None]]).astype(np.uint8)
    return [figure(rgba, enlarged.cropped(shown), max(rgba.shape), "crown outlines on the image")]
