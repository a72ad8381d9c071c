"""Finds one species from its own sites."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..assessment.confusion import Confusion
from ..errors import CanopyError, listed
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..learners.learner import Learner
from ..learners.one_class import AgainstBackground, IsolationForest, LocalOutlierFactor, OneClassSvm
from ..legend import Legend, MapClass
from ..model.file import save_model
from ..options import DETECTION_FEATURES, DETECTORS, choose
from ..progress import Progress
from ..raster import runner
from ..raster.window import Window
from ..raster.writer import require_room
from ..reports.detection import Detected, detection_report
from ..reports.html import save_page
from ..samples.labels import NOT_FOUND, Labels, label_key, label_text, read_labels, refuse_id_field
from ..samples.rasterise import point_shapes, rasterise
from ..samples.region import Crop
from ..samples.sites import Site, SiteLayer
from ..samples.strata import as_reference
from ..staging import staged
from .features import FeatureRun
from .mapping import MapPaths, write_class_map
from .methods import OneLearner
from .training import Trainer

_BACKGROUND_PIXELS, _BACKGROUND_CELLS = 3000, 150


@dataclass(frozen=True)
class Search:
    """`target` may be empty where the sites hold one class, or have no class field."""

    target: str = ""
    method: str = DETECTORS[0]
    features: FeatureChoice = FeatureChoice(DETECTION_FEATURES)  # noqa: RUF009
    outliers: float = 0.05

    def learner(self) -> Learner:
        learners = (
            AgainstBackground(),
            *(kind(self.outliers) for kind in (OneClassSvm, IsolationForest, LocalOutlierFactor)),
        )
        return learners[DETECTORS.index(choose(self.method, DETECTORS, "Method"))]


def detect(
    run: FeatureRun,
    sites: SiteLayer,
    search: Search | None = None,
    validation: SiteLayer | None = None,
    score: str | None = None,
    seed: int = 0,
) -> Detected:
    """Writes 1 where the target is found and 0 where it is not."""
    search, progress = search or Search(), run.progress
    inputs = [*run.inputs, *sites.files, *(validation.files if validation else ())]
    with staged([run.output, score, run.model, run.report], inputs) as (
        output,
        score_path,
        model_path,
        report,
    ):
        name, targets = _targets(sites, search.target, progress)
        validation = validation and _as_found(as_reference(validation, sites), sites, name)
        unlabelled = [s for s in sites.sites if sites.class_field and not label_text(s.label)]
        legend = Legend((MapClass(0, NOT_FOUND, "#e8e8e0"), MapClass(1, name, "#d81b60")))
        crop, paths = run.region.on(run.scene.grid, progress), MapPaths(output, score=score_path)
        require_room(paths.layouts(legend), crop.output_grid)
        builder = RecipeBuilder(run.scene, progress)
        design = OneLearner(search.learner(), search.features).design(builder)
        trainer = Trainer(design, builder.reader, seed)
        background = _background(
            builder, [band.name for band in design.recipe.inputs], targets, seed
        )
        indices = np.repeat([1, 0, -1], [len(targets), len(background), len(unlabelled)])
        others = [s.wkb for s in sites.sites if label_key(s.label) not in ("", label_key(name))]
        used = replace(sites, sites=targets + background + unlabelled, rivals=others)
        training = trainer.collect(used, Labels(legend, indices, True), progress.part(0, 0.15))
        model, fit = trainer.fit(training, progress.part(0.15, 0.25), bool(report))

        if validation:
            found = trainer.validate(
                model,
                legend,
                validation,
                training,
                progress.part(0.25, 0.5),
            )
            confusion, thin = found.confusion, False
            if not confusion.reference[1]:
                raise CanopyError(f"'{validation.name}' has no site of '{name}' on the image.")
        else:
            folds, pixels = trainer.folds(training), training.samples.pixels
            folds = folds._replace(fold=np.where(pixels.classes == 1, folds.fold, -1))
            mapped, tested = (
                trainer.held_out_classes(training, folds, progress.part(0.25, 0.5)),
                folds.fold >= 0,
            )
            confusion = Confusion.tally(
                legend.names, mapped[tested], pixels.classes[tested], pixels.weights[tested]
            )
            thin = 1 in folds.cut_classes
        if thin:
            progress.warn(
                f"All sites of '{name}' lie together in one place, so its recall is too high. "
                "Add sites far apart."
            )
        if model_path:
            model = trainer.with_domain(model, training, progress.part(0.5, 0.5))
        del trainer  # its cached features would add to the memory that mapping needs
        tally = (
            write_class_map(model, legend, builder.reader, paths, crop, progress.part(0.5, 1))
            if output or score
            else None
        )
        result = Detected(
            legend, confusion, bool(validation), tally, design.features, fit.importance
        )
        progress.info(result.summary())
        if model_path:
            save_model(replace(model, scores=result.figures()), model_path)
        if report:
            save_page(
                detection_report(run.scene.image.name, result, progress.warnings, run.settings),
                report,
            )
    return result


def _targets(layer: SiteLayer, typed: str, progress: Progress) -> tuple[str, list[Site]]:
    """The target's name and sites."""
    if not layer.sites:
        raise CanopyError(f"'{layer.name}' has no features, or its filter or selection hides them.")
    if not layer.class_field:
        if typed:
            raise CanopyError(f"Choose the class field in which to look for '{typed}'.")
        return "Found", list(layer.sites)
    names = {label_key(site.label): label_text(site.label) for site in reversed(layer.sites)}
    names.pop("", None)
    if not names:
        raise CanopyError(
            f"The field '{layer.class_field}' of '{layer.name}' is empty in every feature. If all "
            "the sites are the target, choose no class field."
        )
    key = label_key(typed) if typed or len(names) != 1 else next(iter(names))
    targets = [site for site in layer.sites if label_key(site.label) == key]
    if len(targets) < 2:  # a survey of many species is no id, if the target is in it several times
        refuse_id_field(layer, len(names), sum(bool(label_text(s.label)) for s in layer.sites))
    if key not in names:
        several = f"The field '{layer.class_field}' of '{layer.name}' has several classes"
        asked = f"There is no class '{typed}'" if typed else f"{several}. Type the target class"
        raise CanopyError(f"{asked}. The classes are: {listed(sorted(names.values()), 30)}.")
    read_labels(replace(layer, sites=targets), progress)  # says which spellings were joined
    return names[key], targets


