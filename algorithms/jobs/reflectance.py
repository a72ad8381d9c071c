"""From a sensor's raw numbers to reflectance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import CanopyError, listed
from ..features.builder import RecipeBuilder
from ..features.calibration import radiance_factor, read_calibration, sun_factor
from ..features.indices import looks_like_reflectance
from ..features.roles import band_codes
from ..features.spectra import Rescale, described
from .features import FeatureRun

# The darkest real surfaces still reflect about this much (Chavez, 1996).
_DARKEST = 0.01


@dataclass(frozen=True)
class Gains:
    """Lists hold one value for all bands, or one for each.

    With `irradiances` and `date`, the gains and offsets give radiance rather than reflectance.
    """

    gains: Sequence[float] = ()
    offsets: Sequence[float] = ()
    sun_elevation: float | None = None
    irradiances: Sequence[float] = ()
    date: str = ""


def write_reflectance(
    run: FeatureRun, typed: Gains | None = None, metadata: str = "", dark_object: bool = False
) -> None:
    gains = typed or Gains()
    if metadata and gains != Gains():
        raise CanopyError("Give either a metadata file or typed values, not both.")

    def build(builder: RecipeBuilder) -> list[str]:
        if gains != Gains():
            step = _from_typed(builder, gains)
        elif looks_like_reflectance(builder, builder.image_bands):
            builder.progress.warn("The image is reflectance already, so its values are kept.")
            step = _from_typed(builder, gains)
        else:
            step = _from_metadata(builder, metadata or _metadata_beside(builder))
        if dark_object:
            haze = np.maximum(_dark_values(builder, step) - _DARKEST, 0)
            builder.progress.info(f"Haze taken off each band: {listed(f'{h:.4f}' for h in haze)}.")
            step = replace(step, offsets=step.offsets - haze)
        return builder.add(step)

    replace(run, other_inputs=[metadata]).write(build)


def _from_typed(builder: RecipeBuilder, typed: Gains) -> Rescale:
    names = builder.image_bands

    def each(values: Sequence[float], default: float, what: str) -> np.ndarray:
        if len(values) not in (0, 1, len(names)):
            raise CanopyError(f"{what}: give one value, or {len(names)}; there are {len(values)}.")
        return np.resize(np.array(values or [default], float), len(names))

    factor = np.ones(len(names)) * (
        1 if typed.sun_elevation is None else sun_factor(typed.sun_elevation)
    )
    if typed.irradiances:
        factor *= [
            radiance_factor(e, typed.date) for e in each(typed.irradiances, 1, "Irradiances")
        ]
    gains, offsets = (
        each(typed.gains, 1, "Gains") * factor,
        each(typed.offsets, 0, "Offsets") * factor,
    )
    bands = [builder.scene.bands[name].band for name in names]
    return Rescale(tuple(names), *described(bands), gains, offsets, False)


def _from_metadata(builder: RecipeBuilder, path: str) -> Rescale:
    sensor, known = read_calibration(path)
    bands = {name: builder.scene.bands[name].band for name in builder.image_bands}
    if len(bands) == 1:  # a delivered band is named only by its file
        bands = {
            n: replace(b, label=b.label or builder.scene.image.layer_name) for n, b in bands.items()
        }
    codes = dict(zip(bands, band_codes(bands, sensor)))
    kept = {name: known[code] for name, code in codes.items() if code in known}
    if not kept:
        raise CanopyError(f"'{Path(path).name}' has no gain for any of {listed(bands)}.")
    if len(kept) < len(bands):
        others = listed(name for name in bands if name not in kept)
        builder.progress.warn(f"Left out, as they are not reflected light: {others}.")
    builder.progress.info(f"Gains for {sensor} from '{Path(path).name}'.")
    labels = tuple(bands[name].label or f"B{codes[name]}" for name in kept)
    gains, offsets, wavelengths = (np.array(column, float) for column in zip(*kept.values()))
    lengths = tuple(bands[name].wavelength or float(w) for name, w in zip(kept, wavelengths))
    return Rescale(tuple(kept), labels, lengths, gains, offsets, True)


def _metadata_beside(builder: RecipeBuilder) -> str:
    folders = [Path(file).parent for file in builder.scene.image.files[:1]]
    found = [p for f in folders for name in ("*MTL.txt", "MTD_MSIL*.xml") for p in f.glob(name)]
    if len(found) != 1:
        raise CanopyError("Give the image's metadata file, or type its gains and offsets.")
    return str(found[0])


def _dark_values(builder: RecipeBuilder, step: Rescale) -> np.ndarray:
    """Each band's reflectance at the 0.01th percentile. Fill of 0 is not a dark object."""
    samples = (builder.sample(name) for name in step.inputs)
    lit = (values[values != 0] if values.any() else values for values in samples)
    return np.array([values[values.size // 10000] for values in lit]) * step.gains + step.offsets
