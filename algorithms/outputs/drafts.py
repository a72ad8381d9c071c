"""Hidden folders for unfinished files, and the locks that show which of them are in use.

The locks are SQLite's: they work on every system, between threads too, and end with their process.
"""

from __future__ import annotations

import gc
import os
import platform
import shutil
import sqlite3
import tempfile
import time
import traceback
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..context import current_context

_PREFIX = ".canopymap-"
_THIS_COMPUTER = f"{_PREFIX}{zlib.crc32(platform.node().encode()):08x}-"
_LOCK, _BACKUPS, _LANDED = ".canopymap.lock", ".canopymap.backups", ".canopymap.landed"
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def draft_folder(parent: Path, mode: int = 0o777) -> Iterator[Path]:
    """A new folder in `parent`, deleted after the block. Those of killed runs are deleted first.

    Its files inherit the permissions of `parent`, which those in a `mkdtemp` folder do not.
    """
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError, sqlite3.Error):  # it is in use, or another user's
            if _is_abandoned(other):
                _discard(other)
    folder = parent / f"{_THIS_COMPUTER}{uuid.uuid4().hex[:8]}"
    folder.mkdir(mode)
    try:
        with ExitStack() as held:
            with suppress(sqlite3.Error):  # some network drives have no locks
                held.enter_context(closing(_lock(folder / _LOCK)))
            (folder / _BACKUPS).mkdir()
            yield folder
    except BaseException as error:
        if not _discard(folder):  # on Windows, a file that the stopped job still has open
            traceback.clear_frames(error.__traceback__)
            gc.collect()
        raise
    finally:
        _discard(folder)


def files_in(folder: Path) -> list[Path]:
    """What was written into a draft folder."""
    return [path for path in folder.iterdir() if path.name not in (_LOCK, _BACKUPS, _LANDED)]


@contextmanager
def moved_into_place(folder: Path, new: Iterable[Path], stale: Iterable[Path]) -> Iterator[None]:
    """Move `new` files up out of `folder` and remove `stale` ones. An error undoes all of it."""
    moves = {draft: folder.parent / draft.name for draft in new}
    with ExitStack() as undo:
        for old in dict.fromkeys([*moves.values(), *stale]):
            if os.path.lexists(old):
                os.replace(old, folder / _BACKUPS / old.name)
                undo.callback(os.replace, folder / _BACKUPS / old.name, old)
        for draft, final in moves.items():
            os.replace(draft, final)
            undo.callback(os.replace, final, draft)
        yield
        undo.pop_all()
    with suppress(OSError):
        (folder / _LANDED).touch()


@contextmanager
def one_writer() -> Iterator[None]:
    """Wait until no other CanopyMap run of this user is changing a database."""
    user = zlib.crc32(os.fsencode(os.path.expanduser("~")))
    path = Path(tempfile.gettempdir(), f"canopymap-{user:08x}.lock")
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(closing(_lock(path, 0.2)))
            except sqlite3.Error as error:
                if "locked" in str(error):
                    current_context().check()
                    continue
            break
        yield


def _lock(path: Path, wait_seconds: float = 0) -> sqlite3.Connection:
    connection = sqlite3.connect(path, wait_seconds, isolation_level=None)
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _is_abandoned(folder: Path) -> bool:
    """Whether the folder's run has ended. Another computer's lock may be invisible, so age decides."""
    if folder.is_symlink() or not folder.is_dir():
        return False
    if (folder / _BACKUPS).exists():  # made after the lock was taken
        _lock(folder / _LOCK).close()
        if folder.name.startswith(_THIS_COMPUTER):
            return True
    changed = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
    return time.time() - changed > _ABANDONED_SECONDS


def _discard(folder: Path) -> bool:
    """Delete a draft folder. If its run did not finish, first restore the files that it replaced."""
    with suppress(OSError):
        if not (folder / _LANDED).exists():
            for backup in (folder / _BACKUPS).glob("*"):
                if not os.path.lexists(folder.parent / backup.name):
                    os.replace(backup, folder.parent / backup.name)
        for path in files_in(folder):  # first, so that a folder that remains can be deleted later
            if not path.is_dir():
                path.unlink()
        shutil.rmtree(folder)
    return not folder.exists()
