"""Writes a job's outputs atomically: all appear or none does, and no other file is harmed."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .context import current_context
from .errors import CanopyError
from .outputs.containers import refuse_other_layers
from .outputs.database import is_database, layers_in, require_writable, table_for
from .outputs.drafts import draft_folder, one_writer
from .outputs.landing import Landing, land
from .outputs.side_files import SideFiles
from .outputs.sources import files_read
from .outputs.target import Target

_PAUSES = (0, 0.1, 0.4)  # seconds


class Host:
    """The program that runs a job, and may have its outputs open. This one has none open.

    `inputs` are sources that the job does not know of, and `crs` is the WKT of the results, if it
    is known. `addresses` says how to open each output that has been written, and `styles` how
    to draw one whose file does not say. `open_files` are the files that the program has open.
    """

    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.open_files: list[Path] = []
        self.crs: str | None = None
        self.addresses: dict[Target, str] = {}
        self.styles: dict[Target, Callable[[Any], None]] = {}

    def opened_as(self, path: Path) -> Path:
        """The path, perhaps through a link, under which the program has this file open.

        Opening a database under any other path would release the program's lock on it.
        """
        candidates = (each for each in self.open_files if each.suffix == path.suffix)
        return next((each for each in candidates if Path(os.path.realpath(each)) == path), path)

    def refuse_edited(self, targets: Sequence[Target]) -> None:
        """Raise if replacing one of these outputs would lose unsaved edits."""

    @contextmanager
    def released(self, targets: Sequence[Target]) -> Iterator[None]:
        """Close the layers that show these outputs, and open them again after the block."""
        yield

    def close_unused_files(self) -> None:
        gc.collect()

    @contextmanager
    def as_current(self) -> Iterator[None]:
        token = _host.set(self)
        try:
            yield
        finally:
            _host.reset(token)


_host: ContextVar[Host] = ContextVar("host")


def current_host() -> Host:
    return _host.get(None) or Host()


@contextmanager
def staged(
    outputs: Iterable[Target | str | None],
    inputs: Iterable[str],
    last_step: Callable[[], None] = lambda: None,
) -> Iterator[list[str | None]]:
    """Yield a draft path for each output, or None if it is skipped. On success, publish the drafts.

    Each draft lies in a hidden folder beside its target, so side files keep their names and the move
    is a rename. An existing GeoPackage gains a layer instead. If `last_step` fails, all is undone.
    """
    given = [Target.of(each) if each and not isinstance(each, Target) else each for each in outputs]
    targets, sources = [each for each in given if isinstance(each, Target)], list(inputs)
    checked = _check(targets, sources)
    with _file_errors(), ExitStack() as cleanup:
        drafts = {
            target: cleanup.enter_context(draft_folder(target.path.parent)) / target.path.name
            for target in targets
        }
        yield [str(drafts[each]) if isinstance(each, Target) else None for each in given]
        current_context().check()  # closing a large file takes a while after its last tile
        _publish(drafts, sources, checked, last_step)


def _check(targets: Sequence[Target], inputs: Sequence[str]) -> set[Path]:
    """Raise, before any work is done, if an output cannot be written or would harm a file.

    Returns the existing files that may be replaced.
    """
    host = current_host()
    with _file_errors():
        _refuse_repeats(targets)
        with _writing_to(targets):
            opened = {t.path: host.opened_as(t.path) for t in targets if t.in_database}
            databases = {path for path in opened if is_database(opened[path])}
            layers = {path: layers_in(opened[path]) for path in databases}
            # A new layer may join an input's GeoPackage, since it cannot be that input.
            new = [t for t in targets if t.layer and t.layer.lower() not in layers.get(t.path, ())]
            refuse_inputs([t.path for t in targets if t not in new], inputs)
            for target in targets:
                if target.path in databases:
                    table_for(target, layers[target.path])
                    require_writable(opened[target.path])
        replaced = []
        for target in (target for target in targets if target.path not in databases):
            sides = SideFiles(target.path)
            written = [path for path in sides.expected() if sides.may_write(path.name, host.crs)]
            replaced += [*written, *sides.stale()]
            if target.path.exists():
                refuse_other_layers(target)
        existing = [target for target in targets if target.path.exists()]
        replaced = [path for path in replaced if path.exists()]
        refuse_inputs([path for path in replaced if all(path != t.path for t in targets)], inputs)
        host.refuse_edited(existing)
        if _in_use(replaced):
            with host.released([target for target in existing if target.path not in databases]):
                _require_closed(replaced)
    return set(replaced)


def _publish(
    drafts: dict[Target, Path], inputs: list[str], checked: set[Path], last_step: Callable[[], None]
) -> None:
    host, by_file = current_host(), dict[Path, dict[Target, Path]]()
    for target, draft in drafts.items():
        if draft.exists():
            by_file.setdefault(target.path, {})[target] = draft
    targets = [target for group in by_file.values() for target in group]
    existing = [target for target in targets if target.path.exists()]
    host.refuse_edited(existing)
    with host.released(existing), _writing_to(targets):
        landings = [Landing(group, host.opened_as(path)) for path, group in by_file.items()]
        replaced = []
        for landing in landings:
            replaced += [landing.path.with_name(file.name) for file in landing.files]
            replaced += landing.stale
            if not landing.joins and landing.path not in checked and landing.path.exists():
                refuse_other_layers(next(iter(landing.drafts)))
        refuse_inputs([path for path in replaced if path not in checked], inputs)
        _require_closed(replaced)
        land(landings, last_step)
        host.addresses.update({t: each.address(t) for each in landings for t in each.drafts})


def _writing_to(targets: Sequence[Target]) -> AbstractContextManager[None]:
    return one_writer() if any(target.in_database for target in targets) else nullcontext()


def _refuse_repeats(targets: Sequence[Target]) -> None:
    taken = set()
    for target in targets:
        if target.path.is_dir():
            raise CanopyError(f"The output '{target.path}' is a folder. Give a file name.")
        table = target.table.lower() if target.in_database else ""
        destination = str(target.path).casefold(), table  # as Windows and macOS compare names
        if destination in taken:
            raise CanopyError(f"Two outputs would both be written to '{target.path}'.")
        taken.add(destination)


def refuse_inputs(paths: Sequence[Path], inputs: Sequence[str]) -> None:
    """Raise if one of `paths` is an input, or a file that an input reads."""
    existing = [path for path in paths if path.exists()]
    for source in files_read([*inputs, *current_host().inputs]) if existing else ():
        for path in existing:
            if path.samefile(source):
                raise CanopyError(
                    f"The output '{path}' is also an input, or a file that an input reads. "
                    "Choose another name."
                )


def _in_use(paths: Iterable[Path]) -> Path | None:
    """The first of the files that is open. Windows refuses to rename one, even to its own name."""
    for path in paths:
        try:
            os.replace(path, path)
        except FileNotFoundError:
            continue
        except PermissionError:
            return path
    return None


def _require_closed(paths: Sequence[Path]) -> None:
    """Raise if a file stays open. A map canvas or a virus scanner may need a moment to close it."""
    for pause in _PAUSES:
        if not _in_use(paths):
            return
        time.sleep(pause)
        current_host().close_unused_files()
    if path := _in_use(paths):
        raise CanopyError(
            f"'{path}' is open in another program, or is protected, so it cannot be replaced. "
            "Close it there, or choose another name. Nothing was written."
        )


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CanopyError(
            f"Could not write the results: {error}. Check that the disk has room, that the "
            "folder is writable and that no program has the file open."
        ) from error
