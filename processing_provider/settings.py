"""The provider's settings: Settings ▸ Options ▸ Processing ▸ Providers ▸ CanopyMap."""

from __future__ import annotations

import sys

from qgis.core import QgsSettings

from ..algorithms.context import Resources, RunContext
from . import resources

THREADS, MEMORY, SCHEDULER = "CANOPYMAP_THREADS", "CANOPYMAP_MEMORY_MB", "CANOPYMAP_DASK_SCHEDULER"
_SETTINGS: dict[str, tuple[str, int | str]] = {
    THREADS: ("Threads (0 for one per core, up to 16)", 0),
    MEMORY: ("Working memory in MB (128 or more)", 1024),
    SCHEDULER: ("Dask scheduler address (empty to run on this computer)", ""),
}


def register() -> None:
    """Adds the settings to the options dialog. `qgis_process` reads the saved values directly."""
    if getattr(sys.modules.get("qgis.utils"), "iface", None) or "processing" in sys.modules:
        from processing.core.ProcessingConfig import ProcessingConfig, Setting

        ProcessingConfig.settingIcons["CanopyMap"] = resources.icon()
        for name, (title, default) in _SETTINGS.items():
            kind = Setting.INT if isinstance(default, int) else Setting.STRING
            setting = Setting("CanopyMap", name, title, default, valuetype=kind)
            setting.read()
            ProcessingConfig.addSetting(setting)


def unregister() -> None:
    module = sys.modules.get("processing.core.ProcessingConfig")
    for name in _SETTINGS if module else ():
        module.ProcessingConfig.settings.pop(name, None)


def saved_resources() -> Resources:
    """The threads, memory and cluster that the user has set."""

    def saved(name: str) -> str:
        value = QgsSettings().value(f"Processing/Configuration/{name}")
        return str(value or _SETTINGS[name][1]).strip()

    threads, memory = (int(saved(n)) if saved(n).isdecimal() else 0 for n in (THREADS, MEMORY))
    return RunContext.default_resources.with_settings(threads, memory, saved(SCHEDULER))
