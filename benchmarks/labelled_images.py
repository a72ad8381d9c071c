"""Every labelled scene as arrays, and a simulated analyst who draws training sites on it.

A scene that is labelled at every pixel gets discs or points, and is tested everywhere else, which
sees edges, speckle and rare classes. Any other scene has its polygons split in two.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Optional

import numpy as np
from harness import DATA, scratch
from osgeo import gdal, ogr, osr
from scipy import ndimage


class Trial(NamedTuple):
    """`site` numbers the training sites, with -1 elsewhere. `test` marks the pixels that are scored."""

    site: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class LabelledImage:
    """`truth` holds classes from 0, and -1 for none. A scene has a disc's `radius` or its own sites.

    `site` numbers the polygons or points; sites of one `group` stay on one side of a split.
    """

    bands: np.ndarray
    truth: np.ndarray
    metres: float
    radius: int = 0
    site: Optional[np.ndarray] = None
    group: Optional[np.ndarray] = None

    def __post_init__(self):
        known = (self.truth >= 0) & ~np.isnan(self.bands).any(axis=0)
        self.truth[~known] = -1
        self.truth[known] = np.unique(self.truth[known], return_inverse=True)[1]

    def trial(self, seed):
        return self.discs(seed) if self.radius else self.split(seed)

    def discs(self, seed, count=10, radius=None):
        """`count` discs a class, centred well inside it and clipped to it. Radius 0 gives points."""
        random, site = np.random.default_rng(seed), np.full(self.truth.shape, -1)
        rows, columns = np.ogrid[: site.shape[0], : site.shape[1]]
        radius = self.radius if radius is None else radius
        for index in range(self.truth.max() + 1):
            own = self.truth == index
            depth = ndimage.distance_transform_edt(own)
            places = np.argwhere(depth >= min(self.radius / 2, np.quantile(depth[own], 0.75)))
            for number, (y, x) in enumerate(random.choice(places, count), index * count):
                site[own & ((rows - y) ** 2 + (columns - x) ** 2 <= radius**2)] = number
        apart = ndimage.distance_transform_edt(site < 0) > self.radius
        return Trial(site, apart & (self.truth >= 0))

    def split(self, seed):
        """Half of each class's sites, rounded up, are trained on. Groups are halved as a whole."""
        random, known = np.random.default_rng(seed), self.truth >= 0
        if self.group is None:
            units, strata = self.site, [self.truth == k for k in range(self.truth.max() + 1)]
        else:
            units, strata = self.group, [known]
        drawn = [random.permutation(np.unique(units[own])) for own in strata]
        trained = known & np.isin(units, np.concatenate([d[: (d.size + 1) // 2] for d in drawn]))
        return Trial(np.where(trained, self.site, -1), known & ~trained)

    def image_file(self, bands=None):
        bands = self.bands if bands is None else bands
        dataset = self._raster("GTiff", scratch("image.tif"), len(bands), gdal.GDT_Float32)
        for number, band in enumerate(bands, 1):
            dataset.GetRasterBand(number).WriteArray(band)
        return dataset.GetDescription()

    def sites_file(self, site):
        """The pixels of each site as one multipolygon, with its class in the field 'class'."""
        numbers = self._raster("MEM", "", 1, gdal.GDT_Int32)
        numbers.GetRasterBand(1).WriteArray(site + 1)
        source = ogr.GetDriverByName("Memory").CreateDataSource("")
        pieces, shapes = source.CreateLayer("pieces"), {}
        pieces.CreateField(ogr.FieldDefn("site", ogr.OFTInteger))
        gdal.Polygonize(numbers.GetRasterBand(1), numbers.GetRasterBand(1), pieces, 0)
        for piece in pieces:
            shape = shapes.setdefault(piece["site"] - 1, ogr.Geometry(ogr.wkbMultiPolygon))
            shape.AddGeometry(piece.geometry())
        classes = dict(zip(site[site >= 0].tolist(), self.truth[site >= 0].tolist()))
        path = scratch("sites.gpkg")
        gdal.VSIStatL(path) and gdal.Unlink(path)
        file = ogr.GetDriverByName("GPKG").CreateDataSource(path)
        layer = file.CreateLayer("sites", numbers.GetSpatialRef())
        layer.CreateField(ogr.FieldDefn("class", ogr.OFTInteger))
        file.StartTransaction()
        for number, shape in sorted(shapes.items()):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature["class"] = classes[number] + 1
            feature.SetGeometry(shape)
            layer.CreateFeature(feature)
        file.CommitTransaction()
        return path

    def _raster(self, driver, path, bands, kind):
        dataset = gdal.GetDriverByName(driver).Create(path, *self.truth.shape[::-1], bands, kind)
        dataset.SetGeoTransform((500_000, self.metres, 0, 5_000_000, 0, -self.metres))
        crs = osr.SpatialReference()
        crs.ImportFromEPSG(32633)
        dataset.SetSpatialRef(crs)
        return dataset

    def planted(self, trial, seed):
        """Bands with 2 × 2 and 3 × 3 pieces of test polygons moved into those of other classes."""
        random, site = np.random.default_rng(seed), np.where(trial.test, self.site, -1)
        lowest = ndimage.minimum_filter(site, 4, mode="constant", cval=-1)
        roomy = (lowest == ndimage.maximum_filter(site, 4)) & (site >= 0)
        places, classes = np.argwhere(roomy), self.truth[roomy]
        bands, taken, objects = self.bands.copy(), np.zeros(site.shape, bool), []
        for y, x in random.permutation(places):
            if not taken[y, x] and len(objects) < 100:
                kind = random.choice(np.setdiff1d(classes, self.truth[y, x]))
                (v, u), size = random.choice(places[classes == kind]), 2 + len(objects) % 2
                at = np.s_[y - 1 : y - 1 + size, x - 1 : x - 1 + size]
                bands[(..., *at)] = self.bands[:, v - 1 : v - 1 + size, u - 1 : u - 1 + size]
                taken[max(y - 6, 0) : y + 7, max(x - 6, 0) : x + 7] = True
                objects.append((at, kind))
        return bands, objects


def mean_f1(truth, mapped):
    """Over the classes in `truth`."""
    pairs = ((truth == index, mapped == index) for index in np.unique(truth))
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])


def patches(classes, known):
    """How many patches of any class there are, joined at corners too."""
    own = ((classes == index) & known for index in np.unique(classes[known]))
    return sum(ndimage.label(each, np.ones((3, 3)))[1] for each in own)


def calibration_error(confidence, right):
    """The mean gap between confidence and accuracy, in ten bins."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / right.size


def objects_found(mapped, objects):
    return np.mean([np.mean(mapped[at] == kind) >= 0.5 for at, kind in objects])


def _read(*names):
    layers = []
    for name in names:
        dataset = gdal.Open(str(DATA / name))
        block = dataset.ReadAsArray().astype(np.float32).reshape(-1, *_shape(dataset))
        block[block == dataset.GetRasterBand(1).GetNoDataValue()] = np.nan
        layers.append(block)
    bands = np.concatenate(layers)
    return np.where(np.isnan(bands).any(axis=0), np.float32("nan"), bands)


def _shape(dataset):
    return dataset.RasterYSize, dataset.RasterXSize


def _labels(name):
    return np.nan_to_num(_read(name)[0]).astype(int) - 1


def _burn(image, *layers, field="class"):
    """Images of the features' numbers and of their `field`'s values, numbered."""
    like, labels = gdal.Open(str(DATA / image)), []
    canvas = gdal.GetDriverByName("MEM").Create("", *_shape(like)[::-1], 1, gdal.GDT_Int32)
    canvas.SetGeoTransform(like.GetGeoTransform())
    canvas.SetProjection(like.GetProjection())
    for name in layers:
        source = ogr.Open(str(DATA / name))
        layer = source.GetLayer()
        for feature in list(layer):
            labels.append(str(feature[field]))
            layer.SetAttributeFilter(f"{layer.GetFIDColumn()} = {feature.GetFID()}")
            gdal.RasterizeLayer(canvas, [1], layer, burn_values=[len(labels)])
    site = canvas.ReadAsArray() - 1
    return site, np.append(np.unique(labels, return_inverse=True)[1], -1)[site]


def _polygons(image, metres, *layers):
    site, truth = _burn(image, *(f"{image.split('/')[0]}/{name}.gpkg" for name in layers))
    return LabelledImage(_read(image), truth, metres, site=site)


def _dense(folder, metres, radius):
    return LabelledImage(
        _read(f"{folder}/image.tif"), _labels(f"{folder}/labels.tif"), metres, radius
    )


def _crowns(folder, metres, radius):
    image = f"{folder}/image.tif"
    truth = (_burn(image, f"{folder}/crowns.gpkg")[0] >= 0).astype(int)
    return LabelledImage(_read(image), truth, metres, radius)


def _halved(scene):
    rows, columns = (side // 2 for side in scene.truth.shape)
    blocks = scene.bands[:, : 2 * rows, : 2 * columns].reshape(-1, rows, 2, columns, 2)
    truth = scene.truth[: 2 * rows : 2, : 2 * columns : 2].copy()
    return LabelledImage(blocks.mean(axis=(2, 4)), truth, 2 * scene.metres, scene.radius // 2)


def _urban_trees():
    """The white collar has no nodata tag, so it is in the image but has no label."""
    scene = _crowns("urban_trees", 0.1, 12)
    white = ndimage.label((scene.bands >= 250).all(axis=0))[0]
    rim = np.concatenate([white[0], white[-1], white[:, 0], white[:, -1]])
    collar = ndimage.binary_dilation(np.isin(white, rim[rim > 0]), iterations=2)
    return replace(scene, truth=np.where(collar, -1, scene.truth))


def _neon_crowns():
    """Tree is the ellipse in each box, and other is outside every box. Corners have no label."""
    site = _burn("neon_crowns/yell_large.tif", "neon_crowns/yell_large.gpkg")[0]
    truth = np.where(site >= 0, -1, 0)
    for box in filter(None, ndimage.find_objects(site + 1)):
        y, x = (np.linspace(-1, 1, each.stop - each.start) for each in box)
        truth[box][y[:, None] ** 2 + x**2 <= 1] = 1
    return LabelledImage(_read("neon_crowns/yell_large.tif"), truth, 0.1, 12)


def _osbs_species():
    """Split by plot. Only the three taxa with more than six crowns count."""
    image, crowns = "osbs_species/image.tif", "osbs_species/labels.gpkg"
    (site, truth), plot = _burn(image, crowns), _burn(image, crowns, field="plot")[1]
    common = [k for k in np.unique(truth[truth >= 0]) if np.unique(site[truth == k]).size > 6]
    truth = np.where(np.isin(truth, common), truth, -1)
    return LabelledImage(_read(image), truth, 1, site=site, group=plot)


def _mato_grosso():
    """The points are adjacent pixels, so those that touch are one site."""
    dates = sorted(path.relative_to(DATA) for path in (DATA / "mato_grosso/dates").glob("*.tif"))
    truth = _burn(dates[0], "mato_grosso/labels.gpkg")[1]
    return LabelledImage(_read(*dates), truth, 232, site=_patch_numbers(truth))


def _taizhou():
    truth, bands = _labels("taizhou/labels.tif"), _read("taizhou/before.tif", "taizhou/after.tif")
    return LabelledImage(bands, truth, 30, site=_patch_numbers(truth))


def _patch_numbers(truth):
    site = np.full(truth.shape, -1)
    for index in np.unique(truth[truth >= 0]):
        own = ndimage.label(truth == index, np.ones((3, 3)))[0]
        site = np.where(own > 0, own + site.max(), site)
    return site


DENSE = {
    "hogweed_a": lambda: _halved(_dense("hogweed_a", 0.014, 16)),
    "hogweed_b": lambda: _halved(_dense("hogweed_b", 0.014, 16)),
    "urban_trees": _urban_trees,
    "neon_crowns": _neon_crowns,
    "denmark_crowns": lambda: _crowns("denmark_crowns", 0.2, 5),
    "bc_burn": lambda: _dense("bc_burn", 20, 4),
}
POLYGONS = {
    "kootenay_uav": lambda: _polygons("kootenay_uav/ortho.tif", 0.5, "split_train", "split_test"),
    "osbs_species": _osbs_species,
    "aberystwyth_sentinel2": lambda: _polygons(
        "aberystwyth_sentinel2/sentinel2.tif", 10, "training"
    ),
    "amazon_sentinel2": lambda: _polygons("amazon_sentinel2/image.tif", 10, "labels"),
    "slovenia": lambda: _polygons("slovenia/image.tif", 10, "labels"),
    "indian_pines": lambda: _polygons("indian_pines/indian_pines.tif", 20, "fields"),
    "nc_landsat7": lambda: _polygons("nc_landsat7/landsat7.tif", 28.5, "polygons"),
    "rstoolbox_landsat": lambda: _polygons("rstoolbox_landsat/landsat5.tif", 30, "training"),
    "taizhou": _taizhou,
    "mato_grosso": _mato_grosso,
}
# These played no part in the design of the default method.
HELD_OUT = ("hogweed_b", "neon_crowns", "amazon_sentinel2", "osbs_species")
WITH_OBJECTS = (
    "nc_landsat7",
    "aberystwyth_sentinel2",
    "rstoolbox_landsat",
    "indian_pines",
    "amazon_sentinel2",
)
