"""Measures the width of clicked trees in the image, and finds distinct trees to use as examples."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ..context import RunContext
from ..features.pca import Pca
from ..features.reader import FeatureReader
from ..features.roles import find_roles
from ..raster import runner
from ..raster.resampled import ResampledScene, pixel_sides, with_cell_size
from ..raster.sampling import evenly_ordered
from ..raster.scene import Scene
from ..raster.window import Window
from .blur import smoothed
from .delineation import find_tops, separate
from .examples import Ellipses, Examples

MIN_PIXELS = 3
# Both searches look at the image on a grid where the crown in question is so many cells wide.
_CELLS = 8
_MEASURED_POINTS, _MAX_METRES, _MAX_PIXELS, _CLEAR = 40, 30, 400, 0.04
# As a proportion of the typical brightness. Weaker spots are only the noise of bare ground.
_MIN_STRENGTH = 0.03
# Greenness varies less than brightness, but shadows do not shift its spots off the crowns.
_GREEN_WEIGHT = 4
# For each step of √2 from the typical size, as a proportion of the typical contrast.
_SIZE_PENALTY = 0.1
_SEARCHED_SQUARES, _SQUARE, _MAX_AUTOMATIC = 12, 96, 200


def diameter_of_points(scene: Scene, pca: Pca, examples: Examples, context: RunContext) -> float:
    """The width in metres at which discs on the points differ most from the rings around them."""
    sides, trees = pixel_sides(scene.grid), examples.trees
    trees = trees.where(np.s_[:: -(-len(examples) // _MEASURED_POINTS)])
    pixel, positions = sides.max(), trees.centres * sides[:, None]
    widest = (
        min(min(scene.grid.window.shape) / 3, max(_MAX_METRES / pixel, 12), _MAX_PIXELS) * pixel
    )
    if len(examples) > 2:  # a crown is not much wider than the distance to its neighbour
        spacings = np.sort(np.hypot(*(positions[..., None] - positions[:, None])), axis=1)[:, 1]
        widest = min(widest, 1.5 * np.median(spacings))
    widths, contrasts = [], []
    for step in itertools.count():
        widths.append(4 * pixel * 2 ** (step / 4))
        found = _differences(scene, pca, trees, widths[-1], context)
        contrasts.append(_contrast(found))
        # Past the first clear peak, the discs would measure groups of trees.
        if widths[-1] > widest or (max(contrasts) > _CLEAR and contrasts[-1] < max(contrasts) / 2):
            break
    evened = np.convolve(np.pad(contrasts, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    # Where nothing is clear, a crown that is too wide does far less harm than one that is too narrow.
    evened += _CLEAR / 2 * np.minimum(np.array(widths) / (widest / 2), 1)
    return float(widths[evened.argmax()])


def sizes_of_points(
    scene: Scene, pca: Pca, examples: Examples, diameter: float, context: RunContext
) -> np.ndarray:
    """Each point's crown as a multiple of `diameter`. It is 1 unless another size fits clearly better."""
    sizes = np.ones(len(examples))
    points = np.flatnonzero(examples.trees.radii[0] == 0)[:_MAX_AUTOMATIC]
    if points.size < 3:
        return sizes
    steps = np.arange(-3, 2)
    is_visible = diameter * 2 ** (steps / 2) >= MIN_PIXELS * pixel_sides(scene.grid).max()
    steps = steps[is_visible | (steps >= 0)]
    trees = examples.trees.where(points)
    found = np.array(
        [_differences(scene, pca, trees, diameter * 2 ** (step / 2), context) for step in steps]
    )
    typical = found[steps == 0][0]
    if _contrast(typical) > _CLEAR:
        fits = found @ typical.mean(axis=0) / (typical.mean(axis=0) ** 2).sum()
        best = (fits - _SIZE_PENALTY * np.abs(steps)[:, None]).argmax(axis=0)
        sizes[points] = 2 ** (steps[best] / 2)
    return sizes


def _differences(
    scene: Scene, pca: Pca, trees: Ellipses, width: float, context: RunContext
) -> np.ndarray:
    """(trees, components): the mean of a disc of this width on each tree, less that of a ring around it."""
    grid = with_cell_size(scene.grid, width / _CELLS)
    reader = FeatureReader(ResampledScene(scene, grid), [pca])
    distances = np.hypot(*np.mgrid[-_CELLS : _CELLS + 1, -_CELLS : _CELLS + 1]) / (_CELLS / 2)
    disc, ring = distances <= 0.85, (distances >= 1) & (distances <= 1.45)
    # Colour counts for more than its small variance, but noise does not count as much as brightness.
    variances = pca.variances[: len(pca.names)] + 1e-4 * pca.variances[0] + 1e-30
    weights = (variances * variances[0]) ** -0.25

    def difference(centre: np.ndarray) -> np.ndarray:
        around = Window(0, 0, 1, 1).shifted(*centre.astype(int).tolist()).grown(_CELLS)
        block = reader.read(pca.names, around)
        inner, outer = (block[:, part & ~np.isnan(block[0])] for part in (disc, ring))
        return inner.mean(axis=1) - outer.mean(axis=1) if inner.size and outer.size else 0 * weights

    centres = list(trees.moved(scene.grid, grid, 0).centres.T)
    return weights * list(runner.run(difference, centres, context))


