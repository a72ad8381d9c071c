"""Installs missing packages into the profile, and leaves QGIS's own as they are."""

from __future__ import annotations

import importlib.metadata
import json
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..algorithms import networks
from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError, comma_list
from ..algorithms.optional_packages import (
    PACKAGES,
    SIGNATURE_REFUSED,
    absent,
    defect,
    library,
    version_key,
)
from ..algorithms.outputs.drafts import draft_folder
from . import packages
from .child_python import Failure, run_python

_NEVER_INSTALLED = {"numpy", "gdal"}
# The first pip that can say what it would install, without installing it.
_PIP_VERSION = "22.2"
_INSTALL = ["install", "--only-binary", ":all:", "--no-input", "--progress-bar", "off"]
# Debian's pip refuses even a dry run without the first. Only --target ever writes.
_PIP_VARIABLES = {
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_USER": "0",
}
# Where QGIS has one of these, its version limits which wheels will fit.
_SHARED = ("numpy", "scipy", "llvmlite", "joblib", "threadpoolctl", "pillow", "packaging", "pandas")
# GDAL is loaded first, as in QGIS, since a clash with its libraries would crash QGIS.
_TRY_IMPORTS = """
import contextlib, importlib, sys
sys.path += sys.argv[1:4]
with contextlib.suppress(ImportError):
    import osgeo.gdal_array
for name in sys.argv[4:]:
    importlib.import_module(name)
"""
_DOWNLOAD = (
    "import socket, sys, urllib.request; socket.setdefaulttimeout(120); "
    "urllib.request.urlretrieve(*sys.argv[1:])"
)


@dataclass(frozen=True)
class Sources:
    """Where files come from: a folder of `wheels` or of `weights`, or else through the `proxy`."""

    wheels: str = ""
    weights: str = ""
    proxy: Mapping[str, str] = field(default_factory=dict, repr=False)


def install(names: Sequence[str], run_context: RunContext, sources: Sources) -> None:
    """Installs each package on its own, so that one that fails does not discard the others."""
    if sources.wheels and not Path(sources.wheels).is_dir():
        raise CanopyError(f"The folder of wheels '{sources.wheels}' does not exist.")
    packages.activate()
    with suppress(CanopyError):
        library("numba")  # a defect that only shows on import is then reported below
    lacks_weights = networks.RESNET_18.name in names and not networks.RESNET_18.is_intact()
    lacking, failures = packages.missing(dict.fromkeys(names)), []
    if not (lacking or lacks_weights or sources.weights):
        run_context.info("Everything is installed already.")
    for index, name in enumerate(lacking):
        part = run_context.part(index / len(lacking), (index + 1) / len(lacking))
        try:
            _install_package(name, sources, part)
        except CanopyError as error:
            if isinstance(error, Failure) and error.stops_all:
                failures.append(f"Could not install {comma_list(lacking[index:])}. {error}")
                break
            failures.append(f"Could not install {name}. {error}")
    try:
        _install_weights(
            lacks_weights and not absent(networks.RESNET_18.name), sources, run_context
        )
    except CanopyError as error:
        failures.append(f"Could not install the network's weights. {error}")
    if failures:
        ready = comma_list(name for name in names if not packages.missing([name]))
        raise CanopyError("\n\n".join([*failures, f"Ready to use: {ready or 'none of them'}."]))


def download_command(names: Iterable[str]) -> str:
    """The command with which any computer fills a folder with the wheels that fit this QGIS."""
    present = _installed_versions()
    wanted = [str(each) for name in names for each in absent(name)]
    wanted += [
        f"{name}=={present[name]}"
        for name in _SHARED
        if _is_standard_version(present.get(name, ""))
    ]
    if _has_old_pip(present):
        wanted.append(f"pip>={_PIP_VERSION}")
    words = ["python -m pip download --only-binary :all: --dest wheels"]
    words += ["--python-version {}.{}".format(*sys.version_info)]
    words += [f"--platform {tag}" for tag in _platform_tags()]
    return " ".join([*words, *(f'"{each}"' for each in dict.fromkeys(wanted))])


def _platform_tags() -> list[str]:
    """pip adds the older versions of macOS itself, but not those of Linux's C library."""
    machine = platform.machine()
    if sys.platform == "darwin":
        major, minor = version_key(platform.mac_ver()[0])
        return [f"macosx_{major}_{minor if major == 10 else 0}_{machine}"]
    if glibc := version_key(platform.libc_ver()[1]):
        minors = (minor for minor in (17, 24, 26, 27, 28, 31, 34) if [2, minor] <= glibc)
        return [f"manylinux2014_{machine}", *(f"manylinux_2_{n}_{machine}" for n in minors)]
    return [re.sub(r"[-.]", "_", sysconfig.get_platform())]


