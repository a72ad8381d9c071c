"""Every tool, in a running QGIS and through `qgis_process`, beside its nearest rival.

CANOPYMAP_TOOLS picks tools, with semicolons between.
"""

import time
from pathlib import Path

from harness import DATA, command, cut, heading, picked, row, scratch, seconds, times_faster, tool
from nearest_rivals import nearest_rivals
from osgeo import gdal
from toolbox import Inputs, model_labelled


def bare_copy(parameters, output):
    """Reads every input and writes the result's own pixels or rows, with GDAL and nothing else."""
    names = ("INPUT", "TRAINING", "STANDS", "OBJECTS", "REFERENCE", "BEFORE", "AFTER")
    sources = parameters.get("LAYERS") or [parameters[name] for name in names if name in parameters]
    if Path(sources[0]).is_dir():  # a product
        sources = [str(file) for file in Path(sources[0]).glob("*.TIF")]
    result = gdal.OpenEx(output)

    def read():
        for source in map(gdal.OpenEx, sources):
            source.ReadAsArray() if source.RasterCount else list(source.GetLayer())

    if not result.RasterCount:
        copy = scratch("bare" + Path(output).suffix)
        return lambda: (read(), Path(copy).unlink(True), gdal.VectorTranslate(copy, result))
    pixels = result.ReadAsArray()
    options = [
        "COMPRESS=DEFLATE",
        "ZLEVEL=1",
        "TILED=YES",
        "INTERLEAVE=BAND",
        "NUM_THREADS=ALL_CPUS",
    ]
    shape = result.RasterXSize, result.RasterYSize, result.RasterCount
    kind, create = result.GetRasterBand(1).DataType, gdal.GetDriverByName("GTiff").Create
    return lambda: (read(), create(scratch("bare.tif"), *shape, kind, options).WriteArray(pixels))


def through_qgis_process(name, parameters):
    given = {"OUTPUT": scratch("ours.tif"), **parameters}
    words = [
        f"{key}={each}"
        for key, value in given.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    began = time.perf_counter()
    command("qgis_process", "run", f"canopymap:{name}", "--", *words, environment=None)
    return time.perf_counter() - began


def main():
    amazon = cut("amazon_sentinel2/image.tif", "amazon.tif", "-scale 0.1 1.1 0 10000 -ot UInt16")
    small = Inputs(320, model_labelled(amazon, 6))
    large = Inputs(2000, model_labelled(DATA / "denmark_crowns/image.tif", 10))
    calls, others, timed = (small.calls(), large.calls()), nearest_rivals(large), {}
    heading(
        "Every tool",
        *("Tool", "0.1 Mpx", "by `qgis_process`", "4 Mpx", "by `qgis_process`"),
        *("Rival, on 4 Mpx", "Faster by", "÷ bare I/O"),
    )
    for name in picked(calls[0]):
        cells = []
        for call in (each[name] for each in calls):
            output = tool(name, **call)["OUTPUT"]
            cells += [seconds(lambda: tool(name, **call), 2), through_qgis_process(name, call)]  # noqa: B023
        bare, against = seconds(bare_copy(call, output), 0.5), ("", "")
        if name in others:
            rival, work = others[name]
            # OTB's model on disk is the last one trained, so applying it is timed after its forest.
            if name == "applymodel":
                others["randomforest"][1]()
            timed[work] = timed.get(work) or seconds(work, 2)
            against = f"{rival}, {timed[work]:.3g} s", times_faster(timed[work], cells[2])
        row(name, *cells, *against, f"{cells[2] / bare:.1f}")