def _contrast(differences: np.ndarray) -> float:
    """The squared mean difference. The part that is expected by chance is subtracted."""
    chance = differences.var(axis=0) / max(len(differences) - 1, 1)
    return float((differences.mean(axis=0) ** 2 - chance).sum())


def clear_trees(
    scene: Scene, bands: Sequence[str], diameter: float, context: RunContext
) -> Examples:
    """Green spots of about this diameter that stand out from what is around them.

    They may be brighter, darker or greener: whichever gives the clearest spots on this image.
    """
    grid = with_cell_size(scene.grid, diameter / _CELLS)
    roles = find_roles({name: scene.bands[name].band for name in bands})
    if roles.keys() >= {"nir", "red"}:
        bands, weights = [roles["nir"], roles["red"]], [1, -1]
    elif roles.keys() >= {"red", "green", "blue"}:
        bands, weights = [roles["red"], roles["green"], roles["blue"]], [-1, 2, -1]
    else:
        bands, weights = (bands[:3], [-1, 2, -1]) if len(bands) >= 3 else (bands[:1], [0])
    coarse = ResampledScene(scene, grid)

    def spots(square: Window) -> list[np.ndarray]:
        block = square.grown(2 * _CELLS)
        values = coarse.read(bands, block)
        if np.isnan(values).any(axis=0).all():
            return []
        green = np.tensordot(np.array(weights, np.float32), values, 1)
        brightness = values.mean(axis=0)
        typical = max(float(np.nanmean(np.abs(brightness))), 1e-30)
        # Shadows and gaps make round spots too, but have less green than the image as a whole.
        is_green = smoothed(green, _CELLS / 5) >= max(0.8 * float(np.nanmedian(green)), 0)
        greenness = _GREEN_WEIGHT * green / (np.abs(brightness) + typical)
        cues = brightness / typical, -brightness / typical, greenness
        return [_spots(cue, is_green, block, square) for cue in cues]

    squares = evenly_ordered(grid.window.split(_SQUARE, _SQUARE))
    found = list(
        itertools.islice(filter(None, runner.run(spots, squares, context)), _SEARCHED_SQUARES)
    )
    best = max(
        map(np.hstack, zip(*found)), key=lambda cue: (cue[2] ** 2).sum(), default=np.zeros((3, 0))
    )
    best = best[:, np.argsort(-best[2], kind="stable")[:_MAX_AUTOMATIC]]
    clear = best[2] > max(0.5 * np.percentile(best[2], 90) if best.size else 0, _MIN_STRENGTH)
    trees = Ellipses.points(best[:2, clear]).moved(grid, scene.grid, 0)
    return Examples(scene.grid, trees, Ellipses.points(np.zeros((2, 0))), automatic=True)


def _spots(values: np.ndarray, allowed: np.ndarray, block: Window, square: Window) -> np.ndarray:
    """The row, column and strength of each spot: how far it exceeds the highest side of its ring."""
    smooth = np.nan_to_num(smoothed(values, _CELLS / 5), nan=np.inf)
    score = np.nan_to_num(smoothed(values, _CELLS / 4) - smoothed(values, _CELLS / 2))
    score[np.isnan(values)] = 0
    rows, columns = find_tops(score, 0)
    spacings = np.full(rows.size, 0.7 * _CELLS)
    kept = separate(score, rows, columns, spacings, spacings)
    kept &= allowed[rows, columns] & square.holds(rows + block.top, columns + block.left)
    rows, columns, angles = rows[kept], columns[kept], np.arange(8)[:, None] * np.pi / 4
    offsets = (np.rint(0.6 * _CELLS * part(angles)).astype(int) for part in (np.sin, np.cos))
    ring = smooth[tuple(index + offset for index, offset in zip((rows, columns), offsets))]
    # One side may be a neighbour that touches it.
    strength = smooth[rows, columns] - np.sort(ring, axis=0)[-2]
    noise = np.median(
        np.nan_to_num(np.abs(np.diff(values))[~np.isnan(values[:, 1:])]) if rows.size else 0
    )
    spots = np.stack([rows + block.top + 0.5, columns + block.left + 0.5, strength])
    return spots[:, strength > 0.7 * noise]
