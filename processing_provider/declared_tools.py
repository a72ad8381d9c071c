"""The tools of the classifiers, clusterers and textures that the registry declares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..algorithms import registry
from ..algorithms.declarations import Method, imported
from . import parameters as p
from .families import ClassifierTool, FeatureTool, feature_choice, feature_parameters
from .tool import Tool

if TYPE_CHECKING:
    from ..algorithms.jobs.features import FeatureRun
    from ..algorithms.training.pipelines import ClassificationMethod
    from .call import ToolCall


class _SingleClassifierTool(ClassifierTool):
    declared: ClassVar[Method]
    keywords = "supervised, classification"

    def settings(self) -> Sequence[p.Parameter]:
        return [*feature_parameters(), *map(p.declared, self.declared.settings)]

    def method(self, call: ToolCall) -> ClassificationMethod:
        from ..algorithms.training.pipelines import SingleClassifier

        classifier = self.declared.create(**call.arguments(self.declared))
        return SingleClassifier(classifier, feature_choice(call))


class _ClusterTool(FeatureTool):
    declared: ClassVar[Method]
    section, product, keywords = "Cluster", "Clusters", "unsupervised, clustering"
    report_help = "It shows the map, and each cluster's area and mean values."

    def settings(self) -> Sequence[p.Parameter]:
        others = [p.extra(), p.dem(), *p.advanced(p.bands(), p.seed())]
        return [*map(p.declared, self.declared.settings), *feature_parameters(), *others]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ..algorithms.jobs.cluster import cluster

        clusterer = self.declared.create(**call.arguments(self.declared))
        cluster(run, clusterer, feature_choice(call), call.integer("SEED"))


class _TextureTool(FeatureTool):
    declared: ClassVar[Method]
    section, keywords = "Textures", "texture"

    def settings(self) -> Sequence[p.Parameter]:
        bands = p.bands("Textures use these bands. PC1, PC2... are the principal components.")
        return [bands, *map(p.declared, self.declared.settings)]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        write = imported(self.declared.writer or "jobs.features:write_texture")
        write(run, self.declared, call.text("BANDS"), **call.arguments(self.declared))


def declared_tools() -> Iterator[Tool]:
    """Yields a tool for each method. Each needs its own class, as QGIS instantiates it for a run."""
    for base, methods in (
        (_SingleClassifierTool, registry.CLASSIFIERS),
        (_ClusterTool, registry.CLUSTERERS),
        (_TextureTool, registry.TEXTURES),
    ):
        for method in methods.values():
            attributes: dict[str, Any] = {
                "__doc__": method.help,
                "declared": method,
                "key": method.id,
                "package_names": method.packages,
            }
            attributes.update(title=method.title, keywords=f"{method.keywords}, {base.keywords}")
            if base is _TextureTool:
                attributes.update(product=method.title, saves_model=not method.writer)
            yield type(method.id, (base,), attributes)()
