"""Unsupervised classification."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import counted
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..features.pca import Pca
from ..learners.centres import NearestCentre
from ..learners.clusters import Clusterer
from ..learners.learner import Learner
from ..learners.scaling import class_means, spreads
from ..legend import Legend, MapClass, series_colour
from ..model.domain import fit_applicability
from ..model.file import save_model
from ..model.model import Classifier, Fallback, Model, without_features
from ..reports.clusters import clusters_report
from ..reports.html import save_page
from ..staging import staged
from .domain import fit_domain
from .features import FeatureRun
from .mapping import MapPaths, write_class_map
from .methods import Design
from .partial_layers import optional_layers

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
        recipe, fills = Design.of(builder, names, Learner()).recipe, np.median(values, axis=1)
        layers, fallbacks = optional_layers(recipe, names), []
        if layers or model_path or report:
            clusters = predictor.best(values)
        if layers:
            # A pixel that lacks a layer joins the cluster that is nearest in its other features.
            ignored = recipe.features_from(layers, names)
            known = without_features(values, ignored, fills)
            centres = class_means([known[:, clusters == n].astype(float) for n in range(count)])
            fallbacks.append(Fallback(layers, tuple(ignored), NearestCentre.of(centres, units)))
        model = Model(recipe, Classifier(predictor, fills, (), legend, tuple(fallbacks)))
        tally = write_class_map(
            model, legend, builder.reader, MapPaths(output), crop, progress.part(0.3, 1)
        )
        if model_path:
            groups, is_band = np.arange(clusters.size), np.ones(len(names), bool)
            area = fit_applicability(values, clusters, groups, is_band)
            model = replace(model, domain=fit_domain(recipe, run.scene, progress, area))
            save_model(model, model_path)
        if report:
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
