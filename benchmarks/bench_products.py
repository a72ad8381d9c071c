"""`importproduct` beside GDAL decoding the same files and writing them, with no cloud mask."""

import shutil
import time
from pathlib import Path

import numpy as np
from harness import DATA, SCRATCH, heading, picked, row, scratch, tool
from osgeo import gdal, gdal_array

OPTIONS = ["COMPRESS=DEFLATE", "ZLEVEL=1", "TILED=YES", "INTERLEAVE=BAND", "NUM_THREADS=ALL_CPUS"]
SENTINEL_BANDS = {"B02 B03 B04 B08": 10, "B05 B06 B07 B8A B11 B12 SCL": 20}


def real_pixels(side, gain, offset):
    """Aberystwyth's near infrared, mirrored into a square, with noise in the lowest bits."""
    dataset = gdal.Open(str(DATA / "aberystwyth_sentinel2/sentinel2.tif"))
    band = dataset.GetRasterBand(7).ReadAsArray()[:side, :side]
    square = np.pad(band, [(0, side - n) for n in band.shape], "symmetric").astype(np.uint16)
    return square * gain + offset + np.random.default_rng(0).integers(0, gain, square.shape, "u2")


def scattered_clouds(side):
    """A tenth of the image, in small patches, so that no tile can be skipped."""
    cells = np.random.default_rng(0).random((side // 32 + 1,) * 2) < 0.1
    return cells.repeat(32, 0).repeat(32, 1)[:side, :side]


def save(values, paths, metres, driver, options):
    source = gdal_array.OpenArray(values)
    source.SetGeoTransform((500000, metres, 0, 5900000, 0, -metres))
    source.SetProjection("EPSG:32629")
    gdal.Translate(str(paths[0]), source, format=driver, creationOptions=options)
    for path in paths[1:]:
        shutil.copy(paths[0], path)


def sentinel_product(side):
    """The real metadata, with ten bands in ESA's JPEG 2000 blocks and code blocks."""
    (metadata,) = DATA.glob("products/S2A*/MTD_MSIL2A.xml")
    images = SCRATCH / f"S2A_{side}.SAFE/GRANULE"
    images.mkdir(parents=True)
    shutil.copy(metadata, images.parent)
    for names, metres in SENTINEL_BANDS.items():
        paths = [images / f"T29UNU_20221005T115411_{n}_{metres}m.jp2" for n in names.split()]
        block, size = 1024 if metres == 10 else 640, side * 10 // metres
        options = ["REVERSIBLE=YES", "QUALITY=100", f"BLOCKXSIZE={block}", f"BLOCKYSIZE={block}"]
        if metres == 20:
            options += ["CODEBLOCK_WIDTH=8", "CODEBLOCK_HEIGHT=8"]
            scl = np.where(scattered_clouds(size), 9, 4).astype(np.uint8)
            save(scl, [paths.pop()], metres, "JP2OpenJPEG", options)
        save(real_pixels(size, 10, 1000), paths, metres, "JP2OpenJPEG", options)
    return images.parent


def landsat_product(side):
    """The real metadata, with seven bands compressed as the USGS does."""
    (metadata,) = DATA.glob("products/LC08*/*_MTL.txt")
    folder, stem = SCRATCH / f"LC08_{side}", metadata.parent.name
    folder.mkdir(exist_ok=True)
    shutil.copyfile(metadata, folder / metadata.name)
    options = ["COMPRESS=DEFLATE", "PREDICTOR=2", "TILED=YES"]
    paths = [folder / f"{stem}_SR_B{n}.TIF" for n in range(1, 8)]
    save(real_pixels(side, 36, 7273), paths, 30, "GTiff", options)
    quality = np.where(scattered_clouds(side), 22280, 21824).astype(np.uint16)
    save(quality, [folder / f"{stem}_QA_PIXEL.TIF"], 30, "GTiff", options)
    return folder


def with_gdal(product, as_reflectance):
    """`gdalbuildvrt -separate`, then `gdal_translate` with the same compression, on all cores."""
    root = {".zip": "/vsizip/", ".tar": "/vsitar/", ".gz": "/vsitar/"}.get(product.suffix, "")
    names = sorted(gdal.ReadDirRecursive(f"{root}{product}"))
    files = [f"{root}{product}/{n}" for n in names if "_B" in n and "_ST_" not in n]
    scaled = {"outputType": gdal.GDT_Float32, "scaleParams": [[1000, 11000, 0, 1]]}
    gdal.SetConfigOption("GDAL_NUM_THREADS", "ALL_CPUS")
    stack = gdal.BuildVRT("", files, separate=True, resolution="highest")
    settings = scaled if as_reflectance else {}
    gdal.Translate(scratch("gdal.tif"), stack, creationOptions=OPTIONS, **settings)
    gdal.SetConfigOption("GDAL_NUM_THREADS", None)


def timed(work, *arguments, **settings):
    for name in ("ours.tif", "gdal.tif"):
        Path(scratch(name)).unlink(missing_ok=True)
    began = time.perf_counter()
    work(*arguments, **settings)
    return time.perf_counter() - began


def main():
    sentinel, landsat = sentinel_product(3072), landsat_product(3072)
    cases = {
        "Sentinel-2, folder": (sentinel, ""),
        "Sentinel-2, ZIP": (sentinel, "zip"),
        "Landsat, tar": (landsat, "tar"),
        "Landsat, tar.gz": (landsat, "gztar"),
        "Real Sentinel-2 at 60 m, folder": (next(DATA.glob("products/S2A*")), ""),
    }
    tool("importproduct", INPUT=next(DATA.glob("products/S2B*")))
    columns = ("CanopyMap", "GDAL", "Ratio", "GDAL, 16-bit copy", "Ratio")
    heading("Importing a product", "Product", *columns)
    for title in picked(cases):
        folder, kind = cases[title]
        product = Path(shutil.make_archive(str(folder), kind, folder)) if kind else folder
        own = timed(tool, "importproduct", INPUT=product)
        same, copy = (timed(with_gdal, product, scaled) for scaled in (True, False))
        row(title, own, same, f"{own / same:.2f}", copy, f"{own / copy:.2f}")
