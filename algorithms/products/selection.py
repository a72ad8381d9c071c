"""Chooses the bands to import, and the file to read for each."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..sensors import SENSORS
from .product import Product, ProductFile

_CODE = r"(?:SR_)?B?0?(\d\d?A?)"


def choose_files(
    product: Product, typed: str, metres: float | None, context: RunContext
) -> dict[str, ProductFile]:
    """The file of each band, by its code. Missing files are an error only for `typed` bands."""
    codes = _typed_codes(product, typed) or product.land_bands
    chosen = {code: best_file(product.bands[code], metres) for code in codes}
    present = {code: file for code, file in chosen.items() if file.path}
    absent = [code for code in codes if code not in present]
    names = comma_list((chosen[code].name for code in absent), 13)
    if absent and (typed.strip() or not present):
        available = [f"B{code}" for code, files in product.bands.items() if best_file(files).path]
        advice = f", or choose among the bands {comma_list(available, 13)}" if available else ""
        raise CanopyError(f"Files of the product are missing: {names}. Download it again{advice}.")
    if absent:
        bands = comma_list(f"B{code}" for code in absent)
        context.warn(f"The result has no {bands}, because these files are missing: {names}.")
    ideal = {code: _nearest(product.bands[code], metres) for code in present}
    if lacking := [code for code in present if ideal[code].metres < present[code].metres]:
        names = comma_list((ideal[code].name for code in lacking), 13)
        context.warn(f"Coarser files are used, because these are missing: {names}.")
    return present


def best_file(files: Sequence[ProductFile], metres: float | None = None) -> ProductFile:
    """The file that suits a pixel size best among those present, or else the best missing one."""
    return _nearest([file for file in files if file.path] or files, metres)


def _nearest(files: Sequence[ProductFile], metres: float | None) -> ProductFile:
    """The coarsest file that is fine enough, or else the finest."""
    ordered = sorted(files, key=lambda file: file.metres)
    return [ordered[0], *(file for file in ordered if file.metres <= (metres or 0))][-1]


def _typed_codes(product: Product, typed: str) -> list[str]:
    """The codes in a text such as 'B2-B4, 8A, swir1'. Numbers are band codes, not positions."""
    known = list(product.bands)
    by_role = {
        role.upper(): code for code, role in SENSORS[product.calibration.sensor].roles.items()
    }
    codes = []
    for item in re.findall(r"[^\s,;\[\]']+", re.sub(r"\s*[-–—]\s*", "-", typed)):
        match = re.fullmatch(rf"{_CODE}(?:-{_CODE})?", by_role.get(item.upper(), item.upper()))
        ends = [match[1], match[2] or match[1]] if match else [""]
        if item.lower() == "all":
            codes += known
        elif set(ends) <= set(known) and known.index(ends[0]) <= known.index(ends[1]):
            codes += known[known.index(ends[0]) : known.index(ends[1]) + 1]
        else:
            raise CanopyError(
                f"Bands: {product.title} has no reflectance band '{item}'. Its bands are "
                f"{comma_list((f'B{code}' for code in known), 13)}."
            )
    return list(dict.fromkeys(codes))
