"""A generated orchard whose trees are known exactly."""

from functools import cached_property

import numpy as np
from osgeo import gdal
from qgis.core import QgsGeometry, QgsPointXY
from scipy.spatial.distance import cdist
from support import UTM, box, scratch_layer, write_raster

FINE = (500000, 0.25, 0, 5000000, 0, -0.25)


class Orchard:
    """Round green trees on brown soil, 24 pixels apart. `trees` has rows, columns, radii and heights."""

    def __init__(self, seed=0, shape=(192, 240), transform=FINE, crs=UTM):
        generator = np.random.default_rng(seed)
        self.shape, self.transform, self.crs = shape, transform, crs
        centres = np.mgrid[12 : shape[0] - 11 : 24, 12 : shape[1] - 11 : 24].reshape(2, -1).T
        centres = centres[generator.random(len(centres)) > 0.15] + 0.5
        centres += generator.integers(-2, 3, centres.shape)
        sizes = generator.uniform([6, 4], [9, 12], centres.shape)
        self.trees = np.hstack([centres, sizes])
        self.depth, self.heights = np.zeros((2, *shape))
        for row, column, radius, height in self.trees:
            near = np.s_[
                max(int(row) - 10, 0) : int(row) + 11, max(int(column) - 10, 0) : int(column) + 11
            ]
            down, across = np.ogrid[: shape[0], : shape[1]]
            own = (
                1
                - (np.hypot(down[near[0]] + 0.5 - row, across[:, near[1]] + 0.5 - column) / radius)
                ** 2
            )
            self.depth[near] = np.maximum(self.depth[near], own)
            self.heights[near] = np.maximum(
                self.heights[near], np.where(own > 0, height * (0.7 + 0.3 * own), 0)
            )
        soil, leaves = np.reshape([[150, 120, 90], [50, 90, 40]], (2, 3, 1, 1))
        colours = np.where(self.depth > 0, leaves * (1 + 0.4 * self.depth), soil)
        self.values = (colours + generator.normal(0, 5, (3, *shape))).astype(np.uint8)

    def __len__(self):
        return len(self.trees)

    def save(self, values, **more):
        return write_raster(values, transform=self.transform, crs=self.crs, **more)

    @cached_property
    def image(self):
        return self.save(self.values, names=["red", "green", "blue"])

    @cached_property
    def height_model(self):
        return self.save(self.heights.astype(np.float32))

    @property
    def grid(self):
        return self.transform or (0, 1, 0, 0, 0, -1)

    def point(self, row, column):
        return QgsGeometry.fromPointXY(QgsPointXY(*gdal.ApplyGeoTransform(self.grid, column, row)))

    def boxes(self, chosen=np.s_[:12]):
        return [
            box(y - r, x - r, y + r, x + r, self.grid) for y, x, r, _ in self.trees[chosen].tolist()
        ]

    def layer(self, shapes, geometry="Polygon", label="tree"):
        rows = [own if isinstance(own, tuple) else (own, label) for own in shapes]
        return scratch_layer(rows, geometry=geometry, crs=self.crs or "")

    def outlines(self, chosen=np.s_[:12]):
        return self.layer(self.boxes(chosen))

    def clicks(self, chosen=np.s_[:12]):
        return self.layer([self.point(*own[:2]).asWkt() for own in self.trees[chosen]], "Point")

    def partners(self, layer):
        """For each feature, the index of the tree whose inner half holds its centroid, or -1."""
        inverse = gdal.InvGeoTransform(self.grid)
        centres = [each.geometry().centroid().asPoint() for each in layer.getFeatures()]
        places = np.reshape(
            [gdal.ApplyGeoTransform(inverse, *own)[::-1] for own in centres], (-1, 2)
        )
        distances = cdist(places, self.trees[:, :2]) / self.trees[:, 2]
        return np.where(distances.min(axis=1) < 0.5, distances.argmin(axis=1), -1)

    def assert_found(self, layer, chosen=np.s_[:]):
        assert sorted(self.partners(layer)) == np.arange(len(self))[chosen].tolist()
