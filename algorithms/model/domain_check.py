"""Records what a model was trained on, and checks another image against it."""

from __future__ import annotations

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..features.recipe import OTHER_DATES, Recipe
from ..raster.dates import certain_date
from ..raster.grid import Grid
from ..raster.sampling import sample_pixels
from ..raster.scene import Scene
from ..raster.window import Window
from .domain import (
    MIN_PIXELS,
    Domain,
    LayerValues,
    PointCloud,
    fit_layers,
    magnitude_of,
    nonzero_pixels,
)
from .model import Model

# Pixels of exactly twice the size pass, also after a reprojection has rounded them.
_PIXEL_SIZE_RATIO = 2.04
_DAYS_APART = 60
_WORTH_A_WARNING = 0.3


def fit_domain(
    recipe: Recipe,
    scene: Scene,
    context: RunContext,
    applicability: PointCloud | None = None,
    at_sites: np.ndarray | None = None,
) -> Domain:
    """Summarise the training image. `at_sites` holds further pixels of the recipe's input bands."""
    values = sample_pixels(scene, [b.name for b in recipe.inputs], scene.grid.window, context)
    values = values if at_sites is None else np.hstack([values, at_sites])
    return Domain(pixel_size(scene.grid), fit_layers(recipe, values), applicability)


def require_like_training(
    model: Model, scene: Scene, window: Window, allow_unlike: bool, context: RunContext
) -> None:
    """Refuse an image that the model clearly does not suit. `scene` has the recipe's band names."""
    if model.domain is None:
        return
    # Features alone may be wanted on any date. They depend on the pixel size only if they are textures.
    predicts = bool(model.estimator)
    has_textures = any(step.margin for step in model.recipe.steps)
    faults = [_pixel_size_fault(model.domain, scene)] if predicts or has_textures else []
    faults += [_date_fault(model.recipe, scene)] if predicts else []
    for trained in model.domain.layers:
        values = nonzero_pixels(sample_pixels(scene, trained.bands, window, context))
        if values.shape[1] >= MIN_PIXELS:
            name = scene.layers[scene.bands[trained.bands[0]].layer].raster.name
            faults.append(_value_fault(trained, values, name, predicts, context))
    for fault in filter(None, faults):
        if not allow_unlike:
            raise CanopyError(
                f"{fault} To go on anyway, tick 'Allow an image unlike the training image' "
                "(ALLOW_UNLIKE)."
            )
        context.warn(f"{fault} The model's accuracy does not hold for this result.")


def pixel_size(grid: Grid) -> float:
    """The side of a typical pixel in metres, or 0 without a CRS."""
    return grid.typical_pixel_area() ** 0.5 if grid.crs else 0.0


def _pixel_size_fault(domain: Domain, scene: Scene) -> str:
    trained, given = domain.pixel_size, pixel_size(scene.grid)
    if not (trained and given) or max(trained / given, given / trained) <= _PIXEL_SIZE_RATIO:
        return ""
    return (
        f"The model was trained on pixels of {trained:.3g} m, but the pixel size of "
        f"'{scene.image.name}' is {given:.3g} m. Resample the image to {trained:.3g} m with "
        "Raster ▸ Projections ▸ Warp, or train a model on this image."
    )


def _date_fault(recipe: Recipe, scene: Scene) -> str:
    dates = recipe.gap_filling.dates if recipe.gap_filling else ()
    for name, trained in zip(recipe.series, map(certain_date, dates)):
        given = scene.bands[name].band.date
        days = (
            (np.datetime64(given) - np.datetime64(trained)).astype(int) if given and trained else 0
        )
        if _DAYS_APART < days % 365.25 < 365.25 - _DAYS_APART:
            return f"The image of {given} would be used as the model's {trained}. {OTHER_DATES}"
    return ""


def _value_fault(
    trained: LayerValues, values: np.ndarray, name: str, predicts: bool, context: RunContext
) -> str:
    typical = (
        f"A typical value is {magnitude_of(values):.4g}, and in training it was "
        f"{trained.magnitude:.4g}."
    )
    if trained.has_other_units(values):
        return (
            f"'{name}' is in other units than the training image. {typical} Bring both to the same "
            "scale with 'Convert to reflectance' or, if they overlap, with 'Normalise to another "
            "date' (normalise). Or train a model on this image."
        )
    if not predicts:
        return ""
    unlike = f"{trained.unlike_proportion(values):.0%} of '{name}' is unlike the training image."
    if trained.is_clearly_unlike(values):
        return (
            f"{unlike} {typical} The cause may be another scale or offset, date, season or sensor. "
            "If it overlaps the training image, run 'Normalise to another date' (normalise) with that "
            "image as the reference, and apply the model to the result. Otherwise convert both "
            "images to surface reflectance and train again, or train a model on this image."
        )
    if trained.unlike_proportion(values) > _WORTH_A_WARNING:
        context.warn(f"{unlike} It may show clouds, another season, or new types of land cover.")
    return ""
