"""Finds the packages that one run needs, and stops it early if one of them cannot be used."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Callable, NamedTuple

from ..algorithms import registry
from ..algorithms.declarations import Method
from ..algorithms.errors import CanopyError, comma_list
from ..algorithms.optional_packages import problem
from ..algorithms.options import normalised_name, split_list
from . import packages

# Gives a parameter's value as text, or '' if the tool lacks it.
ReadText = Callable[[str], str]
_MANIFEST_BYTES = 1 << 24


class Need(NamedTuple):
    """A package, and the user's choice that needs it. Without a choice, it is always needed."""

    package: str
    choice: str = ""


def of_choices(methods: Mapping[str, Method], text: str) -> Iterator[Need]:
    """The needs of the methods that are listed in `text`, also in sums such as 'bands + GLCM'."""
    chosen = {normalised_name(label) for label in split_list(text.replace("+", ","))}
    for label, method in methods.items():
        if normalised_name(label) in chosen:
            yield from (Need(package, label) for package in method.packages)


def of_saved_model(path: str) -> Iterator[Need]:
    """The needs of a model's parts. Loading the model would take longer, and need numba."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("model.json") as manifest:
            kinds = re.findall(rb'"kind": "([^"]*)"', manifest.read(_MANIFEST_BYTES))
    except Exception:  # loading the model will say what is wrong with it
        return
    yield from (Need(name) for kind, name in registry.MODEL_PARTS.items() if kind.encode() in kinds)


def require(needs: Iterable[Need], needed_by: str) -> None:
    """Raises an error that names every package that cannot be used, and how to get it."""
    needs = [*map(Need, packages.REQUIRED), *needs]
    names = dict.fromkeys(need.package for need in needs)
    if packages.missing(names):
        packages.activate()  # another QGIS may have installed them since this one started
    if lacking := packages.missing(names):
        message = problem(lacking, needed_by)
        choices = dict.fromkeys(need.choice for need in needs if need.package in lacking)
        if "" not in choices:
            methods = comma_list(f"'{choice}'" for choice in choices)
            message += f"\nOr choose other methods than these, which need it: {methods}."
        raise CanopyError(message)
