"""How a method and its settings are declared. `registry.py` holds the declarations."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .optional_packages import library


@dataclass(frozen=True)
class Setting:
    """The tool parameter `name`, whose value goes to the method as `argument`.

    `type` is integer, number, flag, text, integers (a typed list), named numbers, choice or choices.
    An optional setting that is left empty keeps the method's own default.
    """

    name: str
    argument: str
    type: str
    label: str
    help: str
    default: Any = None
    options: Collection[str] = ()
    advanced: bool = False
    # For a setting added to a released tool: QGIS 3.22 refuses saved models that lack a required one.
    optional: bool = False


@dataclass(frozen=True)
class Method:
    """A classifier, regressor, detector, clusterer or kind of feature.

    Attributes
    ----------
    label
        Its name in a list of choices. Scripts depend on it.
    code
        `module:name` under `algorithms`. It is imported only when the method runs.
    id, title, help, keywords, settings
        These describe the method's tool. A method with no `id` has no tool.
    packages
        The names in `optional_packages.PACKAGES` that it needs besides numba.
    defaults
        Its arguments where it is only picked from a list.
    writer
        For a texture whose tool needs more than its step gives: `module:name` of the job.
    """

    label: str
    code: str
    id: str = ""
    title: str = ""
    help: str = ""
    keywords: str = ""
    settings: Sequence[Setting] = ()
    packages: Sequence[str] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    writer: str = ""

    def require_packages(self) -> None:
        for name in self.packages:
            library(name)

    def create(self, *arguments: Any, **settings: Any) -> Any:
        """Call the method's class or function. `settings` override its `defaults`."""
        return imported(self.code)(*arguments, **{**self.defaults, **settings})

    def takes(self, argument: str) -> bool:
        return any(setting.argument == argument for setting in self.settings)


def imported(code: str) -> Any:
    """Import and return `module:name`, where the module is under `algorithms`."""
    module, name = code.split(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)


def by_label(*methods: Method) -> dict[str, Method]:
    return {method.label: method for method in methods}
