"""The training and validation sites for finding one class."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..learning.cross_validation import ALWAYS_TRAINED, CrossValidator
from ..learning.dataset import Dataset
from ..legend import NO_TARGET, Legend, MapClass
from ..samples.extra_pixels import BACKGROUND
from ..samples.labels import NOT_FOUND, Labels, label_key, label_text, read_labels, refuse_id_field
from ..samples.rasterise import point_shapes, rasterise
from ..samples.region import Crop
from ..samples.sites import Site, SiteLayer
from .trainer import Trainer, TrainingSet

_BACKGROUND_PIXELS, _BACKGROUND_CELLS = 3000, 100


def target_sites(layer: SiteLayer, typed: str, context: RunContext) -> tuple[str, list[Site]]:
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
        raise CanopyError(f"{asked}. The classes are: {comma_list(sorted(names.values()), 30)}.")
    read_labels(replace(layer, sites=targets), context)  # says which spellings were joined
    return names[key], targets


def as_target_or_other(validation: SiteLayer, training: SiteLayer, name: str) -> SiteLayer:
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
            f"'{validation.name}' has the classes {comma_list(sorted(map(str, labels)))}, but the training "
            "sites do not say which is the target. Give them the same class field."
        )

    def as_found(site: Site) -> Site:
        if not only_target and not label_text(site.label):
            return site._replace(label=None, name=None)
        found = only_target or label_key(site.label) in target
        return site._replace(label=int(found), name=name if found else NOT_FOUND)

    return replace(validation, sites=[*map(as_found, validation.sites)], is_reference=True)


def detection_legend(name: str) -> Legend:
    return Legend((NO_TARGET, MapClass(1, name, "#d81b60")))


def detection_samples(
    trainer: Trainer, layer: SiteLayer, name: str, targets: list[Site], context: RunContext
) -> TrainingSet:
    """The target's pixels as class 1, and random pixels of the image as class 0."""
    unlabelled = [s for s in layer.sites if layer.class_field and not label_text(s.label)]
    background = _background_sites(trainer, targets, context.part(0, 0))
    indices = np.repeat([1, 0, -1], [len(targets), len(background), len(unlabelled)])
    others = [s.wkb for s in layer.sites if label_key(s.label) not in ("", label_key(name))]
    used = replace(layer, sites=targets + background + unlabelled, rivals=others)
    return trainer.collect(used, Labels(detection_legend(name), indices, True), context)


def target_folds(samples: Dataset, seed: int) -> CrossValidator:
    """Only the target is held out, since the background may hold it too."""
    folds = CrossValidator.of(samples, seed)
    return replace(folds, fold=np.where(samples.target == 1, folds.fold, ALWAYS_TRAINED))


def _background_sites(trainer: Trainer, targets: list[Site], context: RunContext) -> list[Site]:
    """Random valid pixels outside the target's sites, in few enough cells to be quick on any image."""
    grid = trainer.grid
    drawn = Crop(grid, grid.window, rasterise([site.wkb for site in targets], grid, context).runs)
    rows, columns = trainer.random_positions(_BACKGROUND_PIXELS, _BACKGROUND_CELLS, context, drawn)
    # As one group, the background takes no part in finding which of the sites lie together.
    return [
        Site(-1, wkb, 0, group=BACKGROUND)
        for wkb in point_shapes(*grid.to_world(rows + 0.5, columns + 0.5))
    ]
