"""Runs QGIS's Python in a process of its own, and explains why it failed."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from qgis.PyQt.QtCore import QProcess, QProcessEnvironment

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError
from ..algorithms.optional_packages import LOADING_CAUSES, first_cause

_OFFLINE = "You can also install from a folder of wheels, with no network."
_NO_NETWORK = f"The server could not be reached. Check the connection and QGIS's proxy. {_OFFLINE}"
# These would stop every other package too. The order matters: after a network error, pip goes on
# to say that it found no version.
_COMPUTER_CAUSES = {
    r"No module named pip": (
        "QGIS's Python has no pip. On Debian or Ubuntu run 'sudo apt install python3-pip'; "
        "elsewhere add pip with QGIS's installer."
    ),
    r"\[Errno 28\]|\[WinError 112\]|quota exceeded": (
        "The disk is full. Free some space on the disks of the QGIS profile and the temporary folder."
    ),
    r"\[Errno (13|30)\]|\[WinError 5\]": (
        "There is no permission to write or read a file. Check that you can write to the QGIS "
        "profile's folder, and that no antivirus program blocks it."
    ),
    r"SOCKS support|unknown url type: socks": (
        f"QGIS uses a SOCKS proxy, which the installer cannot use. Set an HTTP proxy. {_OFFLINE}"
    ),
    r"Tunnel connection failed: 407|407:? Proxy Auth": (
        "The proxy refused the login. Check it under Settings ▸ Options ▸ Network. pip cannot use "
        f"a Windows (NTLM or Kerberos) login. {_OFFLINE}"
    ),
    r"ProxyError|Tunnel connection failed": (
        "The proxy could not be reached, or refused the connection. Check it under Settings ▸ "
        f"Options ▸ Network. {_OFFLINE}"
    ),
    r"CERTIFICATE_VERIFY_FAILED|SSLCertVerificationError": (
        "The server's certificate is not trusted. If your organisation inspects connections, set "
        f"the variables PIP_CERT and SSL_CERT_FILE to its certificate file. {_OFFLINE}"
    ),
    r"NewConnectionError|connection broken by|timed out|urlopen error": _NO_NETWORK,
}
_PACKAGE_CAUSES = {
    **LOADING_CAUSES,
    r"ResolutionImpossible": (
        "None of the available versions fits the packages that this QGIS already has. A newer QGIS "
        "may help."
    ),
    r"No matching distribution": (
        "No wheel (ready-built package) was found for Python {}.{} on this system. If you install "
        "from a folder, prepare it again with the command in 'Set up packages'."
    ).format(*sys.version_info),
}


class Failure(CanopyError):
    """A step of the installation failed. `stops_all` is true if every package would fail too."""

    def __init__(self, output: str) -> None:
        self.output = _without_addresses(output)
        cause = first_cause(_COMPUTER_CAUSES, output)
        self.stops_all = bool(cause)
        cause = cause or first_cause(_PACKAGE_CAUSES, output) or "The cause is unknown."
        last_lines = "\n".join(self.output.splitlines()[-8:])
        super().__init__(f"{cause} The last lines were:\n{last_lines}")


def python_program() -> str:
    """QGIS's own Python. `sys.executable` can be QGIS itself, or another Python on the PATH."""
    name = "python{}.{}".format(*sys.version_info)
    prefix, beside = Path(sys.prefix), Path(sys.executable).parent
    # The standard library's place is known even when the prefix was guessed from the PATH.
    home = Path(os.__file__).parents[2]
    candidates = [prefix / "python.exe", prefix.parent / "MacOS" / "python"]
    candidates += [prefix / "bin" / name, home / "bin" / name]
    for path in (*candidates, beside / "python", beside / "bin" / "python3"):
        if path.is_file():
            return str(path)
    raise CanopyError(
        "Could not find QGIS's Python. Install the packages the way that this QGIS was installed."
    )


def run_python(
    arguments: Sequence[str], variables: Mapping[str, str], run_context: RunContext
) -> None:
    """Logs pip's progress, and raises a `Failure` unless the program succeeds."""
    environment = QProcessEnvironment.systemEnvironment()
    for name, value in {"PYTHONIOENCODING": "utf-8", **variables}.items():
        environment.insert(name, value)
    process = QProcess()
    process.setProcessEnvironment(environment)
    process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
    process.start(python_program(), list(arguments))
    lines: list[str] = []
    try:
        running = True
        while running:
            process.waitForFinished(100)
            running = process.state() != QProcess.ProcessState.NotRunning
            while process.canReadLine():
                lines.append(process.readLine().data().decode(errors="replace").strip())
                if lines[-1].startswith(("Collecting", "Downloading", "Installing")):
                    run_context.info(_without_addresses(lines[-1].split(" (from ")[0]))
            run_context.check()
    finally:
        process.kill()
        process.waitForFinished()
    if process.error() in (QProcess.ProcessError.FailedToStart, QProcess.ProcessError.Crashed):
        raise Failure("\n".join([*lines, process.errorString()]))
    if process.exitCode():
        raise Failure("\n".join(filter(None, lines)))


def _without_addresses(text: str) -> str:
    """Keeps only the host of each URL. Private package indexes put tokens in any other part."""
    text = re.sub(r"(://)(?:\S*@)?([^/\s?#'\")]*)[^\s'\")]*", r"\1\2", text)
    return re.sub(r"(url: |': )/\S+", r"\1…", text)
