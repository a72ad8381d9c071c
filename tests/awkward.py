"""Inputs as users really bring them. Each function saves a raster, or hands over a layer."""

import zipfile
from pathlib import Path

import numpy as np
import processing
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorFileWriter,
)
from support import UTM, box, temporary, write_raster

HOLE = np.zeros((60, 90), bool)
HOLE[3:8, 12:40] = True
SPARE = box(15, 2, 20, 8)


def odd_path(name):
    folder = Path(temporary("Raúl")).with_name("Raúl 森林 & 100%")
    folder.mkdir()
    return str(folder / name)


def holed(values, filler, dtype=np.uint16):
    return np.where(HOLE, filler, values.astype(dtype)).astype(dtype)


def with_hole(filler, dtype, nodata=None):
    return lambda values, **placing: write_raster(
        holed(values, filler, dtype), nodata=nodata, **placing
    )


def with_alpha(values, **placing):
    bands = np.concatenate([holed(values, 9999), np.where(HOLE, 0, 65535).astype(np.uint16)[None]])
    colours = "RGB" if len(values) == 3 else "MINISBLACK"
    return write_raster(bands, options=[f"PHOTOMETRIC={colours}", "ALPHA=YES"], **placing)


def with_mask_band(values, **placing):
    path = write_raster(holed(values, 9999), **placing)
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(np.where(HOLE, 0, 255))
    return path


def nodata_set_in_qgis(values, **placing):
    """Another value in each band, and in a file that is scaled and offset."""
    fillers = 9000 + np.arange(len(values))
    layer = QgsRasterLayer(scaled(holed(values, fillers[:, None, None]), **placing), "image")
    for number, filler in enumerate(fillers.tolist(), 1):
        layer.dataProvider().setUserNoDataValue(number, [QgsRasterRange(filler, filler)])
    return layer


def nodata_switched_off(values, **placing):
    layer = QgsRasterLayer(write_raster(values, nodata=int(values[0, 5, 12]), **placing), "image")
    for number in range(1, len(values) + 1):
        layer.dataProvider().setUseSourceNoDataValue(number, False)
    return layer


def scaled(values, **placing):
    path = temporary("image.tif")
    packed = write_raster(2 * values + 100, **placing)
    gdal.Translate(path, packed, options="-a_scale 0.5 -a_offset -50")
    return path


def saved_as(driver, ending, *options):
    def store(values, **placing):
        path, plain = odd_path(f"image.{ending}"), write_raster(values, **placing)
        gdal.Translate(path, plain, format=driver, creationOptions=list(options))
        return path

    return store


def zipped(values, **placing):
    path = odd_path("a b.zip")
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(write_raster(values, **placing), "image.tif")
    return QgsRasterLayer(f"/vsizip/{path}/image.tif", "image")


def crs_set_in_qgis(values, transform, crs):
    layer = QgsRasterLayer(write_raster(values, transform=transform, crs="EPSG:32632"), "image")
    layer.setCrs(QgsCoordinateReferenceSystem(crs))
    return layer


def virtual(values, **placing):
    uri = f"?crs={UTM}&extent=500000,4999400,500900,5000000&width=90&height=60&formula=%22a@1%22"
    uri += f"&a:uri={write_raster(values, **placing)}&a:provider=gdal"
    return QgsRasterLayer(uri, "sum", "virtualraster")


def truncated(values, **placing):
    path = Path(temporary("cut.tif"))
    gdal.Translate(str(path), write_raster(values, **placing), options="-co BLOCKYSIZE=4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return str(path)


def changed(change, **more):
    return lambda values, **placing: write_raster(change(values), **placing, **more)


def passed_through(tool, **settings):
    def pack(layer):
        return processing.run(tool, {"INPUT": layer, "OUTPUT": "memory:", **settings})["OUTPUT"]

    return pack


def curved_with_z_and_m(layer):
    copy = passed_through("native:setzvalue", Z_VALUE=7)(layer)
    copy = passed_through("native:setmvalue", M_VALUE=3)(copy)
    copy = passed_through("native:promotetomulti")(copy)
    copy.startEditing()
    for feature in copy.getFeatures():
        copy.changeGeometry(feature.id(), QgsGeometry(feature.geometry().constGet().toCurveType()))
    return copy


def selected(layer):
    wanted = layer.allFeatureIds()
    layer.dataProvider().addFeatures([_unwanted(layer)])
    QgsProject.instance().addMapLayer(layer)
    layer.selectByIds(wanted)
    return QgsProcessingFeatureSourceDefinition(layer.id(), True)


def filtered_with_unsaved_edits(layer):
    *_, last = layer.getFeatures()
    layer.dataProvider().deleteFeatures([last.id()])
    layer.dataProvider().addFeatures([_unwanted(layer)])
    layer.setSubsetString("class != 'unwanted'")
    layer.startEditing()
    layer.addFeature(last)
    return layer


def second_in_geopackage(layer):
    path, options = odd_path("a b.gpkg"), QgsVectorFileWriter.SaveVectorOptions()
    for name in ("first", "second"):
        options.layerName, options.skipAttributeCreation = name, name == "first"
        QgsVectorFileWriter.writeAsVectorFormatV3(
            layer, path, QgsProject.instance().transformContext(), options
        )
        options.actionOnExistingFile = (
            QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
        )
    return f"{path}|layername=second"


def _unwanted(layer):
    feature = QgsFeature(layer.fields())
    feature.setGeometry(QgsGeometry.fromWkt(SPARE))
    feature["class"] = "unwanted"
    return feature
