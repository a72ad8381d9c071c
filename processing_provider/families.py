"""The parameters and the job that a whole family of tools shares."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from ..algorithms.options import MEASURES
from ..algorithms.registry import FEATURES, QUANTISER
from ..algorithms.sensors import ROLES, SENSORS
from . import parameters as p
from .tool import Tool

if TYPE_CHECKING:
    from ..algorithms.features.builder import RecipeBuilder
    from ..algorithms.features.choice import FeatureChoice
    from ..algorithms.features.radiometry import Radiometry
    from ..algorithms.jobs.features import FeatureRun
    from ..algorithms.raster.scene import Scene
    from ..algorithms.training.pipelines import ClassificationMethod
    from .call import ToolCall

ACCURACY_FIGURES = {"OVERALL_ACCURACY": "Overall accuracy", "KAPPA": "Kappa", "MEAN_F1": "Mean F1"}


class FeatureTool(Tool):
    """Writes a recipe's bands. `product` is the output's title, and so the new layer's name."""

    product: ClassVar[str]
    report_help: ClassVar[str] = ""
    # Off for tools whose result belongs to one image alone.
    saves_model: ClassVar[bool] = True

    def inputs(self) -> Sequence[p.Parameter]:
        return [p.image(), *self.settings(), p.mask()]

    def settings(self) -> Sequence[p.Parameter]:
        raise NotImplementedError

    def scene(self, call: ToolCall) -> Scene:
        return call.scene()

    def write(self, run: FeatureRun, call: ToolCall) -> dict[str, Any] | None:
        raise NotImplementedError

    def parameters(self) -> Sequence[p.Parameter]:
        model_help = "Lets 'Apply model' do the same, as fitted here, on another image."
        return [
            *self.inputs(),
            p.fill(),
            *p.region(),
            p.raster_output("OUTPUT", self.product, "A raster with named bands."),
            *([p.model_output(model_help, by_default=False)] if self.saves_model else []),
            *([p.report_output(self.report_help)] if self.report_help else []),
        ]

    def run_job(self, call: ToolCall) -> dict[str, Any] | None:
        from ..algorithms.jobs.features import FeatureRun

        paths = call.output("OUTPUT"), call.output("MODEL"), call.output("REPORT")
        run = FeatureRun(self.scene(call), *paths, call.region, call.run_context, call.settings)
        return self.write(run, call)


class MaskTool(FeatureTool):
    """Its layer shows what was cut, and lets the image through where it is kept."""

    section = "Masks"
    saves_model = False
    figures = {"KEPT": "Share of the image kept"}  # noqa: RUF012

    # The name and the colour of the masked pixels.
    masked: ClassVar[tuple[str, str]]

    def add_mask(self, builder: RecipeBuilder, call: ToolCall) -> str:
        raise NotImplementedError

    def write(self, run: FeatureRun, call: ToolCall) -> dict[str, Any]:
        from ..algorithms.jobs.masks import write_mask

        return {"KEPT": write_mask(run, partial(self.add_mask, call=call), *self.masked)}


class ClassifierTool(Tool):
    """Trains on sites, validates, maps and reports."""

    section = "Classify"
    figures = ACCURACY_FIGURES

    def settings(self) -> Sequence[p.Parameter]:
        raise NotImplementedError

    def method(self, call: ToolCall) -> ClassificationMethod:
        raise NotImplementedError

    def parameters(self) -> Sequence[p.Parameter]:
        return [
            p.image(),
            *training_parameters(),
            *self.settings(),
            validation_parameter(),
            p.mask(),
            *p.advanced(*site_field_parameters(), p.bands(), p.extra(), p.dem(), p.seed()),
            p.fill(),
            *p.region(),
            p.raster_output("OUTPUT", "Class map", "Skip it to train only.", optional=True),
            *score_outputs(),
            p.model_output(
                "For 'Apply model'. It holds the features, the classifier and the legend."
            ),
            p.report_output("Accuracy, areas, feature importance, and what was left out."),
        ]

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ..algorithms.jobs.classify import Outputs, classify

        method = self.method(call)
        names = ("OUTPUT", "CONFIDENCE", "PROBABILITIES", "MODEL", "REPORT")
        accuracy = classify(
            call.scene(),
            call.sites("TRAINING"),
            Outputs(*map(call.output, names)),
            method,
            call.optional_sites("VALIDATION"),
            call.region,
            call.integer("SEED"),
            call.run_context,
            call.settings,
        ).accuracy
        if not accuracy:
            return dict.fromkeys(ACCURACY_FIGURES)
        confusion = accuracy.confusion
        return dict(zip(ACCURACY_FIGURES, (confusion.overall, confusion.kappa, confusion.mean_f1)))


