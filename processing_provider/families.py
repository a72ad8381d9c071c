"""Base classes and parameters that families of tools share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..algorithms.errors import CanopyError
from ..algorithms.networks import NETWORKS, Network
from ..algorithms.options import MEASURES
from ..algorithms.registry import FEATURES, QUANTISER
from ..algorithms.sensors import ROLES, SENSORS
from . import parameters as p
from .tool import Tool

if TYPE_CHECKING:
    from ..algorithms.assessment.estimate import AccuracyEstimate
    from ..algorithms.features.builder import RecipeBuilder
    from ..algorithms.features.choice import FeatureChoice
    from ..algorithms.features.radiometry import Radiometry
    from ..algorithms.jobs.features import FeatureRun
    from ..algorithms.raster.scene import Scene
    from ..algorithms.training.pipelines import ClassificationMethod
    from .call import ToolCall

ACCURACY_FIGURES = {"OVERALL_ACCURACY": "Overall accuracy", "KAPPA": "Kappa", "MEAN_F1": "Mean F1"}
_MIN_KEPT = 0.001
_HECTARES = {"hectares": 1, "square metres": 1e-4}


class FeatureTool(Tool):
    """A tool that writes computed bands. `product` is the label of its output layer."""

    product: ClassVar[str]
    report_help: ClassVar[str] = ""
    # False for tools whose result is valid for only one image.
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
        model_help = "With it, 'Apply model' computes the same features on another image."
        return [
            *self.inputs(),
            p.fill(),
            *p.region(),
            p.raster_output("OUTPUT", self.product, "The result is a raster with named bands."),
            *([p.model_output(model_help, by_default=False)] if self.saves_model else []),
            *([p.report_output(self.report_help)] if self.report_help else []),
        ]

    def run_job(self, call: ToolCall) -> dict[str, Any] | None:
        from ..algorithms.jobs.features import FeatureRun

        paths = call.output("OUTPUT"), call.output("MODEL"), call.output("REPORT")
        run = FeatureRun(self.scene(call), *paths, call.region, call.run_context, call.settings)
        return self.write(run, call)


class MaskTool(FeatureTool):
    """A tool that writes a mask. Its layer colours the masked pixels, and is transparent elsewhere."""

    section = "Masks"
    saves_model = False
    figures = {"KEPT": "Proportion of the image kept"}  # noqa: RUF012

    # The name and the colour of the masked pixels.
    masked: ClassVar[tuple[str, str]]
    # What to do if it hides nearly everything in a workflow.
    remedy: ClassVar[str] = "Check its settings."

    def add_mask(self, builder: RecipeBuilder, call: ToolCall) -> str:
        raise NotImplementedError

    def check_early(self, call: ToolCall) -> None:
        from ..algorithms.features.builder import RecipeBuilder

        builder = RecipeBuilder(call.scene(), call.run_context)
        if builder.sample(self.add_mask(builder, call)).mean() < _MIN_KEPT:
            raise CanopyError(
                f"The {self.title.lower()} would hide nearly all of the image. {self.remedy}"
            )

    def write(self, run: FeatureRun, call: ToolCall) -> dict[str, Any]:
        from ..algorithms.jobs.masks import write_mask

        return {"KEPT": write_mask(run, partial(self.add_mask, call=call), *self.masked)}


class ClassifierTool(Tool):
    """A tool that trains a classifier on sites, validates it, and writes a map and a report."""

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
            p.extra(),
            p.dem(),
            *p.advanced(*site_field_parameters(), p.bands(), p.seed()),
            p.fill(),
            *p.region(),
            p.raster_output("OUTPUT", "Class map", "Skip it to train only.", optional=True),
            *score_outputs(),
            p.model_output("It holds the features, classifier and legend for 'Apply model'."),
            p.report_output("It shows accuracy, areas, feature importance and excluded sites."),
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
        return accuracy_figures(accuracy)


def accuracy_figures(accuracy: AccuracyEstimate | None) -> dict[str, Any]:
    if not accuracy:
        return dict.fromkeys(ACCURACY_FIGURES)
    confusion = accuracy.confusion
    return dict(zip(ACCURACY_FIGURES, (confusion.overall, confusion.kappa, confusion.mean_f1)))


def training_parameters() -> list[p.Parameter]:
    return [
        p.vector("TRAINING", "Training sites", "Use polygons, lines or points, in any CRS."),
        p.field("FIELD", "Class field", "It holds class names or integer codes.", "TRAINING"),
    ]


def name_field_parameter(layer: str = "TRAINING") -> p.Parameter:
    return p.field("NAME_FIELD", "Class name field", "It names numeric classes.", layer, True)


def site_field_parameters() -> list[p.Parameter]:
    group_help = (
        "Sites with the same value are held out together in validation. Without a group field, "
        "sites that are close to each other form a group."
    )
    return [name_field_parameter(), p.field("GROUP", "Group field", group_help, "TRAINING", True)]


def validation_parameter() -> p.Parameter:
    help_text = (
        "Use separate sites with the same class field. Pixels that lie in training sites are left "
        "out. Without validation sites, accuracy is cross-validated."
    )
    return p.vector("VALIDATION", "Validation sites", help_text, optional=True)


def score_outputs() -> list[p.Parameter]:
    return [
        p.raster_output("CONFIDENCE", "Confidence", "It is the top class score.", True, False),
        p.raster_output("PROBABILITIES", "Probabilities", "Each class has a band.", True, False),
    ]


def feature_parameters(
    default: Sequence[str] = ("bands",), help_text: str = "These describe each pixel."
) -> list[p.Parameter]:
    """The parameters that choose features. `feature_choice` reads their values."""
    texture_help = (
        "Textures are computed from these bands or components, such as 4 or PC1, PC2. The bands of "
        "extra layers are numbered after the image's, and are used only for texture if listed "
        "here. The default is the first principal components."
    )
    windows_help = "Type sizes in pixels, such as 5, 9. Each texture has its own default."
    return [
        p.choices("FEATURES", "Features", help_text, FEATURES, default),
        *p.advanced(
            p.text("TEXTURE_BANDS", "Texture bands", texture_help),
            p.text("WINDOWS", "Window sizes", windows_help),
            p.integer("LEVELS", "Grey levels", "The GLCM can use 2 to 256 levels.", 32),
            p.choices("MEASURES", "GLCM measures", "The default is all but energy.", MEASURES, ()),
            # Optional, or QGIS 3.22 would refuse the models that were saved without it.
            p.optional(p.declared(QUANTISER)),
            p.text("RADII", "Morphological profile radii", "Type them in pixels.", "2, 4, 8"),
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


def network_parameters(
    help_text: str = (
        "On drone and aerial images, a network that was trained on photographs can add to the "
        "accuracy, but takes longer. Install it first, with 'Install missing packages'."
    ),
    options: Iterable[str] = ("none", *NETWORKS),
) -> list[p.Parameter]:
    """The parameters that choose a pretrained network. `chosen_network` reads their values."""
    file_help = (
        "It is used instead of the pretrained network. It must take an RGB image (1, 3, rows, "
        "columns) with ImageNet's normalisation, and give one or more feature maps."
    )
    own = p.file("NETWORK_FILE", "Own ONNX encoder", file_help, "ONNX models (*.onnx)", True)
    # Optional, or QGIS 3.22 would refuse the models that were saved without it.
    named = p.optional(p.choice("NETWORK", "Pretrained network", help_text, options))
    return [named, *p.advanced(own)]


def chosen_network(call: ToolCall) -> Network | None:
    from ..algorithms.features.encoder import own_network

    if call.has("NETWORK_FILE"):
        return own_network(Path(call.file("NETWORK_FILE")), call.run_context)
    return NETWORKS.get(call.choice("NETWORK")) if call.has("NETWORK") else None


def minimum_area_parameters() -> list[p.Parameter]:
    """The parameters of a minimum mapping unit. `minimum_hectares` reads their values."""
    unit = p.choice(
        "AREA_UNIT", "Unit of the minimum area", "It is measured on the ground.", _HECTARES
    )
    # Optional, or QGIS 3.22 would refuse the models that were saved without it.
    return [
        p.number(
            "MIN_AREA", "Minimum area", "Smaller patches are merged into their largest neighbour."
        ),
        p.optional(unit),
    ]


def minimum_hectares(call: ToolCall) -> float:
    unit = call.choice("AREA_UNIT") if call.has("AREA_UNIT") else "hectares"
    return (call.optional_number("MIN_AREA") or 0) * _HECTARES[unit]


def sensor_parameter() -> p.Parameter:
    help_text = "It identifies the bands if their names, wavelengths and metadata do not."
    return p.choice("SENSOR", "Sensor", help_text, SENSORS)


def role_parameters(*roles: str) -> list[p.Parameter]:
    help_text = "Choose it only if neither the file nor the sensor identifies this band."
    return [p.band(role.upper(), f"{ROLES[role].title} band", help_text) for role in roles]


def scale_parameters() -> list[p.Parameter]:
    scale_help = (
        "Reflectance is the stored value × scale + offset. By default, the scale comes from the "
        "file or its Sentinel-2 or Landsat product. Exports of Sentinel-2 usually need 0.0001."
    )
    offset_help = (
        "It is added after scaling, and by default comes from the file or its product. If the "
        "values contradict it, the tool stops and says what to type. Type 0 for no offset."
    )
    return [
        p.number("SCALE", "Reflectance scale", scale_help),
        p.number("OFFSET", "Reflectance offset", offset_help),
    ]


def radiometry(call: ToolCall) -> Radiometry:
    """Reads the parameters that identify the bands and convert them to reflectance."""
    from ..algorithms.features.radiometry import Radiometry

    roles = {role: call.band(role.upper()) for role in ROLES if call.band(role.upper())}
    offset = call.optional_number("OFFSET")
    return Radiometry(call.choice("SENSOR"), roles, call.optional_number("SCALE"), offset)
