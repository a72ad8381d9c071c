"""Moves finished drafts to their final paths, all together or not at all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from osgeo import gdal

from ..context import current_context
from ..errors import CanopyError
from ..raster.gdal_errors import gdal_errors
from .database import is_database, layers_added, layers_in, table_for
from .drafts import files_in, moved_into_place
from .raster_tables import content_mark
from .side_files import SideFiles
from .target import Target


class Landing:
    """The move of one file's drafts to its final path.

    There are several drafts only if they are layers of a database. `joins` is true if they are
    added to an existing database, and `stale` lists the outdated side files to delete.
    `database` is the path under which the existing file is opened.
    """

    def __init__(self, drafts: dict[Target, Path], database: Path) -> None:
        self.drafts, self._database = drafts, database
        first, self._draft = next(iter(drafts.items()))
        self.path, self._in_database = first.path, first.in_database and is_database(self._draft)
        self.joins = self._in_database and is_database(database)
        self.earlier = layers_in(database) if self.joins else {}
        self.tables: dict[Target, str] = {}
        layers = dict(self.earlier)
        for target, draft in drafts.items() if self._in_database else ():
            content = "" if target.vector else content_mark(*layers_in(draft).values())
            self.tables[target] = table_for(target, layers, content)
            layers[self.tables[target].lower()] = None if target.vector else content
        self._shared = len(layers) > 1
        sides = SideFiles(self.path)
        self.files = [] if self.joins else _files_to_move(self._draft.parent, sides)
        self.stale = [] if self.joins and self._shared else sides.stale()
        if self.joins:
            self.stale = [path for path in self.stale if path.suffix in (".xml", ".qml", ".ovr")]

    def address(self, target: Target) -> str:
        """How to open an output: by its path, unless the file holds other layers too."""
        named = target in self.tables and (self._shared or target.layer)
        return target.address(self.tables[target]) if named else target.typed

    def begin(self, stack: ExitStack) -> None:
        """Copy the layers into their database. Leaving `stack` commits them."""
        layers = [(target, self.drafts[target], table) for target, table in self.tables.items()]
        if self.joins:
            stack.enter_context(layers_added(self._database, layers))
        elif len(layers) > 1 or any(table != draft.stem for _, draft, table in layers):
            target, draft, table = layers[0]
            aside = draft.rename(draft.with_name(f".layer-{draft.name}"))
            with gdal_errors(f"write '{self.path.name}'"):
                driver = "GPKG" if self.path.suffix.lower() == ".gpkg" else "SQLite"
                gdal.GetDriverByName(driver).Create(str(draft), 0, 0, 0, gdal.GDT_Unknown)
            with layers_added(draft, [(target, aside, table), *layers[1:]]):
                pass

    def move(self, stack: ExitStack) -> None:
        """Move the files to their final paths. An error inside `stack` moves them back."""
        stack.enter_context(moved_into_place(self._draft.parent, self.files, self.stale))

    def finish(self) -> None:
        """Log the names of the new layers, and clear their outdated statistics."""
        for target, table in self.tables.items() if self._shared else ():
            current_context().info(f"The result is the layer '{table}' of '{self.path.name}'.")
            # All rasters of the file keep their statistics in one side file.
            if not target.vector and Path(f"{self.path}.aux.xml").exists():
                with suppress(CanopyError), gdal_errors("clear old statistics"):
                    gdal.Open(target.address(table)).ClearStatistics()


def land(landings: Sequence[Landing], last_step: Callable[[], None]) -> None:
    """Put all outputs in place. Files move before any commit, since only a move can be undone."""
    _refuse_shared_files(landings)
    with ExitStack() as moves, ExitStack() as transactions:
        for landing in landings:
            landing.begin(transactions)
        for landing in landings:
            landing.move(moves)
        last_step()
    for landing in landings:
        landing.finish()


def _files_to_move(folder: Path, sides: SideFiles) -> list[Path]:
    def crs(file: Path) -> str:
        return file.read_text(errors="replace") if file.suffix == ".prj" else ""

    return [file for file in files_in(folder) if sides.may_write(file.name, crs(file))]


def _refuse_shared_files(landings: Sequence[Landing]) -> None:
    """Two outputs may share a side file only if it would be the same for both."""
    drafts: dict[Path, Path] = {}
    for landing in landings:
        for file in landing.files:
            final = landing.path.with_name(file.name)
            other = drafts.setdefault(final, file)
            if other != file and other.read_bytes() != file.read_bytes():
                raise CanopyError(f"Two outputs would both be written to '{final}'.")
    for landing in landings:
        landing.stale = [path for path in landing.stale if path not in drafts]
