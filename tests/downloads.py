"""Small, made-up Sentinel-2 and Landsat products, laid out as the agencies deliver them."""

import math
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal
from support import write_raster

SENTINEL_METRES = {"1": 60, "2": 10, "3": 10, "4": 10, "5": 20, "6": 20, "7": 20, "8": 10}
SENTINEL_METRES |= {"8A": 20, "9": 60, "10": 60, "11": 20, "12": 20}
CLEAR_QA = 21824


class Made(NamedTuple):
    """A product's folder, and the true reflectance of each band on its own grid."""

    folder: Path
    bands: dict


def placed(metres, shift=0):
    return (500000 + shift, metres, 0, 5000000 - shift, 0, -metres)


def write_jp2(values, path, metres):
    path.parent.mkdir(parents=True, exist_ok=True)
    options = ["REVERSIBLE=YES", "QUALITY=100", "YCC=NO"]
    source = write_raster(values, transform=placed(metres))
    gdal.Translate(str(path), source, format="JP2OpenJPEG", creationOptions=options)


def sentinel(parent, level="2A", offset=-1000, codes=SENTINEL_METRES, scl=None, dark=None):
    """A product 1,200 m wide. Its first pixels are fill and saturated, and `dark` is shade in B8A."""
    name = f"S2A_MSIL{level}_20230614T103031_N0509_R108_T31TEK_20230614T170000.SAFE"
    granule, random = f"GRANULE/L{level}_T31TEK_A041673_20230614T103026", np.random.default_rng(0)
    folder, bands, listed = Path(parent) / name, {}, []

    def write(band, values, metres):
        stem = f"T31TEK_20230614T103031_{band}"
        inner = stem if level == "1C" else f"R{metres}m/{stem}_{metres}m"
        listed.append(f"<IMAGE_FILE>{granule}/IMG_DATA/{inner}</IMAGE_FILE>")
        write_jp2(values, folder / granule / "IMG_DATA" / f"{inner}.jp2", metres)

    for code in codes:
        side = 1200 // SENTINEL_METRES[code]
        bands[f"B{code}"] = truth = random.integers(2000, 5000, (side, side)) / 1e4
        if code == "8A" and dark is not None:
            truth[dark] = 0.05
        stored = np.round(truth * 1e4 - offset).astype(np.uint16)
        stored[0, :2], truth[0, :2] = (0, 65535), np.nan
        write(f"B{code.zfill(2)}", stored, SENTINEL_METRES[code])
    if level == "2A":
        write("SCL", np.full((60, 60), 4, np.uint8) if scl is None else scl.astype(np.uint8), 20)
    unit, key = ("BOA_", "BOA") if level == "2A" else ("", "RADIO")
    offsets = [f'<{key}_ADD_OFFSET band_id="{n}">{offset}</{key}_ADD_OFFSET>' for n in range(13)]
    (folder / f"MTD_MSIL{level}.xml").write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<n1:User_Product xmlns:n1="urn:product">'
        f"<PRODUCT_START_TIME>2023-06-14T10:30:31.024Z</PRODUCT_START_TIME>{''.join(listed)}"
        f'<{unit}QUANTIFICATION_VALUE unit="none">10000</{unit}QUANTIFICATION_VALUE>'
        f"{''.join(offsets) if offset else ''}</n1:User_Product>"
    )
    return Made(folder, bands)


def add_level_1c_mask(folder, name, azimuth=90):
    """Lists a mask, and returns its path. The sun is so high that shadows reach five 60 m pixels."""
    (granule,) = folder.glob("GRANULE/*")
    (granule / "QI_DATA").mkdir()
    (granule / "MTD_TL.xml").write_text(
        f'<Tile><Mean_Sun_Angle><ZENITH_ANGLE unit="deg">6</ZENITH_ANGLE><AZIMUTH_ANGLE unit="deg">'
        f"{azimuth}</AZIMUTH_ANGLE></Mean_Sun_Angle><MASK_FILENAME>QI_DATA/{name}</MASK_FILENAME></Tile>"
    )
    return granule / "QI_DATA" / name


