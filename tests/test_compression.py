"""Results open in every build of QGIS, and in other programs."""

import pytest
from osgeo import gdal
from tool_calls import Kit, call


@pytest.mark.parametrize("tool", ["pca", "minimumdistance"])
def test_rasters_are_compressed_with_deflate(tool, tmp_path):
    path = call(tool, Kit(), OUTPUT=tmp_path / "result.tif")["OUTPUT"]
    assert gdal.Open(path).GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE") == "DEFLATE"
