"""Runs mypy with PyQt6 in the place of PyQt5. QGIS 4 uses Qt 6, and the tests run only on Qt 5.

Usage: qt6_types.py FOLDER, which keeps the stubs and mypy's cache.
"""

import os
import re
import sys
from importlib.metadata import distribution
from pathlib import Path

from mypy import api

ROOT = Path(__file__).resolve().parents[1]
# What `qgis.PyQt` adds to PyQt6's modules in QGIS 4, as far as the plugin may use it.
ADDED_TO_PYQT = {
    "QtCore": """
import PyQt6.QtCore
class QVariant(PyQt6.QtCore.QVariant):
    Bool = Int = LongLong = Double = String = QMetaType.Type.UnknownType
""",
    "QtGui": "",
    "QtNetwork": "",
    "QtWidgets": "from PyQt6.QtGui import QAction as QAction, QShortcut as QShortcut",
    "sip": "",
}
# What QGIS's stubs lack.
EXCEPTIONS = ("QgsCsException", "QgsProcessingException")
MEMBERS = {
    "Qgis": "QGIS_VERSION_INT: int",
    "QgsFields": "def __iter__(self) -> typing.Iterator[QgsField]: ...",
}
NEVER_NONE = re.compile(r"(def (?:instance|mapCanvas)\(\w*\) -> )typing\.Optional\[(.+)\]")
# The stubs mark every pointer as optional, so None is not checked in the code that calls QGIS.
OPTIONAL_POINTER = re.compile(r'canopymap/(plugin|processing_provider|ui)\b.* Item "None" of ')


def qgis_stubs():
    """The text of each stub file of QGIS, changed to derive from PyQt6."""
    published = Path(distribution("qgis-stubs").locate_file("qgis-stubs"))
    stubs = {"__init__": "", "PyQt/__init__": ""}
    for name in ("core", "gui"):
        text = (published / f"_{name}.pyi").read_text(encoding="utf-8")
        stubs[f"_{name}"] = NEVER_NONE.sub(r"\1\2", text.replace("PyQt5", "PyQt6"))
        stubs[name] = f"from qgis._{name} import *\n"
    start_up = (published / "core/__init__.py").read_text(encoding="utf-8")
    stubs["_core"] = with_older_enum_names(stubs["_core"], start_up)
    for name, member in MEMBERS.items():
        stubs["_core"] = re.sub(rf"\nclass {name}\(.*\n", rf"\g<0>    {member}\n", stubs["_core"])
    stubs["core"] += "".join(f"class {name}(Exception): ...\n" for name in EXCEPTIONS)
    for name, added in ADDED_TO_PYQT.items():
        stubs[f"PyQt/{name}"] = f"{added}\nfrom PyQt6.{name} import *\n"  # the first one counts
    return stubs


def with_older_enum_names(stub, start_up):
    """Adds the members that QGIS gives its enums when it starts. QGIS 3.22 has only those."""
    members = {}
    for member, enum in re.findall(r"^\w+\.\w+\.(\w+) = Qgis\.(\w+)\.\w+$", start_up, re.MULTILINE):
        members[enum] = members.get(enum, "") + f"        {member}: Qgis.{enum}\n"
    before, header, rest = stub.partition("\nclass Qgis(")
    body, next_class, after = rest.partition("\nclass ")
    body = re.sub(r"    class (\w+)\(int\):\n", lambda m: m[0] + members.get(m[1], ""), body)
    return before + header + body + next_class + after


def main(folder):
    for name, text in qgis_stubs().items():
        path = folder / "stubs/qgis" / f"{name}.pyi"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    os.environ["MYPYPATH"] = str(folder / "stubs")
    settings = [f"--config-file={ROOT / 'pyproject.toml'}", f"--cache-dir={folder / 'cache'}"]
    checked = ["-p", "canopymap", "-m", "canopymap.checks.mistakes_on_qt6"]
    report, failure, status = api.run([*settings, "--no-error-summary", *checked])
    errors = [
        line
        for line in report.splitlines()
        if ": error: " in line and not OPTIONAL_POINTER.match(line)
    ]
    if errors or status > 1:
        sys.exit("\n".join([*errors, failure]))
    print("mypy found nothing, with PyQt6.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
