"""The installer, with real pip, tiny wheels made here, and a proxy on this computer."""

import base64
import errno
import os
import shlex
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsNetworkAccessManager, QgsProcessingException, QgsSettings
from qgis.PyQt.QtWidgets import QApplication
from support import Log, run

from canopymap.algorithms import optional_packages
from canopymap.algorithms.optional_packages import PACKAGES, Package, Requirement
from canopymap.processing_provider import packages
from canopymap.processing_provider.child_python import Failure
from canopymap.processing_provider.proxy import proxy_variables
from canopymap.ui.setup_dialog import SetupDialog

REFUSAL = "raise ImportError('mapping process and mapped file have different Team IDs')"
PASSWORD = "p@ss/wörd: 1"


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Gives a function that makes an optional package stand for a tiny one, in an empty profile."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setattr(packages, "_root", lambda: tmp_path / "packages")
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(optional_packages, "_failures", {})

    def offer(name, module, code=None):
        monkeypatch.setitem(PACKAGES, name, Package("", (Requirement(module, module, "1"),), True))
        if code is not None:
            with zipfile.ZipFile(tmp_path / f"{module}-1.0-py3-none-any.whl", "w") as wheel:
                wheel.writestr(f"{module}/__init__.py", code)
                about = (
                    f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\nRequires-Dist: numpy\n"
                )
                wheel.writestr(f"{module}-1.0.dist-info/METADATA", about)
                wheel.writestr(f"{module}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
                wheel.writestr(f"{module}-1.0.dist-info/RECORD", "")

    return offer


def failed_install(names, **settings):
    log = Log()
    with pytest.raises(QgsProcessingException) as caught:
        run("installpackages", log, OPTIONAL=names, STANDARD=False, **settings)
    return str(caught.value), log.text


def test_failures_spare_the_others_and_name_their_causes(offer, tmp_path):
    offer("XGBoost", "tiny_refused", REFUSAL)
    offer("CatBoost", "tiny_absent")
    offer("Dask", "tiny_refused_by_child", f"import os\nif os.getpid() != {os.getpid()}: {REFUSAL}")
    message = failed_install(["XGBoost", "CatBoost", "Dask"], WHEELS=tmp_path)[0]
    refused, absent, ready, offline = message.split("\n\n")
    assert "XGBoost" in refused and "refused the package's signature" in refused
    assert "CatBoost" in absent and "No wheel" in absent
    assert ready == "Ready to use: numba, Dask."
    assert {"tiny_absent>=1", f"numpy=={np.__version__}"} < {*shlex.split(offline.splitlines()[-1])}
    kept = {path.name for path in (tmp_path / "packages").glob("*/*")}
    assert kept == {"tiny_refused_by_child", "tiny_refused_by_child-1.0.dist-info"}


def test_the_standard_packages_are_installed_unless_they_are_declined(offer, tmp_path):
    offer("scikit-image", "tiny_absent")
    assert "installed already" in run("installpackages", STANDARD=False)["log"]
    with pytest.raises(QgsProcessingException, match="Could not install scikit-image"):
        run("installpackages", WHEELS=tmp_path)


@pytest.fixture
def proxy():
    """QGIS's proxy, which refuses every login, and lists the requests in `seen`."""

    class Refusing(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            server.seen.append(self.headers["Proxy-Authorization"])
            self.send_error(407)

    server = HTTPServer(("127.0.0.1", 0), Refusing)
    server.seen = []
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    values = {"proxyEnabled": True, "proxyType": "HttpProxy", "proxyHost": "127.0.0.1"}
    values.update(proxyPort=server.server_port, proxyUser="ana", proxyPassword=PASSWORD)
    values.update(noProxyUrls=["https://wheels.example/simple"])
    for name, value in values.items():
        QgsSettings().setValue(f"proxy/{name}", value)
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    yield server
    QgsSettings().remove("proxy")
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    server.shutdown()
    server.server_close()


def test_pip_uses_the_proxy_of_qgis_and_no_secret_is_shown(offer, proxy, monkeypatch):
    offer("XGBoost", "tiny_first")
    offer("Dask", "tiny_second")
    monkeypatch.setenv("PIP_INDEX_URL", f"https://127.0.0.1:{proxy.server_port}/t0ken/simple")
    monkeypatch.setenv("PIP_RETRIES", "1")
    message, log = failed_install(["XGBoost", "Dask"])
    assert "Could not install XGBoost, Dask. The proxy refused the login." in message
    assert {base64.b64decode(each.split()[1]) for each in proxy.seen} == {
        f"ana:{PASSWORD}".encode("latin-1")
    }
    assert proxy_variables()["no_proxy"] == "wheels.example"
    dialog = SetupDialog()
    dialog.log.setPlainText(f"{log}\n{Path.home()}/a C:\\Users\\Ana Lima\\b")
    dialog.diagnostics_button.click()
    copied = QApplication.clipboard().text()
    for fact in (f"numpy: {np.__version__}", "tiny_first: not installed", "http, with a login"):
        assert fact in copied
    assert "~/a C:\\Users\\<user>\\b" in copied
    assert not [secret for secret in ("p@ss", "p%40ss", "t0ken") if secret in copied + message]
    assert f"{Path.home()}/" not in copied


RETRY = (
    "WARNING: Retrying (Retry(total=0)) after connection broken by '{}': /simple/numba/\n"
    "ERROR: No matching distribution found for numba>=0.56"
)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (RETRY.format("NewConnectionError('Name or service not known')"), "server could not be"),
        (
            RETRY.format("ProxyError('Cannot connect to proxy.', NewConnectionError())"),
            "proxy could",
        ),
        (RETRY.format("SSLError(SSLCertVerificationError(1, 'self-signed'))"), "certificate is"),
        (str(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))), "disk is full"),
        (str(OSError(errno.EACCES, os.strerror(errno.EACCES))), "no permission"),
        ("/usr/bin/python3: No module named pip", "has no pip"),
        ("dlopen(libxgboost.dylib): Library not loaded: @rpath/libomp.dylib", "brew install"),
        ("ImportError: Numba needs NumPy 2.0 or less", "another version of numpy"),
        ("Likely causes: libomp.dylib for Mac OSX. Could not find module 'xgboost.dll'", "Windows"),
        ("Segmentation fault", "cause is unknown"),
    ],
)
def test_each_failure_names_its_cause(output, cause):
    assert cause in str(Failure(output)).partition("The last lines")[0]
