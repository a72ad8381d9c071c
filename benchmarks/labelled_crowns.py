"""Scenes in which every tree is marked, a simulated analyst who draws a few, and the score."""

from dataclasses import dataclass

import numpy as np
from harness import DATA, scratch
from osgeo import gdal, ogr, osr
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


@dataclass
class MarkedTrees:
    """`trees` are outlines, boxes or points in the CRS of `image`."""

    image: str
    trees: list
    height: str = ""

    def __post_init__(self):
        dataset = gdal.Open(self.image)
        x, width, _, y, _, height = dataset.GetGeoTransform()
        self.crs = dataset.GetProjection()
        self.frame = box(x, y + height * dataset.RasterYSize, x + width * dataset.RasterXSize, y)
        self.trees = [t.Intersection(self.frame) for t in self.trees]
        self.trees = [t for t in self.trees if not t.IsEmpty()]
        self.boxes = boxes_of(self.trees)

    def draw(self, seed, plots=3, each=10):
        """Square plots around random trees, each just holding the centres of `each` trees."""
        generator, centres, squares = np.random.default_rng(seed), centres_of(self.boxes), []
        for centre in generator.permutation(centres):
            reach = np.sort(np.abs(centres - centre).max(axis=1))[each - 1 : each + 1].mean()
            square = box(*(centre - reach), *(centre + reach))
            if self.frame.Contains(square) and not any(map(square.Intersects, squares)):
                squares.append(square)
            if len(squares) == plots:
                break
        return squares, np.flatnonzero(inside(self.boxes, squares))

    def file(self, name, shapes):
        path = scratch(f"{name}.gpkg")
        dataset = ogr.GetDriverByName("GPKG").CreateDataSource(path)
        layer = dataset.CreateLayer(name, osr.SpatialReference(self.crs))
        for shape in shapes:
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(shape)
            layer.CreateFeature(feature)
        return path


def box(left, bottom, right, top):
    corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
    return ogr.CreateGeometryFromWkt(f"POLYGON(({','.join(f'{x} {y}' for x, y in corners)}))")


def shapes_in(path):
    source = ogr.Open(str(path))
    return [feature.GetGeometryRef().Clone() for feature in source.GetLayer()]


def boxes_of(shapes):
    """(shapes, 4): left, bottom, right and top."""
    return np.reshape([shape.GetEnvelope() for shape in shapes], (-1, 4))[:, [0, 2, 1, 3]]


def centres_of(boxes):
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def inside(boxes, squares):
    centres, bounds = centres_of(boxes)[:, None], boxes_of(squares)
    return ((centres >= bounds[:, :2]) & (centres <= bounds[:, 2:])).all(axis=2).any(axis=1)


def box_matches(truth, found, overlap=0.4):
    """Which pairs of boxes have at least this intersection over union."""
    one, other = truth[:, None], found[None]
    sides = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    common = np.maximum(sides, 0).prod(axis=2)
    areas = [(own[..., 2:] - own[..., :2]).prod(axis=2) for own in (one, other)]
    return common >= overlap * (areas[0] + areas[1] - common)


def scores(matches):
    """F1, precision and recall of the best one-to-one pairing of true (rows) and found trees."""
    paired = matches[linear_sum_assignment(matches, maximize=True)].sum()
    true, found = matches.shape
    return 2 * paired / (true + found), paired / max(found, 1), paired / true


def point_matches(truth, found, metres):
    return cdist(truth, found) <= metres


def _real(image, trees, height=""):
    shapes = list({shape.ExportToWkt(): shape for shape in shapes_in(DATA / trees)}.values())
    return MarkedTrees(str(DATA / image), shapes, height and str(DATA / height))


def _orchard():
    """Generated: rows of dark crowns with shadows, on soil with strips of grass, beside a track."""
    generator, side, metres = np.random.default_rng(0), 900, 0.1
    y, x = np.mgrid[:side, :side].astype(np.float32)

    def noise(sigma):
        field = ndimage.gaussian_filter(generator.normal(size=(side, side)), sigma)
        return field / field.std()

    across = x * np.cos(0.3) + y * np.sin(0.3)
    grass = np.clip(np.cos(across * np.pi / 25 + np.pi) + 0.6 * noise(25), 0, 1)
    image = np.multiply.outer([170, 145, 115], 1 - grass) + np.multiply.outer([105, 130, 75], grass)
    image *= 1 + 0.05 * noise(1) + 0.06 * noise(40)
    image[:, 420:470] = 195
    label, depth, wobble = np.zeros((side, side), int), np.zeros((side, side)), 0.08 * noise(3)
    for u in range(0, 1200, 50):
        for v in range(-300, 900, 33):
            column, row = u * np.cos(0.3) - v * np.sin(0.3), u * np.sin(0.3) + v * np.cos(0.3)
            on_image = 0 < column < side and 0 < row < side and not 400 < row < 490
            if on_image and generator.random() > 0.08:
                radius = np.clip(generator.normal(15, 3), 6, 21)
                own = 1 - np.hypot(x - column, y - row) / radius + wobble
                label[own > depth], depth = label.max() + 1, np.maximum(depth, own)
    shapes = [
        box(c.start * metres, -r.stop * metres, c.stop * metres, -r.start * metres)
        for r, c in ndimage.find_objects(label)
    ]
    image *= 1 - 0.6 * ndimage.gaussian_filter(
        ndimage.shift(1.0 * (label > 0), (-7, -9), order=0), 1
    )
    lit = np.clip(
        0.8 - 5 * sum(np.gradient(ndimage.gaussian_filter(depth, 2))) + 0.2 * noise(1), 0.2, 2
    )
    tints = np.multiply.outer([70, 95, 55], generator.normal(1, 0.1, len(shapes) + 1))
    image = np.where(label > 0, tints[:, label] * lit, image)
    dataset = gdal.GetDriverByName("GTiff").Create(scratch("orchard.tif"), side, side, 3)
    dataset.SetGeoTransform((0, metres, 0, 0, 0, -metres))
    dataset.SetProjection("EPSG:32631")
    dataset.WriteArray(np.clip(image, 1, 254).astype(np.uint8))
    del dataset
    return MarkedTrees(scratch("orchard.tif"), shapes)


OUTLINED = {
    "denmark_crowns": lambda: _real(
        "denmark_crowns/image.tif", "denmark_crowns/crowns.gpkg", "denmark_crowns/chm.tif"
    ),
    "neon_crowns": lambda: _real("neon_crowns/yell_large.tif", "neon_crowns/yell_large.gpkg"),
    "osbs_species": lambda: _real("osbs_species/rgb.tif", "osbs_species/crowns.gpkg"),
    "generated orchard": _orchard,
}


def naip_tiles():
    tiles = sorted((DATA / "naip_trees").glob("*.tif"))
    return [_real(tile, tile.with_suffix(".gpkg")) for tile in tiles]
