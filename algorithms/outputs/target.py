"""The file, or the layer of a GeoPackage, that an output is written to."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

_LAYER_FORMS = (r"GPKG:\"?(.+\.gpkg)\"?:([^:]+)", r"(.+\.gpkg)\|layername=([^|:]+)")


@dataclass(frozen=True)
class Target:
    """The destination of one output.

    `layer` is empty unless the user named one. `typed` is the path before links are resolved.
    """

    path: Path
    typed: str
    layer: str = ""
    vector: bool = False

    @classmethod
    def of(cls, output: str | os.PathLike, layer: str = "", vector: bool = False) -> Target:
        """Read a path, `GPKG:path:layer` or `path|layername=layer`."""
        typed = os.fspath(output)
        for form in _LAYER_FORMS:
            if match := re.fullmatch(form, typed, re.IGNORECASE):
                typed, layer = match.groups()
                break
        return cls(Path(os.path.realpath(typed)), typed, layer, vector)

    @property
    def table(self) -> str:
        """The name that the layer gets in a database, unless another layer has it."""
        return self.layer or Path(self.typed).stem

    @property
    def in_database(self) -> bool:
        """Whether the format lets this output join the other layers of its file."""
        suffix = self.path.suffix.lower()
        return suffix == ".gpkg" or (self.vector and suffix in (".sqlite", ".db"))

    def address(self, table: str) -> str:
        """How QGIS opens one layer of the file."""
        return f"{self.typed}|layername={table}" if self.vector else f"GPKG:{self.typed}:{table}"
