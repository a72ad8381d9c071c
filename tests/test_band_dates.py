"""A band's date, from metadata, a time axis, its name or its file's name."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from support import run, write_raster

from canopymap.algorithms.raster.band_metadata import describe_bands
from canopymap.algorithms.raster.dates import possible_dates
from canopymap.algorithms.raster.source import Raster, Source

PIXELS = np.random.default_rng(0).uniform(0.1, 0.5, (2, 8, 8)).astype(np.float32)


def dates_of(source):
    return [band.date for band in Raster(source).bands]


@given(
    st.dates(datetime.date(1972, 1, 1), datetime.date(2099, 1, 1)),
    st.sampled_from(
        [
            "%Y-%m-%d",
            "ndvi_%Y%m%d_10m",
            "X%Y.%m.%d",
            "%Y%m%d1230",
            "T31TFJ_%Y%m%dT103021_B04",
            "S2A_MSIL2A_%Y%m%dT115411_N0400_R023_T29UNU_20221005T164454",
            "LC08_L2SP_008059_%Y%m%d_20200825_02_T1",
            "LT5123032%Y%jBJC00",
            "MOD13Q1.A%Y%j.h12v10.061.2021123123456",
            "HLS.S30.T10SEG.%Y%jT185751.v2.0",
            "flight %d %B %Y",
            "%b %d, %Y",
        ]
    ),
)
def test_a_written_date_is_read_back(date, name):
    assert possible_dates(date.strftime(name)) == [date.isoformat()]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("25.04.2021", ["2021-04-25"]),
        ("04-25-2021", ["2021-04-25"]),
        ("03_04_2021", ["2021-04-03", "2021-03-04"]),
        ("20200101_20201231", ["2020-01-01", "2020-12-31"]),
        ("2021-02-30", []),
        ("tile 2012345, 2190 nm", []),
    ],
)
def test_unclear_names(name, expected):
    assert possible_dates(name) == expected


def test_the_most_specific_date_wins(tmp_path):
    path = write_raster(PIXELS, tmp_path / "a_20200101.tif", names=["red 2021-05-06", "nir"])
    assert dates_of(path) == ["2021-05-06", "2020-01-01"]
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.SetMetadata({"DATE_ACQUIRED": "2019-02-03", "TIFFTAG_DATETIME": "2024:01:01 10:00:00"})
    dataset.GetRasterBand(1).SetMetadataItem("start_time", "2018-07-08T10:00:00")
    del dataset
    assert dates_of(path) == ["2018-07-08", "2019-02-03"]


def test_an_ambiguous_name_gives_no_date_unless_the_layer_is_renamed(tmp_path):
    path = write_raster(PIXELS[0], tmp_path / "03-04-2021.tif")
    assert dates_of(path) == [""]
    assert dates_of(Source(path, "2021-04-03")) == ["2021-04-03"]


def test_dates_survive_a_virtual_stack_a_stack_and_an_index(tmp_path):
    days = ["2020-03-01", "2020-09-01"]
    paths = [write_raster(PIXELS[0], tmp_path / f"{day}.tif") for day in days]
    gdal.BuildVRT(str(tmp_path / "both.vrt"), paths, separate=True).FlushCache()
    assert dates_of(tmp_path / "both.vrt") == days
    assert dates_of(run("stack", LAYERS=paths)["OUTPUT"]) == days
    image = write_raster(PIXELS, tmp_path / "2020-05-05.tif", names=["red", "nir"])
    assert dates_of(run("indices", INPUT=image, INDICES=["NDVI"])["OUTPUT"]) == ["2020-05-05"]


def test_netcdf_time_axes(data):
    assert dates_of(f'NETCDF:"{data}/products/openeo_s2_composite.nc":B02') == ["2022-07-01"]
    cube = str(data / "products" / "lai_time_series.nc")
    bands = describe_bands(gdal.Open(cube), cube)
    assert (bands[0].label, bands[-1].date) == ("LAI 2015-07-04", "2024-01-23")
