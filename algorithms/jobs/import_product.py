"""From a Sentinel-2 or Landsat download to a stack of reflectance."""

from __future__ import annotations

from .. import limits
from ..context import RunContext
from ..errors import comma_list
from ..products.bands import output_grid
from ..products.clouds import CloudRemoval
from ..products.product import Product
from ..products.selection import choose_files
from ..products.writing import write_stack
from ..samples.region import Region
from ..staging import staged


def import_product(
    product: Product,
    output: str,
    bands: str,
    metres: float | None,
    clouds: CloudRemoval | None,
    region: Region,
    context: RunContext,
) -> float | None:
    """Write the typed `bands` with pixels of `metres`, and return the proportion of cloud."""
    if metres is not None:
        limits.require_range("The pixel size in metres", metres, 1, 1000)
    limits.require_range("The buffer", clouds.buffer if clouds else 0, 0, limits.RADIUS)
    files = choose_files(product, bands, metres, context)
    with staged([output], [*product.paths, *region.files]) as (path,):
        crop = region.on(output_grid(list(files.values()), metres), context)
        names, size = comma_list((f"B{code}" for code in files), 13), crop.grid.transform[1]
        context.info(f"{product.title} of {product.date}: {names}, with pixels of {size:.4g} m.")
        metres = metres or min(file.metres for file in files.values())
        cloudy = write_stack(product, files, clouds, crop, metres, str(path), context)
    if cloudy is not None:
        log = context.warn if cloudy > 0.99 else context.info
        log(f"{cloudy:.1%} of the image was removed as cloud or cloud shadow.")
    return cloudy