def training_parameters() -> list[p.Parameter]:
    return [
        p.vector(
            "TRAINING", "Training sites", "Polygons, lines or points of known class, in any CRS."
        ),
        p.field(
            "FIELD", "Class field", "Each site's class, as text or a whole number.", "TRAINING"
        ),
    ]


def name_field_parameter(layer: str = "TRAINING") -> p.Parameter:
    return p.field("NAME_FIELD", "Class name field", "Names for numeric classes.", layer, True)


def site_field_parameters() -> list[p.Parameter]:
    group_help = (
        "Sites with the same value are held out together in validation. Without a group field, "
        "sites that lie together are held out together."
    )
    return [
        name_field_parameter(),
        p.field("GROUP", "Group field", group_help, "TRAINING", True),
    ]


def validation_parameter() -> p.Parameter:
    help_text = "Other sites, with the same class field. Without them, accuracy is cross-validated."
    return p.vector("VALIDATION", "Validation sites", help_text, optional=True)


def score_outputs() -> list[p.Parameter]:
    return [
        p.raster_output(
            "CONFIDENCE", "Confidence", "The winning class's score, 0 to 1.", True, False
        ),
        p.raster_output(
            "PROBABILITIES", "Probabilities", "One band of scores a class.", True, False
        ),
    ]


def feature_parameters(default: Sequence[str] = ("bands",)) -> list[p.Parameter]:
    texture_help = (
        "The bands or components that textures read, such as 4 or PC1, PC2. Extra layers' bands "
        "count on from the image's; one listed here is used for texture alone. Empty means the "
        "first principal components."
    )
    windows_help = (
        "Texture window sizes in pixels, such as 5, 9. Empty means each texture's default."
    )
    return [
        p.choices(
            "FEATURES", "Features", "What the learner sees of each pixel.", FEATURES, default
        ),
        *p.advanced(
            p.text("TEXTURE_BANDS", "Texture bands", texture_help),
            p.text("WINDOWS", "Window sizes", windows_help),
            p.integer("LEVELS", "Grey levels", "For the GLCM, 2 to 256.", 32),
            p.choices("MEASURES", "GLCM measures", "Empty means all but energy.", MEASURES, ()),
            # Optional, or QGIS 3.22 would refuse the models that were saved without it.
            p.optional(p.declared(QUANTISER)),
            p.text("RADII", "Radii", "For the morphological profile, in pixels.", "2, 4, 8"),
            sensor_parameter(),
            *scale_parameters(),
        ),
    ]


def feature_choice(call: ToolCall) -> FeatureChoice:
    from ..algorithms.features.choice import FeatureChoice

    return FeatureChoice(
        families=call.choices("FEATURES"),
        bands=call.text("BANDS"),
        texture_bands=call.text("TEXTURE_BANDS"),
        windows=call.numbers("WINDOWS"),
        levels=call.integer("LEVELS"),
        radii=call.numbers("RADII"),
        radiometry=radiometry(call),
        measures=call.choices("MEASURES"),
        quantiser=call.text("QUANTISER"),
    )


def sensor_parameter() -> p.Parameter:
    help_text = (
        "Says which band is which, where the product, names, wavelengths and colour tags do not."
    )
    return p.choice("SENSOR", "Sensor", help_text, SENSORS)


def role_parameters(*roles: str) -> list[p.Parameter]:
    help_text = "Needed only if neither the file nor the sensor settles it."
    return [p.band(role.upper(), f"{ROLES[role].title} band", help_text) for role in roles]


def scale_parameters() -> list[p.Parameter]:
    scale_help = (
        "Reflectance is the stored value × scale + offset. Empty takes the scale from the file or "
        "from its Sentinel-2 or Landsat product. Exports of Sentinel-2 usually need 0.0001."
    )
    offset_help = (
        "Added after the scale. Empty takes it from the file or its product. If the values "
        "contradict the offset, the tool stops and says what to type; 0 means that there is none."
    )
    return [
        p.number("SCALE", "Reflectance scale", scale_help),
        p.number("OFFSET", "Reflectance offset", offset_help),
    ]


def radiometry(call: ToolCall) -> Radiometry:
    from ..algorithms.features.radiometry import Radiometry

    roles = {role: call.band(role.upper()) for role in ROLES if call.band(role.upper())}
    offset = call.optional_number("OFFSET")
    return Radiometry(call.choice("SENSOR"), roles, call.optional_number("SCALE"), offset)
