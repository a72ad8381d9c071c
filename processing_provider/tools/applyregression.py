"""The tool that applies a saved regression to stands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...algorithms.errors import CanopyError, comma_list
from ...algorithms.networks import RESNET_18
from ...algorithms.options import normalised_name
from .. import parameters as p
from .. import sinks
from ..needs import Need, ReadText
from ..tables import LayerRows, TableTool, plot_radius

if TYPE_CHECKING:
    import numpy as np

    from ...algorithms.model.model import Model
    from ..call import ToolCall


class ApplyRegressionTool(TableTool):
    """Predicts values for other stands with a saved regression model.

    If you give an image, the stands' features are first computed as in training, with the same
    principal components and grey levels. Otherwise the layer or table must have the model's fields.

    It adds the fields 'predicted', 'pred_low' and 'pred_high' (a 90 % prediction interval), and
    'outside', which is 1 for a stand outside the range of the training data. The interval is not
    valid for such stands.
    """

    key = "applyregression"
    title = "Apply regression"
    keywords = "predict, volume, biomass, stands, other region, transfer, prediction interval"
    tables = ("INPUT",)
    grid_inputs = ("IMAGE",)
    model_input = "MODEL"

    def parameters(self) -> list[p.Parameter]:
        image_help = (
            "It must have the same sensor and scaling as the training image, and the model must "
            "have been trained with a recipe."
        )
        return [
            p.table_source("INPUT", "Stands or table", "Each row gets a prediction."),
            p.file("MODEL", "Model", "Choose a model from 'Train regression'.", p.MODEL_FILES),
            p.raster("IMAGE", "Image", image_help, optional=True),
            plot_radius(" The default is the radius used in training."),
            p.extra(),
            p.dem(),
            p.mask(),
            *p.advanced(p.by_position(), p.allow_unlike(), p.decimal_mark()),
            p.fill(),
            sinks.vector_output(
                "OUTPUT", "Predictions", "Each row gets a prediction.", p.ANY_TABLE
            ),
        ]

    def needed_packages(self, text: ReadText) -> Iterator[Need]:
        """Without an image, the features come from the table, and no network runs."""
        needed = super().needed_packages(text)
        return (need for need in needed if text("IMAGE") or need.package != RESNET_18.name)

    def run_on(self, rows: dict[str, LayerRows], out: sinks.StagedOutputs, call: ToolCall) -> None:
        from ...algorithms.jobs.regress import apply_regression
        from ...algorithms.stands.models import load_stand_model, require_regression
        from ..vector_styles import by_prediction

        layer, model = rows["INPUT"], load_stand_model(call.file("MODEL"))
        require_regression(model)
        measured = _measure(layer, model, call)
        table = layer.table(call.choice("DECIMAL_MARK"), measured)
        columns = apply_regression(table, model, call.run_context)
        layer.write(out, {**measured, **columns}, by_prediction(columns["predicted"]))


def _measure(layer: LayerRows, model: Model, call: ToolCall) -> dict[str, np.ndarray]:
    from ...algorithms.stands.measuring import repeat_stand_features

    present = set(map(normalised_name, layer.fields.names()))
    if not call.has("IMAGE"):
        needed = (field.name for field in model.polygon_fields)
        if absent := [name for name in needed if normalised_name(name) not in present]:
            raise CanopyError(
                f"'{layer.name}' lacks {comma_list(absent, 6)}. Give the Image to compute them from."
            )
        if any(map(call.has, ("DEM", "EXTRA", "MASK"))):
            raise CanopyError("An elevation model, extra layers or a mask need the Image too.")
        return {}
    scene = call.scene("IMAGE")
    shapes = layer.shapes(call.crs)
    run_context = call.run_context.part(0, 0.7)
    by_position, allow_unlike = call.flag("BY_POSITION"), call.flag("ALLOW_UNLIKE")
    radius = call.optional_number("PLOT_RADIUS")
    return repeat_stand_features(
        scene, shapes, model, by_position, 0, run_context, allow_unlike, radius
    ).with_counts
