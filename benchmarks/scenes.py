"""The five labelled scenes, and random splits of their polygons."""

from dataclasses import replace

import numpy as np
from harness import DATA

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.rasterise import rasterise
from canopymap.algorithms.samples.sites import read_sites

FILES = {
    "North Carolina": ("nc_landsat7/landsat7.tif", "nc_landsat7/polygons.gpkg"),
    "Aberystwyth": ("aberystwyth_sentinel2/sentinel2.tif", "aberystwyth_sentinel2/training.gpkg"),
    "RStoolbox": ("rstoolbox_landsat/landsat5.tif", "rstoolbox_landsat/training.gpkg"),
    "Kootenay": (
        "kootenay_uav/ortho.tif",
        "kootenay_uav/split_train.gpkg",
        "kootenay_uav/split_test.gpkg",
    ),
    "Indian Pines": ("indian_pines/indian_pines.tif", "indian_pines/fields.gpkg"),
    "Amazon": ("amazon_sentinel2/image.tif", "amazon_sentinel2/labels.gpkg"),
}


# As a tool takes them: an image and one layer.
WITH_ONE_LAYER = {title: (image, layers[-1]) for title, (image, *layers) in FILES.items()}
WITH_ONE_LAYER["North Carolina points"] = ("nc_landsat7/landsat7.tif", "nc_landsat7/points.gpkg")


class Labelled:
    """`site` and `truth` are images of site and class numbers, with -1 where there is none."""

    def __init__(self, title):
        self.path, *layers = (DATA / name for name in FILES[title])
        self.scene = Scene(self.path)
        self.bands = self.scene.read(list(self.scene.bands), self.scene.grid.window)
        found = [read_sites(layer, "class", self.scene.grid.crs) for layer in layers]
        self.layer = replace(found[0], sites=[site for layer in found for site in layer.sites])
        self.site = self.burn(self.layer)
        self.names = sorted(
            {self.layer.sites[n].label for n in np.unique(self.site)[1:]}, key=str.casefold
        )
        self.truth = self.classes(self.layer)

    def burn(self, layer):
        owner, pixel = rasterise(
            [site.wkb for site in layer.sites], self.scene.grid, RunContext()
        ).runs.pixels()
        image = np.full(self.bands.shape[1:], -1)
        image.flat[pixel] = owner
        return np.where(np.isnan(self.bands).any(axis=0), -1, image)

    def classes(self, layer):
        """A class that has no training pixel gets a number of its own."""
        known = {name: index for index, name in enumerate(self.names)}
        return np.array([*(known.get(site.label, 99) for site in layer.sites), -1])[
            self.burn(layer)
        ]

    def split(self, seed):
        """The numbers of the training sites and of the test sites: half of each class's, rounded up."""
        random, trained, tested = np.random.default_rng(seed), [], []
        for index in range(len(self.names)):
            own = random.permutation(np.unique(self.site[self.truth == index])).tolist()
            trained += own[: (len(own) + 1) // 2]
            tested += own[(len(own) + 1) // 2 :]
        return trained, tested

    def sites(self, numbers):
        return replace(self.layer, sites=[self.layer.sites[number] for number in numbers])
