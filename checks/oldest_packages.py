"""Checks the source on Python 3.9 with the packages of `oldest.yml`, and classifies the sample.

QGIS is not installed there, so the code that calls QGIS is read but not run.
"""

import ast
import importlib
import inspect
import pkgutil
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from mypy import api

ROOT = Path("canopymap")
SOURCE = [ROOT / name for name in ("algorithms", "processing_provider", "ui", "plugin.py")]
MISTAKES = ROOT / "checks/mistakes_on_python39.py"
PACKAGES = ("numpy", "scipy", "numba", "llvmlite", "sklearn", "skimage", "osgeo")


def standard_library_mistakes():
    """What mypy finds for Python 3.9 and not for 3.12."""
    older, newer = mypy_errors("3.9"), mypy_errors("3.12")
    return [older[key] for key in older if key not in newer]


def mypy_errors(version):
    """Errors by place and kind. mypy is shown no packages, since their old stubs are poor."""
    options = ["--config-file=", "--no-site-packages", f"--python-version={version}"]
    report, failure, status = api.run([*options, *map(str, (*SOURCE, MISTAKES))])
    if status > 1:
        sys.exit(report + failure)
    errors = re.finditer(r"^(\S+) error: .* (\[.+\])$", report, re.MULTILINE)
    return {error.groups(): error[0] for error in errors}


def package_mistakes(path):
    """The names and keyword arguments that a file uses and the installed packages lack.

    A name that the file looks for with `hasattr` may be missing.
    """
    text = path.read_text(encoding="utf-8")
    tree, guarded = ast.parse(text, str(path)), re.findall(r'hasattr\(\w+, "(\w+)"\)', text)
    imported = dict(package_imports(tree))
    for node in evaluated_nodes(tree):
        place = f"{path}:{getattr(node, 'lineno', 0)}:"
        if is_union_with_none(node):
            yield f"{place} `{ast.unparse(node)}` is evaluated. Use `Optional`."
        used = node.func if isinstance(node, ast.Call) else node
        if not isinstance(used, (ast.Name, ast.Attribute)):
            continue
        first, *others = ast.unparse(used).split(".")
        if first in imported and all(
            each.isidentifier() and each not in guarded for each in others
        ):
            name = ".".join([imported[first], *others])
            keywords = [each.arg for each in getattr(node, "keywords", ()) if each.arg]
            try:
                found = pkgutil.resolve_name(name)
                if keywords:
                    with suppress(ValueError):  # a compiled function has no signature
                        inspect.signature(found).bind_partial(**dict.fromkeys(keywords))
            except (AttributeError, ImportError, TypeError) as error:
                yield f"{place} {name}: {error}"


def package_imports(tree):
    """Each name that is imported from one of the packages, with its full dotted name."""
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)) and not getattr(node, "level", 0):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                if (prefix + alias.name).split(".")[0] in PACKAGES:
                    yield alias.asname or alias.name, prefix + alias.name


def evaluated_nodes(node):
    """All but the annotations, which ruff checks."""
    yield node
    annotations = getattr(node, "annotation", None), getattr(node, "returns", None)
    for child in ast.iter_child_nodes(node):
        if child not in annotations:
            yield from evaluated_nodes(child)


def is_union_with_none(node):
    is_union = isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr)
    return is_union and "None" in (ast.unparse(node.left), ast.unparse(node.right))


def read_source():
    files = [file for path in SOURCE for file in (path.rglob("*.py") if path.is_dir() else [path])]
    found = standard_library_mistakes()
    for path in (*files, MISTAKES):
        found += dict.fromkeys(package_mistakes(path))
    mistakes = [each for each in found if not each.startswith(str(MISTAKES))]
    for number, line in enumerate(MISTAKES.read_text(encoding="utf-8").splitlines(), 1):
        place = f"{MISTAKES}:{number}:"
        if line.endswith("# newer") != any(each.startswith(place) for each in found):
            mistakes.append(f"{place} The check misjudges this line.")
    if mistakes:
        sys.exit("\n".join(mistakes))


def classify_sample():
    from canopymap import algorithms
    from canopymap.algorithms.jobs.classify import Outputs, classify
    from canopymap.algorithms.raster.scene import Scene
    from canopymap.algorithms.samples.sites import read_sites

    for module in pkgutil.walk_packages(algorithms.__path__, f"{algorithms.__name__}."):
        importlib.import_module(module.name)
    scene = Scene(str(ROOT / "resources/sample/landsat7.tif"))
    sites = read_sites(str(ROOT / "resources/sample/polygons.gpkg"), "class", scene.grid.crs)
    with tempfile.TemporaryDirectory() as folder:
        outputs = Outputs(
            f"{folder}/map.tif", model=f"{folder}/m.canopymodel", report=f"{folder}/r.html"
        )
        return classify(scene, sites, outputs).accuracy.confusion.overall


if __name__ == "__main__":
    read_source()
    accuracy = classify_sample()
    if accuracy < 0.6:
        sys.exit(f"The sample's map has an accuracy of only {accuracy:.0%}.")
    print(f"Python 3.9 and the oldest packages map the sample with an accuracy of {accuracy:.0%}.")
