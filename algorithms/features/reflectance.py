"""Converts a sensor's digital numbers to reflectance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import CanopyError, comma_list
from ..raster.bands import UNCHANGED, Band, Scaling, date_in
from ..raster.calibration import radiance_factor, read_calibration, sun_factor, usual_wavelength
from ..sensors import FROM_THE_FILE
from .builder import RecipeBuilder
from .radiometry import Calibrator, Radiometry, is_usual_offset
from .roles import band_codes, roles_by_date
from .spectra import Describe, Rescale, described

# The darkest real surfaces still reflect about this much (Chavez, 1996).
_DARKEST = 0.01


@dataclass(frozen=True)
class Gains:
    """A calibration that the user typed. Each list holds one value, or one for each band.

    With `irradiances` and `date`, the gains and offsets give radiance rather than reflectance.
    """

    gains: Sequence[float] = ()
    offsets: Sequence[float] = ()
    sun_elevation: float | None = None
    irradiances: Sequence[float] = ()
    date: str = ""


def add_reflectance(
    builder: RecipeBuilder, gains: Gains, metadata: str = "", dark_object: bool = False
) -> list[str]:
    """Add the conversion to reflectance, from typed `gains`, a `metadata` file or the product."""
    if metadata and gains != Gains():
        raise CanopyError("Give either a metadata file or typed values, not both.")
    names = builder.image_bands
    bands = {name: builder.scene.bands[name].band for name in names}
    calibrator = Calibrator(builder, Radiometry(), "the offsets (OFFSETS)")
    calibrator.sample(names)
    is_reflectance = all(map(calibrator.is_fraction, names))
    if not gains.offsets and not metadata and (is_reflectance or gains.gains):
        for roles in roles_by_date(bands, FROM_THE_FILE).values():
            calibrator.require_no_hidden_offset(roles)
    # Once an offset has been typed or read, no later tool needs to ask for it.
    is_settled = bool(gains.offsets) or gains == Gains()
    if gains != Gains():
        step = _from_typed(builder, gains, calibrator)
    elif not metadata and any(_has_product_scaling(calibrator, name) for name in names):
        step = _from_products(builder, calibrator)
    elif is_reflectance:
        builder.context.warn("The image is reflectance already, so its values are kept.")
        step, is_settled = _from_typed(builder, gains, calibrator), False
    else:
        step = _from_metadata(builder, metadata or _metadata_beside(builder))
    scalings = [Scaling(*pair) for pair in zip(step.gains.tolist(), step.offsets.tolist())]
    for name, scaling in zip(step.inputs, scalings):
        if is_usual_offset(scaling.offset):
            calibrator.require_fitting_offset(name, scaling, 0.5)
    if dark_object:
        haze = np.maximum(_dark_values(builder, step) - _DARKEST, 0)
        amounts = comma_list(f"{value:.4f}" for value in haze)
        builder.context.info(f"Haze subtracted from each band: {amounts}.")
        step = replace(step, offsets=step.offsets - haze)
    written = (
        _converted(bands[name], made, scaling, is_settled)
        for name, made, scaling in zip(step.inputs, step.bands(), scalings)
    )
    return builder.add(Describe(tuple(builder.add(step)), tuple(written)))


def _converted(source: Band, made: Band, scaling: Scaling, is_settled: bool) -> Band:
    """Describe a converted band. It records its scaling, so that no tool applies it again."""
    earlier = source.applied or UNCHANGED
    total = Scaling(earlier.scale * scaling.scale, earlier.offset * scaling.scale + scaling.offset)
    calibration = UNCHANGED if is_settled or source.calibration == UNCHANGED else None
    band = replace(made, sensor=source.sensor, code=source.code, date=source.date)
    return replace(band, calibration=calibration, applied=None if total == UNCHANGED else total)


def _has_product_scaling(calibrator: Calibrator, name: str) -> bool:
    return calibrator.product_calibration(name) not in (None, UNCHANGED)


def _from_products(builder: RecipeBuilder, calibrator: Calibrator) -> Rescale:
    """Scale each band by its own product's calibration, since a stack may hold several products."""
    bands = {name: builder.scene.bands[name].band for name in builder.image_bands}
    kept = {
        name: replace(
            band,
            label=band.label or (f"B{band.code}" if band.code else name),
            wavelength=band.wavelength or usual_wavelength(band.sensor, band.code),
        )
        for name, band in bands.items()
        if _has_product_scaling(calibrator, name)
        or ((band.calibration or band.applied) and calibrator.is_fraction(name))
    }
    if len(kept) < len(bands):
        others = comma_list(name for name in bands if name not in kept)
        builder.context.warn(f"Bands with no calibration in their product were left out: {others}.")
    gains, offsets = np.array([calibrator.scaling(name) for name in kept], float).T
    return Rescale(tuple(kept), *described(list(kept.values())), gains, offsets, gains.max() < 1)


