"""Arranges the bands of several layers as a table of dates and variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..raster.band_series import SeriesBand, undated_name
from ..raster.bands import Band
from ..raster.source import Raster

# Landsat and Sentinel-2 give the same code to different bands, and those differ by more than this.
_WAVELENGTH_TOLERANCE = 0.06


class LayerBand(NamedTuple):
    """A band of the layer with this index. Its label is the name of its variable."""

    layer: int
    band: Band


@dataclass
class Acquisition:
    """The bands of one date, by variable. `date` is empty if it is unknown."""

    title: str
    date: str
    bands: dict[str, LayerBand] = field(default_factory=dict)
    # Categorical bands, such as Sentinel-2's scene classification.
    quality: list[LayerBand] = field(default_factory=list)

    @property
    def layer(self) -> int:
        return next(iter(self.bands.values())).layer


def find_acquisitions(
    rasters: Sequence[Raster], layers: Sequence[Sequence[SeriesBand]], context: RunContext
) -> list[Acquisition]:
    """The acquisitions in the order given, all with the same variables in the same order.

    Files of one date with different bands are one acquisition. A date that repeats is several.
    """
    found: dict[tuple[str, int], Acquisition] = {}
    uses: Counter[tuple[str, str]] = Counter()
    for index, entries in enumerate(_named_by_files(rasters, layers)):
        for entry in entries:
            date, name = entry.band.date, rasters[index].name
            period = date or f"{index} {entry.period}"
            uses[period, entry.key] += 1
            new = Acquisition(date or (f"{name}: {entry.period}" if entry.period else name), date)
            acquisition = found.setdefault((period, uses[period, entry.key]), new)
            band = LayerBand(index, replace(entry.band, label=entry.variable))
            if entry.band.categories:
                acquisition.quality.append(band)
            else:
                acquisition.bands[entry.key] = band
    acquisitions = [each for each in found.values() if each.bands]
    if not acquisitions:
        raise CanopyError("The layers hold only classes or codes. Use 'Fuse' for class maps.")
    _keep_common_bands(acquisitions, context)
    _require_same_wavelengths(acquisitions)
    return acquisitions


def _named_by_files(
    rasters: Sequence[Raster], layers: Sequence[Sequence[SeriesBand]]
) -> Sequence[Sequence[SeriesBand]]:
    """Files such as red_20210630 and nir_20210630 take their variable from their own name."""
    if any(len(entries) > 1 or entries[0].variable for entries in layers):
        return layers
    names = [
        f"B{entry.band.code}" if entry.band.code else undated_name(raster.layer_name)
        for raster, (entry,) in zip(rasters, layers)
    ]
    dates = [entry.band.date for (entry,) in layers]
    if len(set(dates)) == len(dates) or "" in dates or min(Counter(names).values()) < 2:
        return layers
    return [[entry._replace(variable=name)] for name, (entry,) in zip(names, layers)]


def _keep_common_bands(acquisitions: Sequence[Acquisition], context: RunContext) -> None:
    first = acquisitions[0].bands
    named = [each.bands for each in acquisitions if not _is_unnamed(each)]
    if len({len(each.bands) for each in acquisitions}) == 1:
        for each in acquisitions:
            if named and (len(first) == 1 or _is_unnamed(each)):
                pairs = zip(named[0].items(), each.bands.values())
                each.bands = {
                    key: LayerBand(layer, replace(band, label=model.band.label))
                    for (key, model), (layer, band) in pairs
                }
    common = [key for key in acquisitions[0].bands if all(key in a.bands for a in acquisitions)]
    odd = next((a for a in acquisitions if a.bands.keys() != acquisitions[0].bands.keys()), None)
    if odd and (not common or any(map(_is_unnamed, acquisitions))):
        raise CanopyError(
            f"The dates do not have the same bands: {_described(acquisitions[0])}, but "
            f"{_described(odd)}. Give every date the same bands, with the same names."
        )
    if odd:
        names = (
            b.band.label for a in acquisitions for key, b in a.bands.items() if key not in common
        )
        context.warn(
            f"Some dates lack these bands, so they are left out: {comma_list(dict.fromkeys(names))}."
        )
    for each in acquisitions:
        each.bands = {key: each.bands[key] for key in common}


def _is_unnamed(acquisition: Acquisition) -> bool:
    return all(key in ("", f"band {n}") for n, key in enumerate(acquisition.bands, 1))


def _described(acquisition: Acquisition) -> str:
    names = (each.band.label or "one band" for each in acquisition.bands.values())
    return f"'{acquisition.title}' has {comma_list(names)}"


def _require_same_wavelengths(acquisitions: Sequence[Acquisition]) -> None:
    for key in acquisitions[0].bands:
        bands = [(each.bands[key].band, each.title) for each in acquisitions]
        known = sorted((band.wavelength, title) for band, title in bands if band.wavelength)
        if known and known[-1][0] > known[0][0] * (1 + _WAVELENGTH_TOLERANCE):
            raise CanopyError(
                f"{bands[0][0].name} is {known[0][0]:.0f} nm in '{known[0][1]}', but "
                f"{known[-1][0]:.0f} nm in '{known[-1][1]}'. Use the dates of one sensor, or "
                "compute the same index for each date first."
            )
