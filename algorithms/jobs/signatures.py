"""Are the training sites good? Signatures, separability and suspect sites."""

from __future__ import annotations

from ..assessment.separability import separability, signatures
from ..assessment.suspects import suspects
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..learners.forest import RandomForest
from ..progress import Progress
from ..raster.scene import Scene
from ..reports.html import save_page
from ..reports.signatures import SiteFindings, signatures_report, verdicts
from ..samples.labels import read_labels
from ..samples.sites import SiteLayer
from ..staging import staged
from ..tables import Table
from .methods import Design
from .training import Trainer, cross_validated

_QUICK_FOREST = RandomForest(30, balanced=True, per_class=1000, per_site=50)


def examine_sites(
    scene: Scene,
    layer: SiteLayer,
    features: FeatureChoice | None = None,
    report: str | None = None,
    progress: Progress | None = None,
    settings: dict[str, str] | None = None,
) -> SiteFindings:
    progress = progress or Progress()
    with staged([report], [*scene.files, *layer.files]) as (page,):
        labels = read_labels(layer, progress)
        builder = RecipeBuilder(scene, progress)
        names = (features or FeatureChoice()).build(builder)
        trainer = Trainer(Design.of(builder, names, _QUICK_FOREST), builder.reader)
        training = trainer.collect(layer, labels, progress.part(0.05, 0.4), complete_only=True)
        folds = trainer.folds(training)
        mapped = trainer.held_out_classes(training, folds, progress.part(0.4, 0.8))
        trial = cross_validated(training, folds, mapped)
        samples, own = training.samples, set(builder.image_bands)
        found = SiteFindings(
            layer,
            training.legend,
            samples,
            [scene.bands[name].band.wavelength if name in scene.bands else None for name in names],
            [name in own for name in names],
            signatures(samples),
            separability(samples),
            suspects(samples),
            trial.confusion if trial else None,
            [name for name in labels.legend.names if name not in training.legend.names],
        )
        for line in verdicts(found):
            progress.info(line)
        if page:
            image = builder.pixels(names)
            save_page(signatures_report(found, image, progress.warnings, settings or {}), page)
        progress.advance(1)
    return found


def signature_table(found: SiteFindings) -> Table:
    columns = [
        ("class", str),
        ("band", str),
        ("wavelength", float),
        ("sites", int),
        ("pixels", int),
    ]
    rows = [
        [each.name, band, wavelength, each.sites, each.pixels, *figures]
        for each in found.signatures
        for band, wavelength, *figures in zip(
            found.samples.names,
            found.wavelengths,
            each.mean,
            each.deviation,
            each.lowest,
            each.highest,
        )
    ]
    return Table([*columns, *((name, float) for name in ("mean", "std", "min", "max"))], rows)


def separability_table(found: SiteFindings) -> Table:
    names = found.legend.names
    measures = [("transformed_divergence", float), ("jeffries_matusita", float)]
    rows = [
        [names[pair.first], names[pair.second], *pair[2:], pair.verdict] for pair in found.pairs
    ]
    return Table([("class_a", str), ("class_b", str), *measures, ("verdict", str)], rows)