def _from_typed(builder: RecipeBuilder, typed: Gains, calibrator: Calibrator) -> Rescale:
    names = builder.image_bands

    def each(values: Sequence[float], default: float, what: str) -> np.ndarray:
        if len(values) not in (0, 1, len(names)):
            raise CanopyError(f"{what}: give one value, or {len(names)}; there are {len(values)}.")
        return np.resize(np.array(values or [default], float), len(names))

    sun = 1.0 if typed.sun_elevation is None else sun_factor(typed.sun_elevation)
    factor = np.full(len(names), sun)
    if typed.irradiances:
        irradiances = each(typed.irradiances, 1, "Irradiances")
        factor *= [radiance_factor(irradiance, typed.date) for irradiance in irradiances]
    gains, offsets = each(typed.gains, 1, "Gains"), each(typed.offsets, 0, "Offsets")
    bands = [builder.scene.bands[name].band for name in names]
    for index, (name, band) in enumerate(zip(names, bands)):
        product = calibrator.product_calibration(name)
        is_repeated = band.applied and np.isclose(gains[index], band.applied.scale, 1e-3, 0)
        if is_repeated or (gains[index] < 0.01 and calibrator.is_fraction(name)):
            gains[index] = 1
        if band.applied and offsets[index]:
            offsets[index] -= band.applied.offset * gains[index]
        if product and not typed.offsets and np.isclose(gains[index], product.scale, atol=0):
            offsets[index] = product.offset
    if (gains != each(typed.gains, 1, "Gains")).any():
        builder.context.info("The gains are not applied to bands that are scaled already.")
    return Rescale(tuple(names), *described(bands), gains * factor, offsets * factor, False)


def _from_metadata(builder: RecipeBuilder, path: str) -> Rescale:
    sensor, known = read_calibration(path)
    bands = {name: builder.scene.bands[name].band for name in builder.image_bands}
    if len(bands) == 1:  # a delivered band is named only by its file
        layer_name = builder.scene.image.layer_name
        bands = {name: replace(b, label=b.label or layer_name) for name, b in bands.items()}
    codes = dict(zip(bands, band_codes(bands, sensor)))
    kept = {name: known[code] for name, code in codes.items() if code in known}
    if not kept:
        raise CanopyError(f"'{Path(path).name}' has no gain for any of {comma_list(bands)}.")
    if len(kept) < len(bands):
        others = comma_list(name for name in bands if name not in kept)
        builder.context.warn(f"Skipped because they are not reflected light: {others}.")
    builder.context.info(f"Gains for {sensor} from '{Path(path).name}'.")
    labels = tuple(bands[name].label or f"B{codes[name]}" for name in kept)
    gains, offsets, wavelengths = (np.array(column, float) for column in zip(*kept.values()))
    lengths = tuple(bands[name].wavelength or float(w) for name, w in zip(kept, wavelengths))
    return Rescale(tuple(kept), labels, lengths, gains, offsets, True)


def _metadata_beside(builder: RecipeBuilder) -> str:
    folders = [Path(file).parent for file in builder.scene.image.files[:1]]
    paths = [p for f in folders for name in ("*MTL.txt", "MTD_MSIL*.xml") for p in f.glob(name)]
    # A file that names another date belongs to another product.
    image = builder.scene.image
    dates = {band.date or date_in(image.layer_name) for band in image.bands} - {""}
    paths = [path for path in paths if not dates or date_in(path.name) in ("", *dates)]
    if len(paths) != 1:
        raise CanopyError("Give the image's metadata file, or type its gains and offsets.")
    return str(paths[0])


def _dark_values(builder: RecipeBuilder, step: Rescale) -> np.ndarray:
    """Each band's reflectance at the 0.01th percentile. Fill of 0 is not a dark object."""
    samples = (builder.sample(name) for name in step.inputs)
    lit = (values[values != 0] if values.any() else values for values in samples)
    return np.array([values[values.size // 10000] for values in lit]) * step.gains + step.offsets
