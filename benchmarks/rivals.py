"""The rivals' ways to do our jobs. Each reads and writes files, as our tools do."""

import re
import time
from pathlib import Path

import numpy as np
from harness import command, otb, scratch
from osgeo import gdal
from scipy import ndimage

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.estimators.forest import RandomForest
from canopymap.algorithms.features.builder import RecipeBuilder
from canopymap.algorithms.features.choice import FeatureChoice
from canopymap.algorithms.options import DIRECTIONS
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.labels import read_labels
from canopymap.algorithms.samples.sites import read_sites
from canopymap.algorithms.training.pipelines import SingleClassifier
from canopymap.algorithms.training.trainer import Trainer

OTB_FOREST = "rf -classifier.rf.nbtrees 200 -classifier.rf.acc 0"


def otb_train(image, sites, classifier):
    given = f"-io.il {image} -io.vd {sites} -sample.vfn class_id -classifier {classifier}"
    otb(f"TrainImagesClassifier {given} -io.out {scratch('otb.model')}")


def otb_map(image):
    otb(f"ImageClassifier -in {image} -model {scratch('otb.model')} -out {scratch('otb.tif')}")


def otb_classify(image, sites, classifier=OTB_FOREST):
    otb_train(image, sites, classifier)
    otb_map(image)


def otb_profile(image, count, radius, step):
    for side in ("opening", "closing"):
        disks = f"-structype ball -profile {side} -size {count} -radius {radius} -step {step}"
        otb(f"MorphologicalProfilesAnalysis -in {image} {disks} -out {scratch('otb.tif')}")


def grass(timed, before="true"):
    """Seconds for the commands `timed`. Starting GRASS, and the commands `before`, are free."""
    script = f"set -e; {before}\nTIMEFORMAT='took %R'; time ({timed})\n"
    Path(scratch("grass.sh")).write_text(script)
    log = command("grass", "--tmp-location", "XY", "--exec", "bash", scratch("grass.sh"))
    return float(re.search(r"took ([\d.]+)", log)[1])


def value_range(image, quantiser):
    ends = [2, 98] if quantiser == "robust" else [0, 100]
    dataset = gdal.Open(image)
    values = dataset.ReadAsArray()
    valid = values[values != dataset.GetRasterBand(1).GetNoDataValue()]
    return np.percentile(valid, ends).astype(int).tolist()


def otb_glcm(image, window, levels, outputs=None, quantiser="robust", give_up_after=np.inf):
    """Seconds for OTB, which takes one direction a run; None if it is given up as the slower rival."""
    low, high = value_range(image, quantiser)
    # OTB refuses a range that starts above 255, so it is handed the grey levels ready made.
    grey = gdal.Translate(scratch("grey.tif"), image, noData="none")
    grey.WriteArray(
        np.clip((grey.ReadAsArray().astype(int) - low) * levels // (high - low), 0, levels - 1)
    )
    grey, image = None, scratch("grey.tif")
    began = time.perf_counter()
    for index, (down, across) in enumerate(DIRECTIONS.values()):
        if time.perf_counter() - began > give_up_after:
            return None
        settings = {"xrad": window // 2, "yrad": window // 2, "xoff": across, "yoff": down}
        settings.update(min=0, max=levels - 1, nbbin=levels)
        words = " ".join(f"-parameters.{key} {value}" for key, value in settings.items())
        output = outputs[index] if outputs else scratch("otb.tif")
        otb(f"HaralickTextureExtraction -in {image} -texture simple {words} -out {output}")
    return time.perf_counter() - began


def grass_glcm(image, window, levels, quantiser):
    """Only r.texture is timed: starting GRASS, importing, quantising and exporting are free."""
    low, high = value_range(image, quantiser)
    level = f"int(double(band - {low}) / {high - low} * {levels})"
    return grass(
        f"r.texture grey out=t size={window} method=asm,contrast,corr,var,idm,sa,entr,dv",
        f"r.in.gdal -o {image} out=band; g.region raster=band\n"
        f"r.mapcalc 'grey = max(min({level}, {levels - 1}), 0)'",
    )


def scipy_fractal(image):
    band = gdal.Open(image).ReadAsArray().astype(np.float32)
    low, high = np.percentile(band[::4, ::4], [2, 98]).astype(np.float32)
    upper = lower = np.clip((band - low) / (high - low) * 255, 0, 255)
    cross, logs = ndimage.generate_binary_structure(2, 1), np.log([1, 2, 3])
    dimension = np.full(band.shape, 2, np.float32)
    for scale, weight in enumerate((logs - logs.mean()) / (3 * logs.var()), 1):
        upper = np.maximum(upper + 1, ndimage.maximum_filter(upper, footprint=cross))
        lower = np.minimum(lower - 1, ndimage.minimum_filter(lower, footprint=cross))
        dimension -= float(weight) * np.log(ndimage.uniform_filter(upper - lower, 7) / (2 * scale))
    target = gdal.GetDriverByName("GTiff").Create(
        scratch("scipy.tif"), *band.shape[::-1], 1, gdal.GDT_Float32
    )
    target.WriteArray(dimension)


def band_samples(image, sites, field="class", features=("bands",)):
    """The recipe of an image's features, and the training set under `sites`."""
    scene, progress = Scene(image), RunContext()
    builder = RecipeBuilder(scene, progress)
    pipeline = SingleClassifier(RandomForest(), FeatureChoice(features)).pipeline(builder)
    layer = read_sites(sites, field, scene.grid.crs)
    trainer = Trainer(pipeline, builder.reader)
    return pipeline.recipe, trainer.collect(layer, read_labels(layer, progress), progress)


def map_with_scikit_learn(estimator, image):
    """Reads, predicts the valid pixels and writes, as a script would."""
    source = gdal.Open(image)
    pixels = source.ReadAsArray().reshape(source.RasterCount, -1).T
    valid = (pixels != source.GetRasterBand(1).GetNoDataValue()).all(axis=1)
    classes = np.zeros(len(pixels), np.uint8)
    classes[valid] = estimator.predict(pixels[valid].astype(np.float32)) + 1
    size = source.RasterXSize, source.RasterYSize
    target = gdal.GetDriverByName("GTiff").Create(scratch("theirs.tif"), *size)
    target.WriteArray(classes.reshape(size[::-1]))
