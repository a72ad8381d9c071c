"""Segments: they cover the image once, follow its edges, have the size asked for and no seams."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import ogr
from qgis.core import QgsGeometry, QgsProcessingException
from scipy import ndimage
from skimage.measure import label
from support import IMAGE, TRANSFORM, box, read, run, scratch_layer, use_small_tiles, write_raster
from tables import column
from test_outlines import burnt

from canopymap.algorithms.context import Resources, RunContext
from canopymap.algorithms.objects.borders import refine_borders
from canopymap.algorithms.objects.merging import MergeRules, merge_regions
from canopymap.algorithms.objects.segmentation import segments
from canopymap.algorithms.raster.scene import Scene


def smooth_noise(shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=(2, *shape))
    return ndimage.gaussian_filter(noise, (0, 2, 2)).astype(np.float32)


def segmented(image, **parameters):
    """The labels, after a check that the polygons are valid and are those of the labels."""
    result = run("segment", INPUT=image, LABELS="TEMPORARY_OUTPUT", **parameters)
    labels, layer = read(result["LABELS"]), result["OUTPUT"]
    shapes = [feature.geometry() for feature in layer.getFeatures()]
    pixels = np.bincount(labels.ravel())[1:]
    assert column(layer, "segment") == list(range(1, pixels.size + 1))
    assert column(layer, "pixels") == pixels.tolist()
    assert all(map(QgsGeometry.isGeosValid, shapes))
    np.testing.assert_allclose([shape.area() for shape in shapes], 100 * pixels)
    np.testing.assert_allclose(column(layer, "hectares"), pixels / 100)
    if "AREA" not in parameters:
        polygons = [ogr.CreateGeometryFromWkb(bytes(shape.asWkb())) for shape in shapes]
        assert np.array_equal(burnt(polygons, labels.shape, TRANSFORM), labels)
    return labels


def purity(labels, truth):
    counts = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(counts, (labels, truth), 1)
    return counts.max(axis=1).sum() / truth.size


@settings(max_examples=100)
@given(
    st.integers(0, 9999), st.integers(1, 20), st.floats(0, 0.5), st.floats(0, 9), st.integers(6, 20)
)
def test_regions_are_connected_and_within_their_span(seed, height, missing, max_cost, span):
    generator = np.random.default_rng(seed)
    values = generator.integers(0, 3, (height, 17, 2)).astype(np.float32)
    nodata = generator.random((height, 17)) < missing
    values[nodata, 0] = np.nan
    labels = merge_regions(values, MergeRules(max_cost, seed % 14, span, seed % 2 / 50)).labels
    assert np.array_equal(labels == 0, nodata)
    assert label(labels, connectivity=1).max() == labels.max()
    assert all(s.stop - s.start <= span for box in ndimage.find_objects(labels) for s in box)
    refined = refine_borders(values, labels, seed % 14)
    assert np.array_equal(refined == 0, nodata)
    assert label(refined, connectivity=1).max() == np.unique(refined[~nodata]).size == labels.max()


def test_a_ragged_border_moves_to_the_edge():
    truth = np.tile(1 + (np.arange(20, dtype=np.int32) >= 9), (30, 1))
    ragged = truth.copy()
    ragged[::3, 9], ragged[1::3, 8] = 1, 2
    assert np.array_equal(refine_borders(truth[..., None].astype(np.float32), ragged, 1), truth)


def test_a_merge_costs_what_ward_s_criterion_says():
    values = np.array([[0, 1, 10, 13]], np.float32)[..., None]
    costs = merge_regions(values, MergeRules(np.inf, 0, 9, 0)).costs
    assert costs.tolist() == [0.5, 4.5, 121]
    assert costs.sum() == values.var() * 4


@pytest.mark.parametrize("shape", [(530, 600), (24, 4500)], ids=["rows of cells", "long rows"])
def test_cells_leave_no_gap_and_no_seam(shape):
    labels = segmented(write_raster(smooth_noise(shape)), SIZE=120)
    assert labels.all()
    assert labels.size / labels.max() == pytest.approx(144, rel=0.25)
    assert np.mean(np.bincount(labels.ravel())[1:] < 18) < 0.005
    for lines in (labels, labels.T):
        borders = np.mean(lines[1:] != lines[:-1], axis=1)
        if len(lines) > 256:
            assert borders[255::256].mean() == pytest.approx(borders.mean(), rel=0.3)
            assert borders[255::256].max() < 0.5


def test_threads_and_memory_change_nothing():
    image = write_raster(smooth_noise((270, 800)))
    first = list(segments(Scene(image), 150))
    use_small_tiles()
    context = RunContext(resources=Resources(1, 1 << 20))
    assert list(segments(Scene(image), 150, context=context)) == first


@pytest.mark.parametrize("size", [2, 5, 20])
def test_segments_have_the_size_and_follow_edges(size):
    generator = np.random.default_rng(0)
    seeds = generator.random((150, 170)) < 0.0006
    truth = label(seeds)[tuple(ndimage.distance_transform_edt(~seeds, return_indices=True)[1])]
    colours = generator.random((3, truth.max() + 1))[:, truth]
    # The last band is in other units, and must not hide the first two.
    values = (colours + generator.normal(0, 0.03, colours.shape)) * [[[1]], [[1]], [[1e4]]]
    labels = segmented(write_raster(values), SIZE=10 * size)
    assert labels.size / labels.max() == pytest.approx(size**2, rel=0.3)
    assert purity(labels, truth) > 0.99


def test_wide_segments_end_at_the_edge_of_the_image():
    truth = np.tile(np.arange(403) // 150, (301, 1))
    labels = segmented(write_raster(truth + smooth_noise(truth.shape) / 9), SIZE=1300)
    assert labels.all() and 5 <= labels.max() <= 9
    assert purity(labels, truth) == 1
    assert segmented(write_raster(smooth_noise((30, 40))), SIZE=1e9).max() == 1


def test_an_extra_layer_adds_its_edges_and_may_cover_a_part():
    truth = (np.hypot(*np.ogrid[-30:30, -25:65]) < 17).astype(int)
    image, height = write_raster(smooth_noise((60, 90))), write_raster(truth[:, :50] * 17.5)
    with_height = segmented(image, EXTRA=[height])
    assert with_height.all()
    assert purity(with_height, truth) > 0.995 > purity(segmented(image), truth) + 0.02


def test_only_the_mask_and_the_study_area_are_segmented():
    values = smooth_noise((60, 90))
    image, kept = write_raster(values), values[0] > -0.1
    assert np.array_equal(segmented(image, MASK=write_raster(kept.astype(np.uint8))) > 0, kept)
    area = scratch_layer([(box(10, 20, 30, 40), ""), (box(30, 40, 50, 70), "")])
    labels = segmented(image, AREA=area)
    assert labels.shape == (40, 50) and np.count_nonzero(labels) == 1000


def test_a_size_under_two_pixels_is_refused():
    with pytest.raises(QgsProcessingException, match=r"less than two pixels.* Give 57 or more"):
        run("segment", INPUT=IMAGE, SIZE=5)
