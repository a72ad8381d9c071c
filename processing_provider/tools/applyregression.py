"""The tool that applies a saved regression to stands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.errors import CanopyError, comma_list
from ...algorithms.options import normalised_name
from .. import parameters as p
from .. import sinks, stand_parameters
from ..tables import LayerRows, TableTool

if TYPE_CHECKING:
    import numpy as np

    from ...algorithms.model.model import Model
    from ..call import ToolCall


class ApplyRegressionTool(TableTool):
    """Predicts other stands with a saved regression.

    With an image, it first measures them as the training stands were measured, with the same axes
    and grey levels. Without one, the layer or table must have the model's fields.

    It adds 'predicted', a 90 % interval from 'pred_low' to 'pred_high', and 'outside', which is 1
    for a stand unlike any in training. The interval does not hold for those.
    """

    key = "applyregression"
    title = "Apply regression"
    keywords = "predict, volume, biomass, stands, other region, transfer, prediction interval"
    tables = ("INPUT",)
    grid_inputs = ("IMAGE",)

    def parameters(self) -> Sequence[p.Parameter]:
        image_help = (
            "Of the same sensor and scaling as in training. The model needs a Recipe for this."
        )
        return [
            stand_parameters.table("INPUT", "Stands or table", "The rows to predict."),
            p.file("MODEL", "Model", "The Model output of 'Train regression'.", p.MODEL_FILES),
            p.raster("IMAGE", "Image", image_help, optional=True),
            p.dem(),
            p.mask(),
            *p.advanced(
                p.extra(), p.by_position(), p.allow_unlike(), stand_parameters.decimal_mark()
            ),
            p.fill(),
            sinks.vector_output(
                "OUTPUT",
                "Predictions",
                "The rows, with the prediction's fields.",
                stand_parameters.ANY_TABLE,
            ),
        ]

    def run_on(self, rows: dict[str, LayerRows], out: sinks.StagedOutputs, call: ToolCall) -> None:
        from ...algorithms.jobs.regress import apply_regression
        from ...algorithms.stands.models import load_stand_model, require_regression
        from ..graduated import by_prediction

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
        if absent := [
            field.name
            for field in model.polygon_fields
            if normalised_name(field.name) not in present
        ]:
            raise CanopyError(
                f"'{layer.name}' lacks {comma_list(absent, 6)}. Give the Image to compute them from."
            )
        if any(map(call.has, ("DEM", "EXTRA", "MASK"))):
            raise CanopyError("An elevation model, extra layers or a mask need the Image too.")
        return {}
    scene = call.scene("IMAGE")
    shapes = layer.shapes(call.crs)
    run_context = call.run_context.part(0, 0.7)
    return repeat_stand_features(
        scene, shapes, model, call.flag("BY_POSITION"), 0, run_context, call.flag("ALLOW_UNLIKE")
    ).with_counts
