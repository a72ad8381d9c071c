"""Determines the scale and offset that turn each band into reflectance, and checks them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ..errors import CanopyError
from ..raster.bands import UNCHANGED, Band, Scaling, band_code
from ..raster.calibration import LANDSAT_SURFACE, LANDSAT_TOP, SENTINEL_SHIFTED
from ..raster.scene import IMAGE, Scene
from ..sensors import FROM_THE_FILE, SENTINEL_2
from .builder import RecipeBuilder
from .roles import identity
from .spectra import mixed_products

_LANDSAT_SCALINGS = {"Landsat Level 2": LANDSAT_SURFACE, "Landsat Level 1": LANDSAT_TOP}
_NOT_REFLECTANCE = re.compile(
    r"(?i)(?<![a-z])(scl|aot|wvp|tci|cld|snw|msk|qa|fmask|thermal|st_b\d+|elevation|slope|aspect)"
    r"(?![a-z])"
)
_PATCH_SIDE, _SMALL_IMAGE, _SAMPLE_PIXELS = 64, 1 << 18, 1 << 13
_OFFSET_NAME = "the reflectance offset (OFFSET)"


@dataclass(frozen=True)
class Radiometry:
    """The user's settings for the bands. Reflectance is the stored value × `scale` + `offset`.

    `None` takes the scale or the offset from the product's metadata. `roles` holds a typed band for
    each role, such as red, that the file does not identify.
    """

    sensor: str = FROM_THE_FILE
    roles: Mapping[str, str] = field(default_factory=dict)
    scale: float | None = None
    offset: float | None = None


class Calibrator:
    """Finds each band's scaling to reflectance, and raises if the pixel values contradict it.

    `offset_name` is what messages call the parameter that takes the offset.
    """

    def __init__(
        self, builder: RecipeBuilder, typed: Radiometry, offset_name: str = _OFFSET_NAME
    ) -> None:
        if typed.scale is not None and typed.scale <= 0:
            raise CanopyError("The reflectance scale must be above 0, such as 0.0001.")
        self._builder, self._typed, self._offset_name = builder, typed, offset_name
        self._samples: dict[str, np.ndarray] = {}
        self._values: dict[str, np.ndarray] = {}

    def scaling(self, name: str) -> Scaling:
        """Return the conversion from the band's values to reflectance, as far as it is known."""
        layer, band = self._builder.scene.bands[name]
        is_typed = layer == IMAGE and not band.categories and not _NOT_REFLECTANCE.search(name)
        scale, offset = (self._typed.scale, self._typed.offset) if is_typed else (None, None)
        product = self.product_calibration(name)
        if product and product != UNCHANGED:
            scaling = self._with_product(name, product, scale, offset)
        elif scale is not None or offset is not None:
            scaling = self._without_product(name, band, scale, offset)
        else:
            scaling = UNCHANGED
        if scaling == UNCHANGED and (applied := self._applied_offset(name)):
            # A file's own offset is wrong in all its bands or in none.
            others = self._builder.image_bands if offset == 0 else [name]
            alike = (other for other in others if self._applied_offset(other) == applied)
            if any(self._is_too_dark(other, UNCHANGED, applied / 2) for other in alike):
                if offset == 0:
                    return Scaling(1.0, -applied)
                raise self._offset_already_removed(name, applied)
        return scaling

    def product_calibration(self, name: str) -> Scaling | None:
        """The product's calibration, or None if it has none or another program has applied it."""
        scaling = self._builder.scene.bands[name].band.calibration
        return None if scaling and scaling.scale < 0.01 and self.is_fraction(name) else scaling

    def is_fraction(self, name: str) -> bool:
        """Whether the values run from about 0 to about 1, as reflectance does."""
        values = self._valid(name)
        return _proportion((values < -0.25) | (values > 1.7)) < 0.02 and values.size > 0

    def require_fitting_offset(self, name: str, scaling: Scaling, tolerance: float) -> None:
        """Raise if many pixels fall below zero by more than `tolerance` times the offset."""
        if scaling.offset < 0 and self._is_too_dark(name, scaling, tolerance * scaling.offset):
            raise self._offset_already_removed(name, scaling.offset)

    def require_no_hidden_offset(self, roles: Mapping[str, str]) -> None:
        """Raise if no metadata gives an offset, but the bands of one date clearly include one."""
        bands = {role: self._builder.scene.bands[name].band for role, name in roles.items()}
        if self._typed.offset is not None or not bands.keys() >= {"red", "nir"}:
            return
        red = roles["red"]
        if self.product_calibration(red) or (bands["red"].applied or UNCHANGED).offset:
            return
        for title, usual in self._usual_scalings(bands).items():
            scale = 1.0 if self.is_fraction(red) else usual.scale
            if _has_dark_pixels(self._valid(red) * scale + usual.offset):
                continue  # the usual case, settled without reading the other bands
            self.sample(list(roles.values()))
            values = {role: self._samples[name] * scale for role, name in roles.items()}
            if _holds_offset(values, -usual.offset):
                and_scale = "" if scale == 1 else f", with the scale {usual.scale:g}"
                raise CanopyError(
                    f"The values of '{self._builder.scene.image.name}' seem to include the offset "
                    f"of {title}: even its darkest pixels lie near a reflectance of "
                    f"{-usual.offset:g}, and no metadata says whether the offset was removed. To "
                    f"remove it, set {self._offset_name} to {usual.offset:g}{and_scale}. If the "
                    "values are right as they are, set it to 0."
                )

    def _usual_scalings(self, bands: Mapping[str, Band]) -> dict[str, Scaling]:
        """The scalings with an offset that this image's sensor is delivered in."""
        (named_sensor, red), (_, nir) = identity(bands["red"]), identity(bands["nir"])
        sensor = (named_sensor or self._typed.sensor).lower()
        if "landsat" in sensor or "sr_b" in bands["red"].label.lower() or (red, nir) == ("4", "5"):
            return _LANDSAT_SCALINGS
        labels = (entry.band.label for entry in self._builder.scene.bands.values())
        has_sentinel_bands = (red, nir) == ("4", "8") or "8A" in map(band_code, labels)
        has_sentinel_scale = self._typed.scale == SENTINEL_SHIFTED.scale
        if sensor == SENTINEL_2.lower() or has_sentinel_bands or has_sentinel_scale:
            return {SENTINEL_2: SENTINEL_SHIFTED}
        # Raster ▸ Miscellaneous ▸ Merge drops all names and metadata, but keeps the pixel size.
        if sensor == FROM_THE_FILE.lower() and not bands["red"].label:
            size = abs(self._builder.scene.grid.transform[1])
            if size == 30:
                return _LANDSAT_SCALINGS
            if size in (10, 20, 60):
                return {SENTINEL_2: SENTINEL_SHIFTED}
        return {}

    def _with_product(
        self, name: str, product: Scaling, scale: float | None, offset: float | None
    ) -> Scaling:
        if math.isnan(product.offset):
            raise mixed_products(name)
        if scale is None or (scale < 0.01 and self.is_fraction(name)):
            scale = product.scale
        if offset is None and not math.isclose(scale, product.scale, rel_tol=0.01):
            raise CanopyError(
                f"The reflectance scale is set to {scale:g}, but the product's metadata gives "
                f"{product.scale:g} for '{name}'. Leave the scale empty, or also set the offset."
            )
        if offset is not None and abs(offset) > 1 and self._typed.scale is None:
            offset *= scale  # typed in stored numbers, such as -1000
        scaling = Scaling(scale, product.offset if offset is None else offset)
        if not np.allclose(scaling, product, rtol=0.01, atol=0):
            self._builder.context.info(
                f"The typed scale and offset replace the product's ({product})."
            )
        else:
            self._builder.context.info(f"From the product's metadata, reflectance = {scaling}.")
        self.require_fitting_offset(name, scaling, 0.5 if scaling == product else 0.3)
        return scaling

    def _without_product(
        self, name: str, band: Band, scale: float | None, offset: float | None
    ) -> Scaling:
        scale, offset, applied = scale or 1.0, offset or 0.0, (band.applied or UNCHANGED).offset
        same_scale = band.applied and math.isclose(scale, band.applied.scale, rel_tol=1e-3)
        if scale != 1 and (same_scale or (scale < 0.01 and self.is_fraction(name))):
            self._builder.context.info(
                f"The scale {scale:g} is not applied to bands that are scaled already."
            )
            scale = 1.0
        if offset and applied:
            self._builder.context.info(
                "The typed offset includes the one that the file already applies."
            )
            offset = round(offset - applied * scale, 6)
        if scale == 1 and 0 < abs(offset) < 1 and not self.is_fraction(name):
            raise CanopyError(
                f"The offset {offset:g} is a reflectance, but '{name}' holds much larger numbers. "
                "Set the reflectance scale too, such as 0.0001 for Sentinel-2."
            )
        self.require_fitting_offset(name, Scaling(scale, offset), 0.3)
        return Scaling(scale, offset)

    def _applied_offset(self, name: str) -> float:
        """The offset already applied to a band, if it is as large as a product's. Otherwise 0."""
        offset = (self._builder.scene.bands[name].band.applied or UNCHANGED).offset
        return offset if is_usual_offset(offset) else 0

    def _is_too_dark(self, name: str, scaling: Scaling, limit: float) -> bool:
        """Whether many pixels fall below `limit`. Dark water is often a little below zero."""
        values = self._valid(name) * scaling.scale + scaling.offset
        return _proportion(values < min(limit, -0.02)) > 0.05

    def _offset_already_removed(self, name: str, offset: float) -> CanopyError:
        return CanopyError(
            f"With the offset {offset:g}, many pixels of '{name}' have a reflectance far below "
            "zero. The offset has probably been removed already, as in exports from Earth Engine "
            f"and Sentinel Hub. Set {self._offset_name} to 0."
        )

    def _valid(self, name: str) -> np.ndarray:
        if name not in self._values:
            self.sample([name])
            self._values[name] = self._samples[name][~np.isnan(self._samples[name])]
            if not self._values[name].size:  # the patches may all lie in nodata
                with suppress(CanopyError):
                    self._values[name] = np.trim_zeros(self._builder.sample(name))
        return self._values[name]

    def sample(self, names: Sequence[str]) -> None:
        """Read the same few thousand pixels of each band. A stored 0 is taken as fill."""
        scene = self._builder.scene.unmasked()
        missing = [name for name in dict.fromkeys(names) if name not in self._samples]
        for name, values in zip(missing, _spread_pixels(scene, missing) if missing else ()):
            fill = (scene.bands[name].band.applied or UNCHANGED).offset
            values[(values == 0) | (values == np.float32(fill))] = np.nan
            self._samples[name] = values


