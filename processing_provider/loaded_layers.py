"""Closes and reopens the layers that show an output, since Windows cannot replace an open file."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Callable, NamedTuple

from qgis.core import (
    QgsDataProvider,
    QgsMapLayerStyle,
    QgsProcessingContext,
    QgsProject,
    QgsProviderRegistry,
    QgsRasterLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QObject, QThread, pyqtSignal, pyqtSlot
from qgis.PyQt.QtWidgets import QApplication

from ..algorithms.errors import CanopyError
from ..algorithms.outputs.database import layers_in
from ..algorithms.outputs.sources import files_read
from ..algorithms.outputs.target import Target
from ..algorithms.staging import Host
from .input_sources import decoded
from .styling import style_raster

# A script may block the main thread until the tool has ended.
_WAIT_SECONDS = 5


class _Closed(NamedTuple):
    layer: Any
    source: str
    style: QgsMapLayerStyle
    crs: Any
    table: str
    target: Target


class ProjectHost(Host):
    """Manages the layers of the project, and those that Processing opened for earlier steps."""

    def __init__(self, context: QgsProcessingContext) -> None:
        super().__init__()
        self._stores: list[Any] = [QgsProject.instance().layerStore()]
        self._closed: list[_Closed] = []
        layers = QgsProject.instance().mapLayers().values()
        self.open_files = [
            Path(decoded(each)[0]) for each in layers if each.providerType() == "ogr"
        ]
        self._watch(context)

    def running(self, context: QgsProcessingContext) -> AbstractContextManager[None]:
        """Makes this the host of the worker thread, which has a context of its own."""
        self._watch(context)
        return self.as_current()

    def name_raster_layers(self, written: dict[str, str], context: QgsProcessingContext) -> None:
        """Replaces the path of a raster that joined a GeoPackage with the address of its layer."""
        for name, path in written.items():
            address = written[name] = self.addresses.get(Target.of(path), path)
            if address != path and context.willLoadLayerOnCompletion(path):
                waiting: Any = context.layersToLoadOnCompletion()
                waiting[address] = waiting.pop(path)
                context.setLayersToLoadOnCompletion(waiting)
        self.open_raster_layers(context)

    def open_raster_layers(self, context: QgsProcessingContext) -> None:
        """Opens new GeoPackage rasters, which Processing would take for vector layers or not find."""
        store: Any = context.temporaryLayerStore()
        for target, address in self.addresses.items():
            if not target.vector and address != target.typed:
                store.addMapLayer(QgsRasterLayer(address, address.rpartition(":")[2]))

    def _watch(self, context: QgsProcessingContext) -> None:
        self._stores.append(context.temporaryLayerStore())
        if context.project():
            self._stores.append(context.project().layerStore())

    def refuse_edited(self, targets: Sequence[Target]) -> None:
        def check() -> None:
            for layer, target in self._showing(targets):
                if layer.isEditable() and (
                    not target.in_database or _table_of(layer).lower() == target.table.lower()
                ):
                    raise CanopyError(
                        f"The layer '{layer.name()}' is being edited, and the output would "
                        "replace it. Stop editing it, or choose another name."
                    )
            for layer in self._layers_here():
                if layer.isEditable() and any(_would_unlock(layer, each) for each in targets):
                    raise CanopyError(
                        f"The layer '{layer.name()}' is being edited. Adding this output to its "
                        "file could lose later edits. Stop editing it, or choose another file."
                    )

        if targets:
            self._on_each_thread(check)

    @contextmanager
    def released(self, targets: Sequence[Target]) -> Iterator[None]:
        def reopen() -> None:
            self._close(targets)  # in case the main thread was too busy to do so before
            self._reopen()

        if not targets:
            yield
            return
        try:
            self._on_each_thread(lambda: self._close(targets))
            yield
        finally:
            self._on_each_thread(reopen, even_if_late=True)

    def close_unused_files(self) -> None:
        """QGIS closes a removed vector layer's file only when its event loop next runs."""
        super().close_unused_files()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def _on_each_thread(self, work: Callable[[], None], even_if_late: bool = False) -> None:
        """Calls `work` here and on the main thread, since only a layer's own thread may use it."""
        work()
        main = QCoreApplication.instance().thread()
        stores = [store for store in self._stores if not sip.isdeleted(store)]
        on_main = (store.thread() == main and store.count() for store in stores)
        if QThread.currentThread() != main and any(on_main):
            call: futures.Future[None] = futures.Future()
            _MAIN_THREAD.requested.emit(work, call)
            late = futures.wait([call], _WAIT_SECONDS).not_done
            if not (late and (even_if_late or call.cancel())):
                call.result()

    def _layers_here(self) -> list[Any]:
        """The layers that belong to this thread."""
        stores = [s for s in self._stores if not sip.isdeleted(s)]
        here = [s for s in stores if s.thread() == QThread.currentThread()]
        return list(dict.fromkeys(each for s in here for each in s.mapLayers().values()))

    def _showing(self, targets: Sequence[Target]) -> Iterator[tuple[Any, Target]]:
        """This thread's layers that read one of the targets."""
        for layer in self._layers_here():
            path, table = decoded(layer)
            if not path or not layer.isValid():
                continue
            indirect = path.lower().endswith(".vrt") or not os.path.exists(path)
            files = files_read([path]) if indirect else [path]
            for target in targets:
                if any(os.path.samefile(file, target.path) for file in files) and (
                    not target.in_database or _may_show(layer, table, target)
                ):
                    yield layer, target
                    break

    def _close(self, targets: Sequence[Target]) -> None:
        shown = [pair for pair in self._showing(targets) if not pair[0].isEditable()]
        if shown and QThread.currentThread() == QCoreApplication.instance().thread():
            for widget in QApplication.allWidgets():
                if isinstance(widget, QgsMapCanvas):
                    widget.stopRendering()
        for layer, target in shown:
            style = QgsMapLayerStyle()
            style.readFromLayer(layer)
            table = _table_of(layer) if target.in_database else ""
            self._closed.append(_Closed(layer, layer.source(), style, layer.crs(), table, target))
            layer.dataProvider().reloadData()  # closes QGIS's pool of connections too
            _set_source(layer, "")

    def _reopen(self) -> None:
        for closed in list(self._closed):
            if sip.isdeleted(closed.layer) or closed.layer.thread() == QThread.currentThread():
                self._closed.remove(closed)
                if not sip.isdeleted(closed.layer):
                    self._reopen_layer(*closed)

    def _reopen_layer(
        self, layer: Any, source: str, style: QgsMapLayerStyle, crs: Any, table: str, target: Target
    ) -> None:
        address, raster = self.addresses.get(target), isinstance(layer, QgsRasterLayer)
        parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), source)
        replaced = address is not None and parts.get("path", "").lower()[-4:] != ".vrt"
        if address and replaced and address != target.typed:  # one layer of several
            replaced = target.address(table).lower() == address.lower()
            if raster:
                source = f"GPKG:{parts['path']}:{table}"
            elif not parts.get("layerName"):
                source += f"|layername={table}"
        _set_source(layer, source, fresh_style=replaced and raster)
        if replaced and raster and layer.isValid():
            with suppress(CanopyError):
                style_raster(layer)
        else:
            style.writeToLayer(layer)
        if not replaced:
            layer.setCrs(crs)
        elif target in self.styles and layer.isValid():
            self.styles[target](layer)
        layer.triggerRepaint()


