"""Installs missing packages into the profile, and leaves QGIS's own as they are."""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from qgis.PyQt.QtCore import QProcess, QProcessEnvironment

from ..algorithms import networks
from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError, comma_list
from ..algorithms.outputs.drafts import draft_folder
from . import packages

_NEVER = {"numpy", "gdal"}
_PIP = ["-m", "pip", "install", "--only-binary", ":all:", "--no-input", "--progress-bar", "off"]
_TRY_IMPORTS = (
    "import importlib, sys; sys.path += sys.argv[1:4]; "
    "[importlib.import_module(name) for name in sys.argv[4:]]"
)
_DOWNLOAD = (
    "import socket, sys, urllib.request; socket.setdefaulttimeout(120); "
    "urllib.request.urlretrieve(*sys.argv[1:])"
)


def install(wanted: dict[str, str], run_context: RunContext, weights: str = "") -> None:
    """`wanted` maps modules to pip requirements. An optional package that fails spares the rest.

    ResNet-18 comes with ONNX Runtime. It is downloaded, unless a folder of `weights` is given.
    """
    needed = packages.missing(wanted)
    lacks_network = "onnxruntime" in wanted and not networks.RESNET_18.is_intact()
    if not (needed or lacks_network or weights):
        run_context.info("Everything is installed already.")
    required = {module: needed.pop(module) for module in packages.REQUIRED if module in needed}
    for group, target in ((required, packages.folder()), (needed, packages.optional_folder())):
        if group:
            _install_into(target, group, run_context)
    if weights:
        _copy_networks(Path(weights), lacks_network, run_context)
    elif lacks_network:
        _download_network(run_context)


def _download_network(run_context: RunContext) -> None:
    run_context.info(f"Downloading {networks.RESNET_18_URL} (47 MB).")
    try:
        with draft_folder(networks.folder()) as scratch:
            draft = scratch / "model.safetensors"
            arguments = ["-c", _DOWNLOAD, networks.RESNET_18_URL, str(draft)]
            _run(python_program(), arguments, run_context)
            networks.RESNET_18.install(draft)
    except OSError as error:
        raise CanopyError(f"Could not install into '{networks.folder()}': {error}") from error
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


def _install_into(target: Path, needed: dict[str, str], run_context: RunContext) -> None:
    """A failure leaves nothing behind."""
    python = python_program()
    try:
        with draft_folder(target.parent) as scratch:
            run_context.info(
                f"Looking for versions of {comma_list(needed.values())} that fit this QGIS."
            )
            pins = _resolve(python, list(needed.values()), scratch, run_context)
            run_context.advance(0.4)
            draft = scratch / "packages"
            _run(python, [*_PIP, "--no-deps", "--target", str(draft), *pins], run_context)
            run_context.advance(0.85)
            run_context.info("Trying the packages.")
            modules = ["osgeo.gdal_array", *needed]
            folders = map(str, (packages.folder(), target, draft))
            _run(python, ["-c", _TRY_IMPORTS, *folders, *modules], run_context)
            target.mkdir(exist_ok=True)
            for entry in draft.iterdir():
                if not (target / entry.name).exists():
                    entry.rename(target / entry.name)
    except OSError as error:
        raise CanopyError(f"Could not install into '{target}': {error}") from error
    packages.activate()
    run_context.info(f"Installed in {target}")


def python_program() -> str:
    """QGIS's own Python. `sys.executable` can be QGIS itself, or another Python on the PATH."""
    name = "python{}.{}".format(*sys.version_info)
    prefix, beside = Path(sys.prefix), Path(sys.executable).parent
    # The standard library's place is known even when the prefix was guessed from the PATH.
    home = Path(os.__file__).parents[2]
    candidates = [prefix / "python.exe", prefix / "bin" / name, home / "bin" / name]
    for path in (*candidates, beside / "python", beside / "bin" / "python3"):
        if path.is_file():
            return str(path)
    raise CanopyError(
        "Could not find QGIS's Python. Install "
        f"{comma_list(packages.missing().values())} the way that this QGIS was installed."
    )


def _resolve(
    python: str, requirements: Sequence[str], scratch: Path, run_context: RunContext
) -> list[str]:
    """What pip would add, if it may change nothing that is installed."""
    present: dict[str, str] = {}
    for distribution in importlib.metadata.distributions():
        if distribution.metadata["Name"]:
            present.setdefault(_canonical(distribution.metadata["Name"]), distribution.version)
    constraints, report = scratch / "constraints.txt", scratch / "report.json"
    # Distributions give some packages versions that pip cannot read.
    pins = [
        f"{n}=={v}" for n, v in present.items() if re.fullmatch(r"[\d.]+((rc|a|b|post)\d+)?", v)
    ]
    constraints.write_text("\n".join(pins), encoding="utf-8")
    options = ["--dry-run", "--report", str(report), "--constraint", str(constraints)]
    _run(python, [*_PIP, *options, *requirements], run_context)
    found = (item["metadata"] for item in json.loads(report.read_bytes())["install"])
    kept = _NEVER.union(present)
    return [
        f"{new['name']}=={new['version']}" for new in found if _canonical(new["name"]) not in kept
    ]


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _run(python: str, arguments: Sequence[str], run_context: RunContext) -> None:
    environment = QProcessEnvironment.systemEnvironment()
    # Debian's pip refuses even a dry run without this. Only --target ever writes.
    environment.insert("PIP_BREAK_SYSTEM_PACKAGES", "1")
    environment.insert("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    environment.insert("PIP_USER", "0")
    environment.insert("PYTHONIOENCODING", "utf-8")
    process = QProcess()
    process.setProcessEnvironment(environment)
    process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
    process.start(python, list(arguments))
    lines: list[str] = []
    try:
        running = True
        while running:
            process.waitForFinished(100)
            running = process.state() != QProcess.ProcessState.NotRunning
            while process.canReadLine():
                lines.append(process.readLine().data().decode(errors="replace").strip())
                if lines[-1].startswith(("Collecting", "Downloading", "Installing")):
                    run_context.info(lines[-1].split(" (from ")[0])
            run_context.check()
    finally:
        process.kill()
        process.waitForFinished()
    crashed = process.error() in (
        QProcess.ProcessError.FailedToStart,
        QProcess.ProcessError.Crashed,
    )
    if crashed or process.exitCode():
        raise CanopyError(_explain("\n".join(lines[-12:]) or process.errorString()))


def _explain(output: str) -> str:
    if "No module named pip" in output:
        return (
            "QGIS's Python has no pip. On Debian or Ubuntu run 'sudo apt install python3-pip'; "
            "elsewhere add pip with QGIS's installer. Then try again."
        )
    if "no such option" in output:
        return "QGIS's pip is older than 22.2. Run 'python3 -m pip install --user -U pip', and try again."
    return f"These were not installed. Check the connection and any proxy. The last lines were:\n{output}"
