"""Unsupervised classification."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import counted
from ..estimators.centres import NearestCentre
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..features.pca import Pca
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator
from ..learning.scaling import class_means, feature_scales
from ..legend import Legend, MapClass, series_colour
from ..mapping.writing import MapPaths, write_class_map
from ..model.domain import fit_applicability
from ..model.domain_check import fit_domain
from ..model.file import save_model
from ..model.model import Classifier, Fallback, Model, without_features
from ..reports.clusters import clusters_report
from ..reports.html import save_page
from ..staging import staged
from ..training.partial_layers import optional_layers
from ..training.pipelines import Pipeline
from .features import FeatureRun

_COMPONENTS = 3


def cluster(
    run: FeatureRun, clusterer: Estimator, features: FeatureChoice | None = None, seed: int = 0
) -> Model:
    """Cluster the pixels, and write the map, the model and the report.

    Features are standardised, unless they are all bands of the image.
    """
    context = run.context
    with staged([run.output, run.model, run.report], run.inputs) as (output, model_path, report):
        crop = run.region.on(run.scene.grid, context)
        builder = RecipeBuilder(run.scene, context)
        chosen = names = (features or FeatureChoice()).build(builder)
        mixed = not set(chosen) <= set(builder.image_bands)
        if len(chosen) > clusterer.max_features:
            context.info(
                f"Clustering the first {_COMPONENTS} principal components of the features."
            )
            pca = Pca.fit(builder, chosen, _COMPONENTS, mixed, prefix=builder.component_prefix())
            names = builder.add(pca)
        shown = list(dict.fromkeys([*names, *chosen[:12]]))
        sample = builder.pixels(shown)
        values = sample[: len(names)]
        # Components are standardised already, and bands share one unit.
        one_unit = () if mixed and names is chosen else names
        samples = Dataset.of(
            values, np.zeros(values.shape[1]), feature_names=names, band_names=one_unit
        )
        predictor = clusterer.fit(samples, seed, context.part(0.05, 0.3)).predictor
        count = predictor.shape[1]
        (context.info if count > 1 else context.warn)(f"Found {counted(count, 'cluster')}.")
        legend = Legend(
            tuple(MapClass(n + 1, f"Cluster {n + 1}", series_colour(n)) for n in range(count))
        )
        recipe, fills = Pipeline.of(builder, names, Estimator()).recipe, np.median(values, axis=1)
        layers, fallbacks = optional_layers(recipe, names), []
        if layers or model_path or report:
            clusters = predictor.predict(values)
        if layers:
            # A pixel that lacks a layer joins the cluster that is nearest in its other features.
            ignored = recipe.features_from(layers, names)
            known = without_features(values, ignored, fills)
            centres = class_means([known[:, clusters == n].astype(float) for n in range(count)])
            nearest = NearestCentre.of(centres, feature_scales(samples, None))
            fallbacks.append(Fallback(layers, tuple(ignored), nearest))
        model = Model(recipe, Classifier(predictor, fills, (), legend, tuple(fallbacks)))
        tally = write_class_map(
            model, legend, builder.reader, MapPaths(output), crop, context.part(0.3, 1)
        )
        if model_path:
            groups, is_band = np.arange(clusters.size), np.ones(len(names), bool)
            area = fit_applicability(values, clusters, groups, is_band)
            model = replace(model, domain=fit_domain(recipe, run.scene, context, area))
            save_model(model, model_path)
        if report:
            by_name, name = dict(zip(shown, sample)), run.scene.image.name
            page = clusters_report(name, legend, tally, by_name, clusters, run.settings)
            save_page(page, report)
    return model
