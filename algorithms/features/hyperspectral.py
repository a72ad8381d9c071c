"""Preparing hyperspectral images: bad bands, bad lines, noise, derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import CanopyError, comma_list, counted
from ..options import TRANSFORMS, choose
from ..raster import runner
from ..raster.window import Window
from . import spectra
from .builder import RecipeBuilder
from .indices import Vocabulary
from .sensor_lines import Destripe, LineStatistics, RepairLines
from .spectra import Describe, Logarithm, SpectralFilter, described


def add_clean_spectra(
    builder: RecipeBuilder,
    keep: str = "",
    repair: bool = True,
    destripe: bool = False,
    smoothing: int = 0,
) -> list[str]:
    """Add the steps that clean a hyperspectral image, and return the names of the cleaned bands.

    They drop bad bands, repair bad lines, remove stripes and smooth over `smoothing` bands.
    """
    context, scene = builder.context, builder.scene
    bad_bands = scene.image.bad_bands
    good = [name for name in builder.image_bands if scene.bands[name].band.number not in bad_bands]
    names = builder.pick(keep, "Bands to keep") or good
    if not names:
        raise CanopyError("The file's metadata marks every band as bad. Type the bands to keep.")
    rows, columns = _line_statistics(builder, names, False)
    filled = rows.varied.any(axis=1) | columns.varied.any(axis=1)
    if not filled.any():
        raise CanopyError("Every band is empty or constant.")
    if not filled.all():
        context.warn(f"These empty bands were left out: {comma_list(np.array(names)[~filled])}.")
    names = np.array(names)[filled].tolist()
    context.info(f"Keeping {len(names)} of {counted(len(builder.image_bands), 'band')}.")
    bands = [scene.bands[name].band for name in names]
    bad = [lines.bad_lines(filled) for lines in (rows, columns)]
    if repair and any(map(len, bad)):
        lines = f"{counted(len(bad[0]), 'row')} and {counted(len(bad[1]), 'column')}"
        context.info(f"Repairing {lines}.")
        names = builder.add(RepairLines(tuple(names), *described(bands), *bad))
    if destripe:
        gains, offsets = _line_statistics(builder, names, True)[1].destriping_coefficients()
        names = builder.add(Destripe(tuple(names), *described(bands), gains, offsets))
    if smoothing:
        weights = spectra.smoothing_weights(bands, smoothing)
        names = builder.add(SpectralFilter(tuple(names), *described(bands), weights))
    if any(band.sensor or band.calibration or band.applied for band in bands):
        # Cleaning leaves the units as they were, so the calibration still holds.
        kept = tuple(replace(band, label=band.name) for band in bands)
        names = builder.add(Describe(tuple(names), kept))
    return names


def _line_statistics(
    builder: RecipeBuilder, names: Sequence[str], with_moments: bool
) -> list[LineStatistics]:
    image = builder.scene.grid.window

    def summarise(cell: Window) -> list[list[np.ndarray]]:
        block = builder.reader.read(names, cell)
        return [LineStatistics.of_block(block, axis, with_moments and axis == 1) for axis in (0, 1)]

    statistics = [LineStatistics(len(names), lines, axis) for axis, lines in enumerate(image.shape)]
    cells = builder.whole_image_cells()
    for index, parts in enumerate(runner.run(summarise, cells, builder.context)):
        for lines, part in zip(statistics, parts):
            lines.add(cells[index], part)
    return statistics


def add_transformed_spectra(
    builder: RecipeBuilder, transform: str = "derivative", bands: str = ""
) -> list[str]:
    """Add the derivative or the logarithm of the spectra. 'both' is the logarithm's derivative."""
    transform = choose(transform, TRANSFORMS, "Transform")
    names = builder.pick(bands, "Bands") or builder.image_bands
    known = [builder.scene.bands[name].band for name in names]
    words = Vocabulary(builder)
    names = [words.reflectance(n) if b.calibration else n for n, b in zip(names, known)]
    if transform != "derivative":
        names = builder.add(Logarithm(tuple(names), *described(known, "ln ")))
        known = [replace(band, label=f"ln {band.name}") for band in known]
    if transform != "logarithm":
        weights = spectra.derivative_weights(known)
        usable = weights.any(axis=1)
        if not usable.any():
            raise CanopyError("A derivative needs two bands that are adjacent in wavelength.")
        if not usable.all():
            alone = comma_list(band.name for band, ok in zip(known, usable) if not ok)
            builder.context.warn(f"Bands with no adjacent wavelength were left out: {alone}.")
        kept = [band for band, ok in zip(known, usable) if ok]
        names = builder.add(SpectralFilter(tuple(names), *described(kept, "d "), weights[usable]))
    return names
