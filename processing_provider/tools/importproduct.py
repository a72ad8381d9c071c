"""The tool that imports a Sentinel-2 or Landsat download."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ...algorithms.raster.grid import Grid
    from ..call import ToolCall

_FILE_TYPES = "Products (*.zip *.tar *.tar.gz *.tgz MTD_MSIL*.xml *_MTL.txt *_MTL.xml *_MTL.json)"
_OUTPUT_TITLE = "Reflectance"


class ImportProductTool(Tool):
    """Turns a Sentinel-2 or Landsat download into one image of reflectance, without clouds.

    It reads Sentinel-2 L1C and L2A, and Landsat 4 to 9 of Collection 2, Levels 1 and 2. You need
    not unpack the archive. Fill, clouds and cloud shadows become nodata. Level 1 gives reflectance
    at the top of the atmosphere, and Level 2 gives surface reflectance.

    The bands keep their names, wavelengths and date, so other tools need no sensor, scale or
    offset. With an extent or a study area, only that part of the product is read.
    """

    key = "importproduct"
    title = "Import Sentinel-2 or Landsat product"
    section = "Prepare"
    keywords = "sentinel-2, landsat, safe, mtl, zip, tar, download, open, reflectance, cloud"
    figures = {"CLOUD_COVER": "Proportion removed as cloud or shadow"}  # noqa: RUF012

    def parameters(self) -> Sequence[p.Parameter]:
        input_help = (
            "Choose the ZIP or tar archive, or the metadata file (MTD_MSIL2A.xml, MTD_MSIL1C.xml "
            "or the file that ends in _MTL.txt). You can also type the path of the product's folder."
        )
        bands_help = (
            "Type the sensor's band names, such as B2-B4, B8A, or red, nir, or all. The default is "
            "Sentinel-2's ten bands of 10 and 20 m, or Landsat's reflectance bands from B1 to B7."
        )
        resolution_help = (
            "The default is that of the finest band. The pixels of coarser bands are repeated, and "
            "those of finer bands are averaged."
        )
        clouds_help = "They become nodata. The product's own cloud mask is used."
        buffer_help = "This many pixels around each cloud and shadow are removed too."
        return [
            p.file("INPUT", "Product", input_help, _FILE_TYPES),
            p.text("BANDS", "Bands", bands_help),
            p.number("RESOLUTION", "Pixel size in metres", resolution_help),
            p.flag("CLOUDS", "Remove clouds and their shadows", clouds_help, True),
            *p.advanced(
                p.integer("BUFFER", "Cloud buffer", buffer_help, 0),
                p.flag("SNOW", "Remove snow and ice too", "They are kept by default."),
            ),
            *p.region(),
            p.raster_output("OUTPUT", _OUTPUT_TITLE, "It holds reflectance from about 0 to 1."),
        ]

    def file_grid(self, call: ToolCall) -> Grid:
        from ...algorithms.products.bands import output_grid
        from ...algorithms.products.product import open_product
        from ...algorithms.products.selection import choose_files

        product = open_product(call.file("INPUT"))
        files = choose_files(product, call.text("BANDS"), None, call.run_context)
        return output_grid(list(files.values()), None)

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.jobs.import_product import import_product
        from ...algorithms.products.clouds import CloudRemoval
        from ...algorithms.products.product import open_product
        from ..styling import style_raster

        product = open_product(call.file("INPUT"))
        call.origin = name = f"{product.title} {product.date}"

        def style(layer: Any) -> None:
            style_raster(layer)
            if layer.name() == _OUTPUT_TITLE:  # or every date would have the same name
                layer.setName(name)

        call.styles["OUTPUT"] = style
        cloudy = import_product(
            product,
            call.path("OUTPUT"),
            call.text("BANDS"),
            call.optional_number("RESOLUTION") or None,
            CloudRemoval(call.flag("SNOW"), call.integer("BUFFER"))
            if call.flag("CLOUDS")
            else None,
            call.region,
            call.run_context,
        )
        return {"CLOUD_COVER": cloudy}
