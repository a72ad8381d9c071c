"""Checks training sites: their signatures, their separability, and which may be mislabelled."""

from __future__ import annotations

from ..assessment.separability import separability, signatures
from ..assessment.suspects import suspects
from ..context import RunContext
from ..estimators.forest import RandomForest
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..learning.cross_validation import CrossValidator
from ..raster.scene import Scene
from ..reports.html import save_page
from ..reports.signatures import SiteDiagnostics, signatures_report, verdicts
from ..samples.labels import read_labels
from ..samples.sites import SiteLayer
from ..staging import staged
from ..tables import ResultTable
from ..training.pipelines import Pipeline
from ..training.trainer import Trainer
from ..training.validation import cross_validated

_QUICK_FOREST = RandomForest(30, balanced=True, max_per_class=1000, max_per_site=50)


def examine_sites(
    scene: Scene,
    layer: SiteLayer,
    features: FeatureChoice | None = None,
    report: str | None = None,
    context: RunContext | None = None,
    settings: dict[str, str] | None = None,
) -> SiteDiagnostics:
    """Analyse the training sites, and write the report if a path is given."""
    context = context or RunContext()
    with staged([report], [*scene.files, *layer.files]) as (page,):
        labels = read_labels(layer, context)
        builder = RecipeBuilder(scene, context)
        names = (features or FeatureChoice()).build(builder)
        trainer = Trainer(Pipeline.of(builder, names, _QUICK_FOREST), builder.reader)
        training = trainer.collect(layer, labels, context.part(0.05, 0.4), complete_only=True)
        folds = CrossValidator.of(training.samples, trainer.seed)
        mapped = trainer.held_out_classes(training, folds, context.part(0.4, 0.8))
        accuracy = cross_validated(training.samples, folds, mapped)
        samples, image_bands = training.samples, set(builder.image_bands)
        result = SiteDiagnostics(
            layer,
            training.legend,
            samples,
            [scene.bands[name].band.wavelength if name in scene.bands else None for name in names],
            [name in image_bands for name in names],
            signatures(samples),
            separability(samples),
            suspects(samples),
            accuracy.confusion if accuracy else None,
            [name for name in labels.legend.names if name not in training.legend.names],
        )
        for line in verdicts(result):
            context.info(line)
        if page:
            image = builder.pixels(names)
            save_page(signatures_report(result, image, context.warnings, settings or {}), page)
        context.advance(1)
    return result


def signature_table(result: SiteDiagnostics) -> ResultTable:
    """One row for each class and band."""
    columns = {"class": str, "band": str, "wavelength": float, "sites": int, "pixels": int}
    columns |= dict.fromkeys(("mean", "std", "min", "max"), float)
    bands = result.samples.feature_names, result.wavelengths
    rows = [
        [s.name, band, wavelength, s.sites, s.pixels, *figures]
        for s in result.signatures
        for band, wavelength, *figures in zip(*bands, s.mean, s.deviation, s.lowest, s.highest)
    ]
    return ResultTable([*columns.items()], rows)


def separability_table(result: SiteDiagnostics) -> ResultTable:
    """One row for each pair of classes."""
    names = result.legend.names
    measures = [("transformed_divergence", float), ("jeffries_matusita", float)]
    rows = [
        [names[pair.first], names[pair.second], *pair[2:], pair.verdict] for pair in result.pairs
    ]
    return ResultTable([("class_a", str), ("class_b", str), *measures, ("verdict", str)], rows)
