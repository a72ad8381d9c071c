"""The tool that applies a saved model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import parameters as p
from ..families import score_outputs
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class ApplyModelTool(Tool):
    """Applies a saved model to an image. Give the raw image: the model computes its own features.

    Bands are matched by name, wavelength or colour, and extra layers by name or else in order.

    An image in other units, with pixels of a very different size, or with clearly different values
    is refused. Otherwise the log says how much of the image is unlike the training data.

    A model from a feature tool gives the same features, with the same axes and grey levels. One
    from a regression gives a map of its target; its Confidence holds the 90 % interval, and a flag
    on cells unlike the training data. One from 'Classify objects' segments the image, and classifies
    each segment.

    A model from 'Tree crowns' counts the trees, and maps their crowns and tops. Give its canopy
    height model, if it has one, as the extra layer. For polygons, use the model in that tool.
    """

    key = "applymodel"
    title = "Apply model"
    section = "Classify"
    keywords = "predict, classification, saved model, reuse, transfer, other date"
    figures = {"COUNT": "Number of trees"}  # noqa: RUF012
    model_input = "MODEL"

    def parameters(self) -> Sequence[p.Parameter]:
        threshold_help = (
            "For a model from 'Detect one species': the score above which the target is found. "
            "Leave it empty to use the model's own threshold."
        )
        return [
            p.image(),
            p.file("MODEL", "Model", "Choose the Model output of a tool.", p.MODEL_FILES),
            p.extra(),
            p.dem(),
            p.mask(),
            *p.advanced(
                p.by_position(),
                p.allow_unlike(),
                p.number("THRESHOLD", "Threshold", threshold_help),
            ),
            p.fill(),
            *p.region(),
            p.raster_output("OUTPUT", "Map", "It is a class map, or a feature model's bands."),
            *score_outputs(),
            p.raster_output(
                "APPLICABILITY",
                "Area of applicability",
                "It is 1 where a pixel is like the training data, and 0 where the model extrapolates.",
                optional=True,
                by_default=False,
            ),
        ]

    def check_early(self, call: ToolCall) -> None:
        from ...algorithms.model.file import load_model

        load_model(call.file("MODEL"))

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.jobs.apply import apply_model, with_threshold
        from ...algorithms.mapping.writing import MapPaths
        from ...algorithms.model.file import load_model

        path = call.file("MODEL")
        model = with_threshold(load_model(path), call.optional_number("THRESHOLD"))
        # A regression has no confidence, so that output holds its prediction interval.
        names = {"map": "OUTPUT", "interval" if model.regression else "confidence": "CONFIDENCE"}
        names.update(probabilities="PROBABILITIES", applicability="APPLICABILITY")
        paths = MapPaths(**{name: call.output(parameter) for name, parameter in names.items()})
        flags = call.flag("BY_POSITION"), call.run_context, call.flag("ALLOW_UNLIKE")
        count = apply_model(call.scene(), model, paths, call.region, *flags, path)
        return {} if count is None else {"COUNT": count}