def close_layers(context: QgsProcessingContext, sources: Collection[str]) -> None:
    """Closes the layers that Processing opened from these paths or connection strings."""
    store: Any = context.temporaryLayerStore()
    for key, layer in store.mapLayers().items():
        if layer.isValid() and (layer.source() in sources or decoded(layer)[0] in sources):
            layer.dataProvider().reloadData()  # closes QGIS's pool of connections too
            store.removeMapLayer(key)


def close_inputs(context: QgsProcessingContext, parameters: dict[str, Any]) -> None:
    """Closes a failed run's inputs, which QGIS would keep open in a script's context."""
    lists = (value if isinstance(value, list) else [value] for value in parameters.values())
    paths = {text for each in lists for text in each if isinstance(text, str) and text}
    close_layers(context, paths)


def _table_of(layer: Any) -> str:
    """The table that a layer of a database shows, also where its source names only the file."""
    path, table = decoded(layer)
    if table:
        return table
    if isinstance(layer, QgsRasterLayer):
        tables = layers_in(Path(path))
        return next((name for name, raster in tables.items() if raster is not None), "")
    return layer.dataProvider().subLayers()[0].split(QgsDataProvider.sublayerSeparator())[1]


def _would_unlock(layer: Any, target: Target) -> bool:
    """Whether loading the output would release QGIS's lock on the layer's database.

    GDAL keeps the lock only if it opens a vector layer, under the same path as before.
    """
    path = decoded(layer)[0]
    is_same_file = os.path.exists(path) and os.path.samefile(path, target.path)
    return is_same_file and not (target.vector and Path(path) == Path(target.typed))


def _may_show(layer: Any, table: str, target: Target) -> bool:
    """Whether a layer of a database may be the output, or be confused with it from now on."""
    if isinstance(layer, QgsRasterLayer) == target.vector:
        return False
    name = table.lower().removeprefix(target.table.lower())
    return not name or (name != table.lower() and name[0] == "_" and name[1:].isdigit())


def _set_source(layer: Any, source: str, fresh_style: bool = False) -> None:
    options = QgsDataProvider.ProviderOptions()
    options.transformContext = layer.transformContext()
    layer.setDataSource(source, layer.name(), layer.providerType(), options, fresh_style)


class _MainThread(QObject):
    requested = pyqtSignal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self.moveToThread(QCoreApplication.instance().thread())
        self.requested.connect(self._run)

    @pyqtSlot(object, object)
    def _run(self, work: Callable[[], None], call: futures.Future[None]) -> None:
        if call.set_running_or_notify_cancel():
            try:
                work()
                call.set_result(None)
            except Exception as error:
                call.set_exception(error)


_MAIN_THREAD = _MainThread()
