"""The tool that finds, outlines and counts single trees."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import parameters as p
from .. import sinks
from ..families import chosen_network, network_parameters
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class TreeCrownsTool(Tool):
    """Finds single trees, outlines their crowns and counts them.

    It works best from examples: outline or click 20 to 30 typical trees. If you mark every tree in
    a few plots and give the plots too, the report also says how many of the trees found are false.

    Without examples, it needs a canopy height model, or an image and a typical crown diameter.

    Crowns do not overlap. Areas are in square metres and diameters in metres, or in pixels for an
    image with no CRS.
    """

    key = "treecrowns"
    title = "Tree crowns"
    section = "Objects"
    keywords = "tree detection, tree tops, count trees, delineation, CHM, watershed, orchard, ITC"
    figures = {"COUNT": "Number of trees", "PRECISION": "Precision", "RECALL": "Recall"}  # noqa: RUF012
    implies_class_field = True
    model_input = "SAVED_MODEL"

    def parameters(self) -> list[p.Parameter]:
        examples_help = (
            "Give one outline, box or point for each tree. A feature whose field 'class' says 'not a "
            "tree' marks a mistake to avoid, and one that says 'plot' is a plot."
        )
        plots_help = (
            "In these polygons, every tree is an example. Elsewhere, unmarked trees are unknown."
        )
        height_help = (
            "It holds metres above the ground, on any grid. It helps to find the trees, and gives "
            "their heights."
        )
        diameter_help = (
            "It is measured from outlined examples. With points or a height model, leave it empty "
            "for an automatic choice."
        )
        lowest_help = "It needs a height model. The default is 2 m, or no limit with examples."
        saved_help = "The Model output of an earlier run is used instead of examples."
        zone_help = (
            "Zones with the same value are added together. By default, feature ids are used."
        )
        return [
            p.raster(
                "INPUT", "Image or canopy height model", "A crown must be at least 3 pixels wide."
            ),
            p.vector("EXAMPLES", "Example trees", examples_help, True),
            p.vector("PLOTS", "Plots", plots_help, True, p.POLYGONS),
            p.raster("HEIGHT", "Canopy height model", height_help, optional=True),
            p.number("DIAMETER", "Typical crown diameter in metres", diameter_help),
            p.number("MIN_HEIGHT", "Minimum tree height in metres", lowest_help),
            *network_parameters(),
            p.file("SAVED_MODEL", "Saved model", saved_help, p.MODEL_FILES, True),
            p.mask(),
            p.vector("ZONES", "Zones", "The report counts the trees in each.", True, p.POLYGONS),
            p.field("NAME_FIELD", "Zone name field", zone_help, "ZONES", optional=True),
            *p.advanced(p.by_position(), p.allow_unlike(), p.seed()),
            p.fill(),
            *p.region(),
            sinks.vector_output(
                "OUTPUT",
                "Tree crowns",
                "Each has its area, diameter, score and height.",
                p.POLYGONS,
            ),
            sinks.vector_output(
                "TOPS", "Tree tops", "They have the same fields as the crowns.", sinks.POINTS, True
            ),
            p.model_output("It finds the trees on another image, with this tool or 'Apply model'."),
            p.report_output("It shows the count, trees per hectare by zone, sizes and accuracy."),
        ]

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.crowns.methods import CrownSettings, new_search, saved_search
        from ...algorithms.errors import CanopyError
        from ...algorithms.jobs.trees import TreeJob
        from ...algorithms.model.file import load_model
        from ...algorithms.raster.scene import Scene
        from ..tree_outputs import write_crowns, write_tops

        context, lowest = call.run_context, call.optional_number("MIN_HEIGHT")
        sites = call.optional_sites("EXAMPLES"), call.optional_sites("PLOTS")
        settings = CrownSettings(
            *sites,
            call.optional_number("DIAMETER"),
            lowest,
            chosen_network(call),
            call.integer("SEED"),
        )
        if call.has("SAVED_MODEL") and (settings.examples or settings.diameter):
            raise CanopyError(
                "A saved model has its own examples and diameter. Leave either the model or those empty."
            )
        with sinks.outputs(call) as out:
            scene = Scene(
                call.rasters("INPUT")[0], call.rasters("HEIGHT"), mask=call.raster("MASK")
            )
            call.region.on(scene.grid, context)  # a wrong extent is refused before any training
            if call.has("SAVED_MODEL"):
                model = load_model(call.file("SAVED_MODEL"))
                flags = call.flag("BY_POSITION"), call.flag("ALLOW_UNLIKE")
                search = saved_search(scene, model, call.region, lowest, *flags, context)
            else:
                search = new_search(scene, settings, context.part(0, 0.2))
            job = TreeJob(
                scene, search, call.region, call.optional_sites("ZONES"), context.part(0.2, 0.98)
            )
            write_crowns(out, "OUTPUT", job.count)
            write_tops(out, "TOPS", job.count.table)
            job.finish(out.path("MODEL"), out.path("REPORT"), call.settings)
        scores = search.scores
        rates = {"PRECISION": scores.precision, "RECALL": scores.recall} if scores else {}
        known = {name: value for name, value in rates.items() if value == value}
        return {**dict.fromkeys(self.figures), "COUNT": job.count.total, **known}
