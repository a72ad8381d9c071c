"""What the panel keeps in a project. The field names are the format (docs/panel.md)."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from dataclasses import field as dataclass_field

from qgis.core import QgsProject

from ..algorithms.errors import CanopyError

VERSION = 1
ENTRY = ("CanopyMap", "panel")


@dataclass(frozen=True)
class PanelState:
    """Layers are kept by their ids. Classes and colours live in the training layer's style."""

    image: str = ""
    training: str = ""
    field: str = ""
    preset: str = "balanced"
    preview: bool = True
    shows: str = "classes"
    opacity: int = 60
    tolerance: int = 50
    output: str = ""
    mode: str = "classes"
    trees: str = ""
    extra: list[str] = dataclass_field(default_factory=list)
    height: str = ""
    elevation: str = ""
    mask: str = ""
    area: str = ""
    corrections: str = ""
    brush: int = 30
    target: str = ""
    threshold: int = 50

    def write(self, project: QgsProject) -> None:
        """A path is kept as the project keeps its layers', so that the folder can move."""
        output = self.output and project.writePath(self.output)
        stored = {"version": VERSION, **asdict(self), "output": output}
        project.writeEntry(*ENTRY, json.dumps(stored))

    @classmethod
    def read(cls, project: QgsProject) -> PanelState:
        """A value that is missing or of the wrong type takes its default."""
        stored = _stored(project)
        if is_newer(project):
            raise CanopyError(
                "A newer CanopyMap saved this project's panel settings. They are left as they "
                "are, and changes made here are not saved. Update the plugin to use them."
            )
        defaults = asdict(cls())
        values = {k: stored[k] for k, v in defaults.items() if type(stored.get(k)) is type(v)}
        if values.get("output"):
            values["output"] = project.readPath(values["output"])
        return cls(**values)


def is_newer(project: QgsProject) -> bool:
    version = _stored(project).get("version")
    return isinstance(version, int) and version > VERSION


def _stored(project: QgsProject) -> dict:
    try:
        stored = json.loads(project.readEntry(*ENTRY)[0])
    except ValueError:
        return {}
    return stored if isinstance(stored, dict) else {}