def is_usual_offset(offset: float) -> bool:
    """Whether the offset is about as large as those of Sentinel-2 and Landsat products."""
    return -0.25 <= offset <= -0.05


def _spread_pixels(scene: Scene, names: Sequence[str]) -> np.ndarray:
    """Sample (bands, pixels) from all of a small image, or from patches spread over a large one."""
    image = scene.grid.window
    cells = image.sample_squares(_PATCH_SIDE) if image.pixels > _SMALL_IMAGE else [image]
    values = np.hstack([scene.read(names, cell).reshape(len(names), -1) for cell in cells])
    return values[:, :: values.shape[1] // _SAMPLE_PIXELS | 1].copy()


def _holds_offset(values: Mapping[str, np.ndarray], offset: float) -> bool:
    """Whether no band is darker than `offset`, although the image shows dark surfaces.

    Bright ground, such as desert, has no dark pixels either. So the image must also hold what
    would be dense vegetation or water without the offset.
    """
    valid = ~np.isnan(list(values.values())).any(axis=0)
    if not valid.any():
        return False
    corrected = {role: band[valid] - offset for role, band in values.items()}
    if any(map(_has_dark_pixels, corrected.values())):
        return False
    vegetation = (corrected["red"] < 0.06) & (corrected["nir"] > corrected["red"] + 0.15)
    water = (corrected["nir"] < 0.04) & (corrected["nir"] <= corrected["red"])
    return _proportion(vegetation | water) > 0.01


def _has_dark_pixels(reflectance: np.ndarray) -> bool:
    return _proportion(reflectance < -0.015) > 0.01


def _proportion(chosen: np.ndarray) -> float:
    return int(np.count_nonzero(chosen)) / max(chosen.size, 1)
