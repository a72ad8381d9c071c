"""The parameters and the job that a whole family of tools shares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..algorithms.options import FEATURES, MEASURES, QUANTISERS, SCALINGS
from ..algorithms.sensors import ROLES, SENSORS
from . import parameters as p
from .tool import Tool

if TYPE_CHECKING:
    from ..algorithms.features.choice import FeatureChoice
    from ..algorithms.features.indices import Radiometry
    from ..algorithms.jobs.features import FeatureRun
    from ..algorithms.jobs.methods import Method
    from ..algorithms.learners.clusters import Clusterer
    from ..algorithms.learners.learner import Learner
    from ..algorithms.raster.scene import Scene
    from .given import Given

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

    def scene(self, given: Given) -> Scene:
        return given.scene()

    def write(self, run: FeatureRun, given: Given) -> dict[str, Any] | None:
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

    def run_job(self, given: Given) -> dict[str, Any] | None:
        from ..algorithms.jobs.features import FeatureRun

        paths = given.output("OUTPUT"), given.output("MODEL"), given.output("REPORT")
        run = FeatureRun(self.scene(given), *paths, given.region, given.progress, given.settings)
        return self.write(run, given)


class MaskTool(FeatureTool):
    """Its layer shows what was cut, and lets the image through where it is kept."""

    section = "Masks"
    saves_model = False
    figures = {"KEPT": "Share of the image kept"}  # noqa: RUF012

    def write_mask(self, run: FeatureRun, given: Given) -> float:
        raise NotImplementedError

    def write(self, run: FeatureRun, given: Given) -> dict[str, Any]:
        return {"KEPT": self.write_mask(run, given)}


class ClusterTool(FeatureTool):
    """Groups pixels by likeness, with no training sites."""

    section = "Cluster"
    product = "Clusters"
    report_help = "The map, and each cluster's area and means."

    def cluster_settings(self) -> Sequence[p.Parameter]:
        raise NotImplementedError

    def clusterer(self, given: Given) -> Clusterer:
        raise NotImplementedError

    def settings(self) -> Sequence[p.Parameter]:
        more = p.advanced(p.bands(), p.extra(), p.dem(), p.seed())
        return [*self.cluster_settings(), *feature_parameters(), *more]

    def write(self, run: FeatureRun, given: Given) -> None:
        from ..algorithms.jobs.cluster import cluster

        cluster(run, self.clusterer(given), feature_choice(given), given.integer("SEED"))


class ClassifierTool(Tool):
    """Trains on sites, validates, maps and reports."""

    section = "Classify"
    figures = ACCURACY_FIGURES

    def settings(self) -> Sequence[p.Parameter]:
        raise NotImplementedError

    def method(self, given: Given) -> Method:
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

    def run_job(self, given: Given) -> dict[str, Any]:
        from ..algorithms.jobs.classify import Outputs, classify

        method = self.method(given)
        names = ("OUTPUT", "CONFIDENCE", "PROBABILITIES", "MODEL", "REPORT")
        accuracy = classify(
            given.scene(),
            given.sites("TRAINING"),
            Outputs(*map(given.output, names)),
            method,
            given.optional_sites("VALIDATION"),
            given.region,
            given.integer("SEED"),
            given.progress,
            given.settings,
        ).accuracy
        if not accuracy:
            return dict.fromkeys(ACCURACY_FIGURES)
        confusion = accuracy.confusion
        return dict(zip(ACCURACY_FIGURES, (confusion.overall, confusion.kappa, confusion.mean_f1)))


class LearnerTool(ClassifierTool):
    """One named learner, on the features that the user ticks."""

    def learner_settings(self) -> Sequence[p.Parameter]:
        return []

    def learner(self, given: Given) -> Learner:
        raise NotImplementedError

    def settings(self) -> Sequence[p.Parameter]:
        return [*feature_parameters(), *self.learner_settings()]

    def method(self, given: Given) -> Method:
        from ..algorithms.jobs.methods import OneLearner

        return OneLearner(self.learner(given), feature_choice(given))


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
            p.optional(quantiser_parameter()),
            p.text("RADII", "Radii", "For the morphological profile, in pixels.", "2, 4, 8"),
            sensor_parameter(),
            *scale_parameters(),
        ),
    ]


def feature_choice(given: Given) -> FeatureChoice:
    from ..algorithms.features.choice import FeatureChoice

    return FeatureChoice(
        families=given.choices("FEATURES"),
        bands=given.text("BANDS"),
        texture_bands=given.text("TEXTURE_BANDS"),
        windows=given.numbers("WINDOWS"),
        levels=given.integer("LEVELS"),
        radii=given.numbers("RADII"),
        radiometry=radiometry(given),
        measures=given.choices("MEASURES"),
        quantiser=given.text("QUANTISER"),
    )


def quantiser_parameter() -> p.Parameter:
    help_text = (
        "How values become the GLCM's grey levels: evenly between the 2nd and 98th percentiles, evenly "
        "between the extremes, in equally common levels, or by clustering."
    )
    return p.choice("QUANTISER", "Quantiser", help_text, QUANTISERS)


def scaling_parameter() -> p.Parameter:
    help_text = (
        "Give every feature the same spread, so that none outweighs the rest. Automatic does so "
        "unless the features are just the image's own bands."
    )
    return p.choice("STANDARDISE", "Standardise the features", help_text, SCALINGS)


def scaling(given: Given) -> bool | None:
    return SCALINGS[given.choice("STANDARDISE")]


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


def radiometry(given: Given) -> Radiometry:
    from ..algorithms.features.indices import Radiometry

    roles = {role: given.band(role.upper()) for role in ROLES if given.band(role.upper())}
    offset = given.optional_number("OFFSET")
    return Radiometry(given.choice("SENSOR"), roles, given.optional_number("SCALE"), offset)