def _install_package(name: str, sources: Sources, run_context: RunContext) -> None:
    """Installs one package with its dependencies. A failure leaves no files behind."""
    if defect(name):
        raise CanopyError(defect(name))
    needed = absent(name)
    target = packages.optional_folder() if PACKAGES[name].optional else packages.folder()
    if not needed:  # it came with an earlier package
        return
    run_context.info(f"Looking for a version of {name} that fits this QGIS.")
    try:
        with draft_folder(target.parent) as scratch:
            draft = _fetch(list(map(str, needed)), scratch, sources, run_context)
            run_context.info(f"Trying {name}.")
            has_loaded = _loads_in_child([each.module for each in needed], draft, run_context)
            target.mkdir(exist_ok=True)
            new = [entry.name for entry in draft.iterdir() if not (target / entry.name).exists()]
            try:
                for entry in new:
                    (draft / entry).rename(target / entry)
                packages.activate()
                if not has_loaded:
                    library(name)
            except BaseException:
                for entry in (each for each in new if (target / each).exists()):
                    (target / entry).rename(draft / entry)
                raise
    except OSError as error:
        raise Failure(f"Could not write to '{target}': {error}") from error
    run_context.info(f"Installed {name} in {target}")


def _loads_in_child(modules: list[str], draft: Path, run_context: RunContext) -> bool:
    """Tries the imports where a crash does no harm. Returns False if only QGIS itself can tell.

    macOS checks signatures for each program, so QGIS may load what its `python` refuses. That
    refusal is an ordinary error, which makes it safe to try in QGIS.
    """
    folders = map(str, (packages.folder(), packages.optional_folder(), draft))
    try:
        run_python(["-c", _TRY_IMPORTS, *folders, *modules], {}, run_context)
    except Failure as failure:
        if re.search(SIGNATURE_REFUSED, failure.output):
            return False
        raise
    return True


def _fetch(
    requirements: list[str], scratch: Path, sources: Sources, run_context: RunContext
) -> Path:
    """Downloads the missing packages into a new folder. No installed package may change."""
    present, program = _installed_versions(), ["-m", "pip"]
    paths = (os.environ.get("PYTHONPATH"), str(packages.folder()), str(packages.optional_folder()))
    variables = {**_PIP_VARIABLES, **sources.proxy}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    offline = ["--no-index", "--find-links", sources.wheels] if sources.wheels else []

    def pip(*arguments: object) -> None:
        run_python([*program, *_INSTALL, *offline, *map(str, arguments)], variables, run_context)

    if _has_old_pip(present):  # a newer one is used for this installation only
        pip("--target", scratch / "tools", f"pip>={_PIP_VERSION}")
        program = [str(scratch / "tools" / "pip")]
    constraints, report, draft = (scratch / n for n in ("constraints.txt", "report.json", "new"))
    pins = (
        f"{name}=={version}" for name, version in present.items() if _is_standard_version(version)
    )
    constraints.write_text("\n".join(pins), encoding="utf-8")
    pip("--dry-run", "--report", report, "--constraint", constraints, *requirements)
    run_context.advance(0.4)
    found = (item["metadata"] for item in json.loads(report.read_bytes())["install"])
    kept = _NEVER_INSTALLED.union(present)
    added = [f"{n['name']}=={n['version']}" for n in found if _canonical(n["name"]) not in kept]
    if not added:
        raise CanopyError(
            "pip lists it as installed, but its files are missing or QGIS does not see them. "
            "Remove it with the program that installed it, and try again."
        )
    pip("--no-deps", "--target", draft, *added)
    run_context.advance(0.85)
    return draft


def _installed_versions() -> dict[str, str]:
    present: dict[str, str] = {}
    for distribution in importlib.metadata.distributions():
        metadata = distribution.metadata
        if metadata["Name"]:
            present.setdefault(_canonical(metadata["Name"]), metadata["Version"] or "")
    return present


def _has_old_pip(present: Mapping[str, str]) -> bool:
    return version_key(present.get("pip", _PIP_VERSION)) < version_key(_PIP_VERSION)


def _is_standard_version(version: str) -> bool:
    """Linux distributions give some packages versions that pip cannot read."""
    return bool(re.fullmatch(r"[\d.]+((rc|a|b|post)\d+)?", version))


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _install_weights(needs_resnet: bool, sources: Sources, run_context: RunContext) -> None:
    if sources.weights or (sources.wheels and needs_resnet):
        _copy_networks(Path(sources.weights or sources.wheels), needs_resnet, run_context)
    elif needs_resnet:
        run_context.info(f"Downloading {networks.RESNET_18_URL} (47 MB).")
        try:
            with draft_folder(networks.folder()) as scratch:
                draft = scratch / "model.safetensors"
                arguments = ["-c", _DOWNLOAD, networks.RESNET_18_URL, str(draft)]
                run_python(arguments, sources.proxy, run_context)
                networks.RESNET_18.install(draft)
        except OSError as error:
            raise Failure(f"Could not write to '{networks.folder()}': {error}") from error
        run_context.info(f"Installed ResNet-18 in {networks.folder()}")


def _copy_networks(source: Path, needs_resnet: bool, run_context: RunContext) -> None:
    """Installs ResNet-18's file and every ONNX encoder from a folder."""
    found = {networks.Network(f.name, networks.checksum(f)): f for f in source.glob("*.onnx")}
    published = source / "model.safetensors"
    if published.is_file():
        found[networks.RESNET_18] = published
    elif needs_resnet or not found:
        raise CanopyError(
            f"The folder '{source}' has no file called {published.name}. On another computer, "
            f"download it from {networks.RESNET_18_URL}"
        )
    for network, path in found.items():
        network.install(path)
        run_context.info(f"Installed {network.name} in {networks.folder()}")
