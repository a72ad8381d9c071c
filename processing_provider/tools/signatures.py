"""The tool that examines training sites."""

from __future__ import annotations

from collections.abc import Sequence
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
    """Tells whether your training sites are good, before you classify.

    It says which classes will be confused, which need more samples, and which sites look
    mislabelled. The report shows each class's spectrum, histograms, scatter plots over the whole
    image, and the transformed divergence and Jeffries-Matusita distance of every pair.

    Tick more features to see whether texture would part two classes.
    """

    key = "signatures"
    title = "Signatures and separability"
    section = "Samples"
    keywords = "spectral signature, jeffries-matusita, divergence, scatter plot, roi, mislabelled"

    def parameters(self) -> Sequence[p.Parameter]:
        return [
            p.image(),
            *training_parameters(),
            *feature_parameters(),
            p.mask(),
            *p.advanced(*site_field_parameters(), p.bands(), p.extra(), p.dem()),
            p.fill(),
            sinks.table_output(
                "OUTPUT", "Signatures", "Mean, deviation and range, by class and band."
            ),
            sinks.table_output(
                "SEPARABILITY", "Separability", "Both measures for every pair.", True
            ),
            sinks.vector_output(
                "SUSPECTS",
                "Suspect sites",
                "Sites that look mislabelled, the likeliest first.",
                optional=True,
            ),
            p.report_output("The findings in plain words, with plots."),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.signatures import examine_sites, separability_table, signature_table
        from ..site_features import SiteFeatures

        sites = SiteFeatures(call, "TRAINING")
        with sinks.outputs(call) as out:
            choice, report = feature_choice(call), out.path("REPORT")
            found = examine_sites(
                call.scene(), sites.layer, choice, report, call.run_context, call.settings
            )
            out.write_table("OUTPUT", *signature_table(found))
            out.write_table("SEPARABILITY", *separability_table(found))
            names = found.legend.names
            columns = [("site_id", int), ("labelled", str), ("more_like", str), ("evidence", float)]
            suspects = (
                (
                    sites.features[site].geometry(),
                    [sites.features[site].id(), names[own], names[other], evidence],
                )
                for site, own, other, evidence, _ in found.suspects
            )
            out.write("SUSPECTS", columns, suspects, sites.kind, sites.crs)