def _as_found(validation: SiteLayer, training: SiteLayer, name: str) -> SiteLayer:
    """The sites labelled 1 for the target and 0 for any other class."""
    target = {label_key(name)}
    if validation.is_reference and not isinstance(label_key(name), int):
        # In a stratified sample, a class may be typed as its number on the sampled map.
        target |= {
            label_key(s.stratum) for s in validation.sites if label_key(s.stratum_name) in target
        }
    labels = {label_key(site.label) for site in validation.sites} - {""}
    only_target = not validation.class_field or not (
        training.class_field or validation.is_reference or len(labels) > 1
    )
    if not only_target and not training.class_field and not labels & target:
        raise CanopyError(
            f"'{validation.name}' has the classes {listed(sorted(map(str, labels)))}, but the training "
            "sites do not say which is the target. Give them the same class field."
        )

    def as_found(site: Site) -> Site:
        if not only_target and not label_text(site.label):
            return site._replace(label=None, name=None)
        found = only_target or label_key(site.label) in target
        return site._replace(label=int(found), name=name if found else NOT_FOUND)

    return replace(validation, sites=[*map(as_found, validation.sites)], is_reference=True)


def _background(
    builder: RecipeBuilder, bands: list[str], targets: list[Site], seed: int
) -> list[Site]:
    """Random valid pixels outside the target's sites, in few enough cells to be quick on any image."""
    grid, generator, progress = (
        builder.scene.grid,
        np.random.default_rng(seed),
        builder.progress.part(0, 0),
    )
    drawn = Crop(grid, grid.window, rasterise([site.wkb for site in targets], grid, progress).runs)

    def free_pixels(cell: Window) -> np.ndarray:
        free = ~np.isnan(builder.scene.read(bands, cell)).any(axis=0) & np.asarray(
            drawn.outside(cell)
        )
        return np.argwhere(free).astype(np.int32) + np.array(cell[:2], np.int32)

    cells, found = grid.window.split(128, 128), []
    for pixels in runner.run(
        free_pixels, [cells[i] for i in generator.permutation(len(cells))], progress
    ):
        found += [pixels] if pixels.size else []
        if len(found) == _BACKGROUND_CELLS:
            break
    if not found:
        raise CanopyError("No valid pixel is left outside the sites. Check the image and the mask.")
    free = np.concatenate(found)
    rows, columns = free[
        generator.choice(len(free), min(_BACKGROUND_PIXELS, len(free)), replace=False)
    ].T
    # As one group, the background takes no part in finding which of the sites lie together.
    return [
        Site(-1, wkb, 0, group="background")
        for wkb in point_shapes(*grid.to_world(rows + 0.5, columns + 0.5))
    ]
