"""The tool that examines training sites."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from .. import sinks
from ..families import (
    feature_choice,
    feature_parameters,
    site_field_parameters,
    training_parameters,
)
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class SignaturesTool(Tool):
    """Checks the quality of your training sites before you classify.

    It tells you which classes will be confused, which need more samples, and which sites look
    mislabelled. The report shows each class's spectral signature, histograms, scatter plots over
    the whole image, and the transformed divergence and Jeffries-Matusita distance of every pair of
    classes.

    Tick more features to see whether texture would separate two classes.
    """

    key = "signatures"
    title = "Signatures and separability"
    section = "Samples"
    keywords = "spectral signature, jeffries-matusita, divergence, scatter plot, roi, mislabelled"

    def parameters(self) -> list[p.Parameter]:
        return [
            p.image(),
            *training_parameters(),
            *feature_parameters(),
            p.mask(),
            p.extra(),
            p.dem(),
            *p.advanced(*site_field_parameters(), p.bands()),
            p.fill(),
            sinks.table_output("OUTPUT", "Signatures", "It summarises each class and band."),
            sinks.table_output("SEPARABILITY", "Separability", "It lists each class pair.", True),
            sinks.vector_output(
                "SUSPECTS",
                "Suspect sites",
                "These sites look mislabelled. The most likely errors come first.",
                optional=True,
            ),
            p.report_output("It explains the findings, with plots."),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.signatures import examine_sites, separability_table, signature_table
        from ..site_features import SiteFeatures

        sites = SiteFeatures(call, "TRAINING")
        with sinks.outputs(call) as out:
            choice, report = feature_choice(call), out.path("REPORT")
            result = examine_sites(
                call.scene(), sites.layer, choice, report, call.run_context, call.settings
            )
            out.write_table("OUTPUT", *signature_table(result))
            out.write_table("SEPARABILITY", *separability_table(result))
            names = result.legend.names
            columns = [("site_id", int), ("labelled", str), ("more_like", str), ("evidence", float)]
            suspects = []
            for site, labelled, other, evidence, _ in result.suspects:
                feature = sites.features[site]
                values = [feature.id(), names[labelled], names[other], evidence]
                suspects.append((feature.geometry(), values))
            out.write("SUSPECTS", columns, suspects, sites.kind, sites.crs)
