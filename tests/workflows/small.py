"""A small, made-up scene, and the inputs with which each workflow runs on it in a second or two."""

import numpy as np
import processing
from orchard import Orchard
from support import STRIPES_TRUTH, box, run, scratch_layer, stripe_sites, stripes, write_raster


def saved(layer, path):
    return processing.run("native:savefeatures", {"INPUT": layer, "OUTPUT": str(path)})["OUTPUT"]


def write_image(path):
    """Of the three stripes, only the last, `c`, is sunlit vegetation by the study's thresholds."""
    return write_raster(stripes()[[2, 1, 1, 0]], path, names=["blue", "green", "red", "nir"])


def write_stands(path):
    """Squares of 10 pixels, whose volume follows their stripe and their species."""
    rows = [
        (box(top, left, top + 10, left + 10), species, 100.0 * (1 + left // 30) + extra)
        for top in range(0, 60, 10)
        for left in range(0, 90, 10)
        for species, extra in [(("oak", 0), ("pine", 20))[(top + left) // 10 % 2]]
    ]
    return saved(scratch_layer(rows, ["species:string", "volume:double"]), path)


ORCHARD = Orchard(shape=(120, 168))
# Trees of the second species are redder.
SPECIES = np.array(["lime", "plum"])[np.arange(len(ORCHARD)) % 2]


def tree_inputs(folder):
    values = ORCHARD.values.copy()
    for row, column, *_ in ORCHARD.trees[SPECIES == "plum"].astype(int):
        crown = np.s_[row - 9 : row + 10, column - 9 : column + 10]
        values[0][crown][ORCHARD.depth[crown] > 0] += 25
    known = [
        (ORCHARD.point(*own[:2]).asWkt(), str(name))
        for own, name in zip(ORCHARD.trees[:12], SPECIES)
    ]
    species = {
        "INPUT": ORCHARD.save(values),
        "CANOPY": ORCHARD.height_model,
        "TRAINING": saved(ORCHARD.layer(known, "Point"), folder / "known.gpkg"),
        "FIELD": "class",
    }
    count = {"INPUT": ORCHARD.image, "EXAMPLES": saved(ORCHARD.outlines(), folder / "crowns.gpkg")}
    return {"treespecies": (species, "Crowns with species"), "orchardcount": (count, "Trees")}


def second_date_inputs(folder, first):
    """Runs the invasion workflow on its `first` inputs. Returns the case that applies its models."""
    texture, forest = (str(folder / f"{name}.canopymodel") for name in ("texture", "forest"))
    run("invasionlevel", **first, **{"glcm:Texture model": texture, "forest:Forest model": forest})
    shared = {name: first[name] for name in ("INPUT", "SHADOW", "NDVI", "MERGE")}
    return {**shared, "TEXTURE_MODEL": texture, "FOREST_MODEL": forest}, "Merged levels"


def small_inputs(folder):
    """By workflow: its inputs, and the title of its main result."""
    image = {"INPUT": write_image(folder / "image.tif")}
    sites = {
        "TRAINING": saved(scratch_layer(stripe_sites()), folder / "sites.gpkg"),
        "FIELD": "class",
    }
    centres = [
        (f"POINT({500000 + 300 * n + x} {y})", name)
        for n, name in enumerate("abc")
        for x in (100, 200)
        for y in (4999900, 4999700, 4999500)
    ]
    plots = saved(scratch_layer(centres, geometry="Point"), folder / "plots.gpkg")
    levels = write_raster(STRIPES_TRUTH.astype(np.uint8), folder / "levels.tif")
    pan = write_raster(stripes(1)[0], folder / "pan.tif")
    textures = {"WINDOWS": "5", "RADII": "4"}
    unmasked = {"SHADOW": 1.5, "NDVI": -1}
    stands = {
        "STANDS": write_stands(folder / "stands.gpkg"),
        "TARGET": "volume",
        "CATEGORIES": "species",
    }
    quick = {"COMPONENT_BANDS": "1-4", "TUNING": "none", "FOLDS": 2, "SPATIAL": False}
    later = stripes(1)
    later[:, 40:50, 10:22] = later[:, 40:50, 40:52]
    dates = {
        "BEFORE": write_raster(stripes(), folder / "before.tif"),
        "AFTER": write_raster(2 * later + 50, folder / "after.tif"),
    }
    return {
        **tree_inputs(folder),
        "changebetweendates": ({**dates, **sites}, "Transitions"),
        "invasionlevel": (
            {
                **image,
                **textures,
                **unmasked,
                "REFERENCE": levels,
                "TREES": 10,
                "MERGE": ["2-3", "medium"],
            },
            "Merged levels",
        ),
        "speciesdetection": ({**image, **sites, **textures, "TARGET": "c"}, "Species map"),
        "classicclassification": ({**image, **sites}, "K-means map"),
        "standvolume": ({**image, **stands, **quick}, "Predicted volume"),
        "orchards": ({**image, **sites, "PAN": pan, "WINDOWS": "5", "TREES": 10}, "GLCM map"),
        "foresttypes": (
            {
                **image,
                **sites,
                "TRAINING": plots,
                "KEEP": "1-4",
                "SMOOTHING": 0,
                "RULES": "NDVI < 0 -> a\n-> b; c",
                "MERGE": ["unclassified"] * 2,
            },
            "Forest types",
        ),
    }
