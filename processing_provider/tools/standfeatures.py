"""The tool that measures stands on an image."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.options import STATISTICS
from .. import families, sinks
from .. import parameters as p
from ..destinations import find_destination
from ..tables import LayerRows, TableTool, plot_radius

if TYPE_CHECKING:
    from ..call import ToolCall


class StandFeaturesTool(TableTool):
    """Adds zonal statistics of bands, indices, textures and terrain to each stand's fields.

    A stand uses the pixels whose centres it contains, or the pixel under it if it is smaller than a
    pixel. A plot given as a point is a circle of the plot radius. Stands may overlap. The fields
    'pixels' and 'data_share' give the number and proportion of a stand's valid pixels. A
    categorical layer, such as a soil map, gives its majority code and the proportion of each code.

    The Model output is a recipe: it records how the features were computed. Give it to 'Train
    regression', so that the regression can be applied to other stands and images. For a second
    region, give it to this tool as the Recipe.
    """

    key = "standfeatures"
    title = "Stand features"
    keywords = "zonal statistics, inventory, plots, texture, terrain, volume, biomass, percentiles"
    tables = ("STANDS",)

    def parameters(self) -> list[p.Parameter]:
        recipe_help = (
            "The model of an earlier run or of a regression gives the same fields, with its "
            "principal components and grey levels. Features and Statistics are then ignored."
        )
        component_help = "Textures use the principal components of these bands (default: Bands)."
        statistics_help = (
            "Each feature gets these. For percentiles of height, give a canopy height model as the "
            "image or as an extra layer."
        )
        cover_help = "A stand with a lower percentage of valid pixels gets no values."
        return [
            p.image(),
            p.vector("STANDS", "Stands", "Use inventory polygons or plots, in any CRS."),
            plot_radius(" A Recipe brings its own radius."),
            *families.feature_parameters(),
            p.choices("STATISTICS", "Statistics", statistics_help, STATISTICS, ["mean"]),
            p.extra(),
            p.dem(),
            p.mask(),
            p.file("RECIPE", "Recipe", recipe_help, p.MODEL_FILES, optional=True),
            *p.advanced(
                p.bands(),
                p.text("COMPONENT_BANDS", "Bands for principal components", component_help),
                p.number("LEAST_COVER", "Minimum valid pixels (%)", cover_help, 0),
                p.by_position(),
                p.allow_unlike(),
            ),
            p.fill(),
            sinks.vector_output("OUTPUT", "Stands with features", "The features are new fields."),
            p.model_output("This is the Recipe for 'Train regression'."),
        ]

    def run_on(self, rows: dict[str, LayerRows], out: sinks.StagedOutputs, call: ToolCall) -> None:
        from ...algorithms.model.file import save_model
        from ...algorithms.stands.measuring import (
            StandChoice,
            fit_stand_features,
            repeat_stand_features,
        )
        from ...algorithms.stands.models import load_stand_model

        layer, scene, run_context = rows["STANDS"], call.scene(), call.run_context.part(0, 0.7)
        cover, radius = call.number("LEAST_COVER") / 100, call.optional_number("PLOT_RADIUS")
        if call.has("RECIPE"):
            model, shapes = load_stand_model(call.file("RECIPE")), layer.shapes(call.crs)
            by_position, allow_unlike = call.flag("BY_POSITION"), call.flag("ALLOW_UNLIKE")
            measured = repeat_stand_features(
                scene, shapes, model, by_position, cover, run_context, allow_unlike, radius
            )
        else:
            features, statistics = vars(families.feature_choice(call)), call.choices("STATISTICS")
            choice = StandChoice(**features, component_bands=call.text("COMPONENT_BANDS"))
            shapes, is_saved = layer.shapes(call.crs), bool(out.path("MODEL"))
            model, measured = fit_stand_features(
                scene, shapes, choice, statistics, cover, run_context, is_saved, radius
            )
        destination = find_destination(call.parameters.get("OUTPUT"), call.context)
        if destination.driver == "ESRI Shapefile" and max(map(len, measured.columns)) > 10:
            run_context.warn(
                "A shapefile shortens field names to 10 characters, so they no longer match the "
                "model. Save the stands as a GeoPackage."
            )
        layer.write(out, measured.with_counts)
        if path := out.path("MODEL"):
            save_model(model, path)
