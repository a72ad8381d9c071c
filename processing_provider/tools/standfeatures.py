"""The tool that measures stands on an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.options import STATISTICS
from .. import families, sinks
from .. import parameters as p
from ..destinations import find_destination
from ..tables import LayerRows, TableTool

if TYPE_CHECKING:
    from ..call import ToolCall


class StandFeaturesTool(TableTool):
    """Adds each stand's mean bands, indices, textures and terrain to its own fields.

    A stand takes the pixels whose centres it holds, or the pixel under it if it is smaller than
    one. Stands may overlap. The fields 'pixels' and 'data_share' say how much data each had.
    A categorical layer, such as a soil map, gives its majority code and each code's proportion.

    Give the Model to 'Train regression' as its Recipe, so that the regression can measure other
    stands and make a map. For a second region, give it here as the Recipe.
    """

    key = "standfeatures"
    title = "Stand features"
    keywords = "zonal statistics, inventory, polygons, plots, texture, terrain, volume, biomass"
    tables = ("STANDS",)

    def parameters(self) -> Sequence[p.Parameter]:
        recipe_help = (
            "The Model of an earlier run, or of a regression. Its fields are computed with its own "
            "axes and grey levels, and the choice of features and statistics is not used."
        )
        component_help = "Such as the 10 m bands of Sentinel-2. Empty means the same as Bands."
        cover_help = "A stand with data under less of its area than this gets no values."
        return [
            p.image(),
            p.vector("STANDS", "Stands", "Inventory polygons or plots, in any CRS."),
            *families.feature_parameters(),
            p.choices(
                "STATISTICS",
                "Statistics",
                "Of each feature, over a stand's pixels.",
                STATISTICS,
                ["mean"],
            ),
            p.dem(),
            p.mask(),
            p.file("RECIPE", "Recipe", recipe_help, p.MODEL_FILES, optional=True),
            *p.advanced(
                p.bands(),
                p.text("COMPONENT_BANDS", "Bands for the textures' components", component_help),
                p.extra(),
                p.number("LEAST_COVER", "Least cover (%)", cover_help, 0),
                p.by_position(),
                p.allow_unlike(),
            ),
            p.fill(),
            sinks.vector_output("OUTPUT", "Stands with features", "The stands, with more fields."),
            p.model_output("How the fields were made: the Recipe for 'Train regression'."),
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
        cover = call.number("LEAST_COVER") / 100
        if call.has("RECIPE"):
            model = load_stand_model(call.file("RECIPE"))
            found = repeat_stand_features(
                scene,
                layer.shapes(call.crs),
                model,
                call.flag("BY_POSITION"),
                cover,
                run_context,
                call.flag("ALLOW_UNLIKE"),
            )
        else:
            usual, statistics = vars(families.feature_choice(call)), call.choices("STATISTICS")
            choice = StandChoice(**usual, component_bands=call.text("COMPONENT_BANDS"))
            model, found = fit_stand_features(
                scene, layer.shapes(call.crs), choice, statistics, cover, run_context
            )
        destination = find_destination(call.parameters.get("OUTPUT"), call.context)
        if destination.driver == "ESRI Shapefile" and max(map(len, found.columns)) > 10:
            run_context.warn(
                "A shapefile cuts the fields' names to 10 letters, so that they no longer match "
                "the Model. Save the stands as a GeoPackage."
            )
        layer.write(out, found.with_counts)
        if path := out.path("MODEL"):
            save_model(model, path)
