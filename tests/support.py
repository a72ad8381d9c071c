"""Ways to make inputs, run tools and read results."""

import html
import re
import signal
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import processing
from osgeo import gdal, gdal_array, osr
from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsVectorLayer,
)

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.raster.runner import configure
from canopymap.algorithms.raster.source import Raster
from canopymap.processing_provider import settings

ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "resources" / "sample"
IMAGE, POLYGONS, POINTS = (
    str(SAMPLE / name) for name in ("landsat7.tif", "polygons.gpkg", "points.gpkg")
)
UTM = "EPSG:32631"
TRANSFORM = (500000, 10, 0, 5000000, 0, -10)


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.lines = []

    def pushInfo(self, text):
        self.lines.append(text)

    pushWarning = pushInfo

    def reportError(self, text, fatalError=False):
        self.lines.append(text)

    @property
    def text(self):
        return "\n".join(self.lines)


def run(tool, log=None, context=None, **parameters):
    """The tool's results, with its log under 'log'. OUTPUT is temporary unless it is given."""
    log = log or Log()
    given = {"OUTPUT": "TEMPORARY_OUTPUT", **parameters}
    given = {name: str(v) if isinstance(v, Path) else v for name, v in given.items()}
    results = processing.run(f"canopymap:{tool}", given, feedback=log, context=context)
    return {**results, "log": log.text}


def temporary(name):
    return QgsProcessingUtils.generateTempFilename(name)


def use_tiles_of(size):
    """Until the test ends."""
    RunContext.default_resources = replace(RunContext.default_resources, tile_size=size)


def use_small_tiles():
    """Until the test ends."""
    use_tiles_of(48)
    ProcessingConfig.setSettingValue(settings.THREADS, 3)
    configure(threads=3)


def write_raster(
    values, path=None, transform=TRANSFORM, crs=UTM, nodata=None, names=(), options=()
):
    values = values[None] if values.ndim == 2 else values
    path = str(path or temporary("image.tif"))
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(values.dtype)
    options = list(options) or ["PHOTOMETRIC=MINISBLACK"]
    dataset = gdal.GetDriverByName("GTiff").Create(path, *values.shape[::-1], kind, options)
    if transform:
        dataset.SetGeoTransform(transform)
    if crs:
        reference = osr.SpatialReference()
        reference.SetFromUserInput(crs)
        dataset.SetSpatialRef(reference)
    for index, band_values in enumerate(values):
        band = dataset.GetRasterBand(index + 1)
        if nodata is not None:
            band.SetNoDataValue(nodata)
        if names:
            band.SetDescription(names[index])
        band.WriteArray(band_values)
    return path


def read(path):
    """Raw values: (rows, columns) for one band, else (bands, rows, columns)."""
    return gdal.Open(str(path)).ReadAsArray()


def read_valid(path):
    """float64 (bands, rows, columns), with NaN for the declared nodata."""
    dataset = gdal.Open(str(path))
    values = (
        dataset.ReadAsArray().astype(float).reshape(-1, dataset.RasterYSize, dataset.RasterXSize)
    )
    return np.where(values == dataset.GetRasterBand(1).GetNoDataValue(), np.nan, values)


def band_names(path):
    dataset = gdal.Open(str(path))
    return [dataset.GetRasterBand(n + 1).GetDescription() for n in range(dataset.RasterCount)]


def classes_of(path):
    return {entry.value: entry.name for entry in Raster(path).legend.entries}


def report_text(path):
    markup = re.sub(r"(?s)<style>.*?</style>", "", Path(path).read_text(encoding="utf-8"))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def box(top, left, bottom, right, transform=TRANSFORM):
    """WKT of a rectangle given in pixels."""
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    points = (gdal.ApplyGeoTransform(transform, *corner) for corner in corners)
    return "POLYGON((" + ",".join(f"{x!r} {y!r}" for x, y in points) + "))"


def scratch_layer(rows, fields=("class:string",), geometry="Polygon", crs=UTM):
    """A memory layer from rows of (WKT, attributes...)."""
    uri = f"{geometry}?crs={crs}" + "".join(f"&field={field}" for field in fields)
    layer = QgsVectorLayer(uri, "sites", "memory")
    features = []
    for wkt, *attributes in rows:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(wkt) if wkt else QgsGeometry())
        feature.setAttributes(attributes)
        features.append(feature)
    assert layer.dataProvider().addFeatures(features)[0]
    layer.updateExtents()
    return layer


def stripes(seed=0):
    """A uint16 image (3, 60, 90) of three upright stripes, 30 pixels wide, that differ plainly."""
    levels = np.array([[300, 900, 1500], [1400, 400, 900], [800, 1500, 300]])
    noise = np.random.default_rng(seed).integers(0, 100, (3, 60, 90))
    return (np.repeat(levels, 30, axis=1)[:, None] + noise).astype(np.uint16)


STRIPES_TRUTH = np.tile(np.repeat([1, 2, 3], 30), (60, 1))


def stripe_sites(labels=("a", "b", "c"), transform=TRANSFORM):
    """Rows for `scratch_layer`: three polygons of 60 pixels in each stripe."""
    return [
        (box(top, 30 * stripe + 10, top + 6, 30 * stripe + 20, transform), label)
        for stripe, label in enumerate(labels)
        for top in (5, 25, 45)
    ]


def validation_sites(labels):
    """Like `stripe_sites`, but on other rows, so that none of their pixels is trained on."""
    return [
        (box(top, 30 * stripe + 10, top + 6, 30 * stripe + 20), label)
        for stripe, label in enumerate(labels)
        for top in (14, 34, 53)
    ]


@contextmanager
def room_on_disk(size):
    import resource  # Windows has none, and every test imports this module

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)
