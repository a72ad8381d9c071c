"""The orchard chain: a GLCM of 9 × 9 with 64 levels on one band, then 200 trees on all, and a map."""

from bench_toolbox import through_qgis_process
from harness import heading, otb, ours, row, scratch, seconds, times_faster
from rivals import otb_classify, otb_glcm
from toolbox import aerial, mirrored

SIDE = 1412


def main():
    origin = aerial()
    image, band = (
        mirrored(origin.image, "orchard.tif", SIDE),
        mirrored(origin.image, "nir.tif", SIDE, [4]),
    )
    call = {"INPUT": image, "TRAINING": origin.sites, "FIELD": "class_id"}
    call.update(FEATURES=["bands", "GLCM"], TEXTURE_BANDS="4", WINDOWS="9", LEVELS=64)

    def in_otb():
        textures = [scratch(f"direction{n}.tif") for n in range(4)]
        otb_glcm(band, 9, 64, textures)
        features = f"im1;(im2+im3+im4+im5)dv4 -out {scratch('all.tif')}"
        otb(f"BandMathX -il {image} {' '.join(textures)} -exp {features}")
        otb_classify(scratch("all.tif"), origin.sites)

    own, theirs = ours("randomforest", **call), seconds(in_otb)
    heading("The orchard chain", "CanopyMap", "by `qgis_process`", "OTB", "Faster by")
    row(own, through_qgis_process("randomforest", call), theirs, times_faster(theirs, own))
