"""Unsupervised classification."""

from __future__ import annotations

import numpy as np

from ..errors import counted
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..features.pca import Pca
from ..learners.clusters import Clusterer
from ..learners.learner import Learner
from ..learners.scaling import spreads
from ..legend import Legend, MapClass, series_colour
from ..model.file import save_model
from ..model.model import Classifier, Model
from ..reports.clusters import clusters_report
from ..reports.html import save_page
from ..staging import staged
from .features import FeatureRun
from .mapping import MapPaths, write_class_map
from .methods import Design

_COMPONENTS = 3


def cluster(
    run: FeatureRun, clusterer: Clusterer, features: FeatureChoice | None = None, seed: int = 0
) -> Model:
    """Features are standardised, unless they are just the image's own bands."""
    progress = run.progress
    with staged([run.output, run.model, run.report], run.inputs) as (output, model_path, report):
        crop = run.region.on(run.scene.grid, progress)
        builder = RecipeBuilder(run.scene, progress)
        chosen = names = (features or FeatureChoice()).build(builder)
        mixed = not set(chosen) <= set(builder.image_bands)
        if len(chosen) > clusterer.most_features:
            progress.info(
                f"Clustering the first {_COMPONENTS} principal components of the features."
            )
            names = builder.add(
                Pca.fit(builder, chosen, _COMPONENTS, mixed, prefix=builder.component_prefix())
            )
        shown = list(dict.fromkeys([*names, *chosen[:12]]))
        sample = builder.pixels(shown)
        values = sample[: len(names)]
        units = spreads(values) if mixed and names is chosen else np.ones(len(names))
        predictor = clusterer.fit(values, units, seed, progress.part(0.05, 0.3))
        count = predictor.shape[1]
        (progress.info if count > 1 else progress.warn)(f"Found {counted(count, 'cluster')}.")
        legend = Legend(
            tuple(MapClass(n + 1, f"Cluster {n + 1}", series_colour(n)) for n in range(count))
        )
        classifier = Classifier(predictor, np.median(values, axis=1), (), legend)
        model = Model(Design.of(builder, names, Learner()).recipe, classifier)
        tally = write_class_map(
            model, legend, builder.reader, MapPaths(output), crop, progress.part(0.3, 1)
        )
        if model_path:
            save_model(model, model_path)
        if report:
            clusters = predictor.best(values)
            page = clusters_report(
                run.scene.image.name,
                legend,
                tally,
                dict(zip(shown, sample)),
                clusters,
                run.settings,
            )
            save_page(page, report)
    return model
