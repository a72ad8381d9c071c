"""Passes QGIS's proxy to the programs that download packages, which cannot see its settings."""

from __future__ import annotations

from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy


def proxy_variables() -> dict[str, str]:
    """Environment variables for the proxy, since other users could read a command line.

    Call it on the main thread. QGIS has already added the login of an authentication configuration.
    """
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    if not proxy.hostName():
        return {}
    url = QUrl()
    url.setScheme("socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http")
    url.setHost(QUrl.fromUserInput(proxy.hostName()).host())
    url.setPort(proxy.port() or -1)
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    address = url.toString().replace("//", f"//{login}", 1)
    excluded = (QUrl.fromUserInput(each) for each in manager.noProxyList() + manager.excludeList())
    hosts = ",".join(filter(None, (each.host() for each in excluded)))
    variables = {"http_proxy": address, "https_proxy": address, "no_proxy": hosts}
    return {**variables, **{name.upper(): value for name, value in variables.items()}}