def landsat(parent, satellite=8, level=2, quality=None, day="20200712", width=50):
    """A product of 40 rows, whose first pixel is fill. Each band has its own gain."""
    sensor = {4: "TM", 5: "TM", 7: "ETM"}.get(satellite, "OLI_TIRS")
    letter = sensor[0].replace("O", "C")
    stem = f"L{letter}0{satellite}_{'L2SP' if level == 2 else 'L1TP'}_198028_{day}_20210101_02_T1"
    folder, random = Path(parent) / stem, np.random.default_rng(satellite)
    folder.mkdir(parents=True)
    codes = "1234567" if satellite > 7 else "123457"
    codes += {7: "8", 8: "89", 9: "89"}.get(satellite, "") if level == 1 else ""
    is_byte, sine = level == 1 and satellite < 8, math.sin(math.radians(41.5))
    files, gains, bands = (
        [f'FILE_NAME_QUALITY_L1_PIXEL = "{stem}_QA_PIXEL.TIF"'],
        {1: [], 2: []},
        {},
    )
    for code in codes:
        top = (0.002 if is_byte else 2e-5) * (1 + int(code) / 100), -0.005 if is_byte else -0.1
        for key, (gain, offset) in {1: top, 2: (2.75e-5, -0.2)}.items():
            gains[key] += [f"REFLECTANCE_MULT_BAND_{code} = {gain:.4E}"]
            gains[key] += [f"REFLECTANCE_ADD_BAND_{code} = {offset:f}"]
        shape = (79, 2 * width - 1) if code == "8" else (40, width)
        transform = placed(15, 7.5) if code == "8" else placed(30)
        stored = random.integers(*((9, 250) if is_byte else (8000, 25000)), shape)
        truth = stored * 2.75e-5 - 0.2 if level == 2 else (stored * top[0] + top[1]) / sine
        stored[0, 0], truth[0, 0], bands[f"B{code}"] = 0, np.nan, truth
        name = f"{stem}_{'SR_' if level == 2 else ''}B{code}.TIF"
        files.append(f'FILE_NAME_BAND_{code} = "{name}"')
        write_raster(stored.astype(np.uint8 if is_byte else np.uint16), folder / name, transform)
    quality = np.full((40, width), CLEAR_QA) if quality is None else quality
    write_raster(quality.astype(np.uint16), folder / f"{stem}_QA_PIXEL.TIF", placed(30))
    attributes = [
        f'SPACECRAFT_ID = "LANDSAT_{satellite}"',
        f'SENSOR_ID = "{sensor}"',
        f"DATE_ACQUIRED = {day[:4]}-{day[4:6]}-{day[6:]}",
        "SUN_ELEVATION = 41.5",
    ]
    groups = {"PRODUCT_CONTENTS": files, "IMAGE_ATTRIBUTES": attributes}
    if level == 2:
        groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"] = gains[2]
    groups["LEVEL1_RADIOMETRIC_RESCALING"] = gains[1]
    blocks = ((f"GROUP = {g}", *lines, f"END_GROUP = {g}") for g, lines in groups.items())
    (folder / f"{stem}_MTL.txt").write_text("".join(f"{x}\n" for block in blocks for x in block))
    return Made(folder, bands)


def packed(folder, kind, into=None):
    """An archive of a product. ESA's holds the folder, and that of the USGS only the files."""
    if any(path.is_symlink() for path in folder.iterdir()):  # tar would store only the links
        folder = shutil.copytree(folder, into / "copies" / folder.name, dirs_exist_ok=True)
    root = (folder.parent, folder.name) if folder.suffix == ".SAFE" else (folder, ".")
    return shutil.make_archive(str((into or folder.parent) / folder.stem), kind, *root)
