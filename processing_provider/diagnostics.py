"""Describes this installation for a bug report, without anything private."""

from __future__ import annotations

import configparser
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qgis.core import Qgis, QgsApplication
from qgis.PyQt.QtCore import PYQT_VERSION_STR, QT_VERSION_STR

from ..algorithms.errors import CanopyError, without_secrets
from ..algorithms.networks import RESNET_18
from ..algorithms.optional_packages import PACKAGES, Requirement, absent, library
from . import resources, settings
from .child_python import python_program
from .proxy import proxy_variables

_OTHERS = [Requirement(name, name, "0") for name in ("numpy", "llvmlite", "pip")]


def diagnostics(log: str = "") -> str:
    """The text to paste into a report. It imports each installed package, to see that it loads."""
    lines = [*_computer(), "", *_packages(), "", *_network()]
    if log:
        lines += ["", "Installation log:", log]
    return _anonymous("\n".join(lines))


def _computer() -> Iterator[str]:
    from osgeo import gdal

    metadata, saved = configparser.ConfigParser(interpolation=None), settings.saved_resources()
    metadata.read(resources.ROOT / "metadata.txt", encoding="utf-8")
    yield f"CanopyMap {metadata['general']['version']}"
    yield f"QGIS {Qgis.version()}, Qt {QT_VERSION_STR}, PyQt {PYQT_VERSION_STR}"
    yield f"GDAL {gdal.__version__}"
    yield f"System: {platform.platform()}, {platform.machine()}, {os.cpu_count()} cores"
    yield f"Python {platform.python_version()} in {sys.prefix}"
    try:
        yield f"Python program: {python_program()}"
    except CanopyError as error:
        yield str(error)
    yield f"Profile: {QgsApplication.qgisSettingsDirPath()}"
    yield f"Settings: {saved.threads} threads, {saved.memory_bytes >> 20} MB of working memory"


def _packages() -> Iterator[str]:
    declared = (each for package in PACKAGES.values() for each in package.requirements)
    for each in dict.fromkeys([*_OTHERS, *declared]):
        found = f"{each.version or 'unknown version'} in {each.location}"
        yield f"{each.distribution}: {found if each.location else 'not installed'}"
    yield f"ResNet-18 weights: {'installed' if RESNET_18.path.is_file() else 'not installed'}"
    for name in (name for name in PACKAGES if not absent(name)):
        try:
            library(name)
        except CanopyError as error:
            yield str(error)
    with suppress(CanopyError):
        library("numba")
        from llvmlite import binding

        yield f"Processor: {binding.get_host_cpu_name()}"


def _network() -> Iterator[str]:
    """Only whether things are set, since their values may be secret."""
    address = proxy_variables().get("https_proxy", "")
    login = "with" if "@" in address else "without"
    yield f"QGIS proxy: {address.split(':')[0]}, {login} a login" if address else "QGIS proxy: none"
    names = (name for name in os.environ if re.match(r"(?i)pip_|numba_|ssl_|.*_proxy$", name))
    yield f"Variables that are set: {', '.join(sorted(names)) or 'none'}"


def _anonymous(text: str) -> str:
    """Removes logins, and the user's name from paths. QGIS writes Windows paths with either slash."""
    home = Path.home()
    if home.name:
        separator = r"[/\\]+"
        text = re.sub(
            separator.join(map(re.escape, re.split(separator, str(home)))) + r"\b", "~", text
        )
        text = re.sub(rf"(?i)(?<=[/\\-]){re.escape(home.name)}\b", "<user>", text)
    return without_secrets(re.sub(r"(?i)([/\\](?:Users|home)[/\\]+)[^/\\\n']+", r"\1<user>", text))
