"""Outputs appear whole and together, or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .errors import CanopyError
from .progress import current

_SIDE_FILES = ("{name}.aux.xml", "{name}.ovr", "{name}.msk", "{name}.vat.dbf", "{stem}.qml")


@contextmanager
def staged(
    outputs: Iterable[str | None], inputs: Iterable[str], cancellable: bool = True
) -> Iterator[list[str | None]]:
    """Temporary paths for `outputs`, moved into place if the block ends well. Skipped ones are None.

    Each lies in a hidden folder beside its target, so side files keep their names and the
    move is a rename. A block that commits something of its own is not `cancellable` after it.
    """
    targets = [Path(os.path.realpath(path)) if path else None for path in outputs]
    sources = [Path(path) for path in inputs]
    _refuse_clashes([target for target in targets if target], sources)
    try:
        with ExitStack() as cleanup:
            drafts = [_draft(target, cleanup) if target else None for target in targets]
            yield [str(draft) if draft else None for draft in drafts]
            if cancellable:
                current().check()  # closing a large file takes a while after its last tile
            moves = [(draft, target) for draft, target in zip(drafts, targets) if draft and target]
            # A format's side file, such as an ENVI header, can be an input's too.
            written = [t.parent / file.name for d, t in moves for file in d.parent.iterdir()]
            _refuse_clashes(written, sources)
            for draft, target in moves:
                _publish(draft, target)
    except OSError as error:
        raise CanopyError(
            f"Could not write the results: {error}. Check that the disk has room, that the "
            "folder is writable and that no program has the file open."
        ) from error


def _refuse_clashes(targets: list[Path], sources: list[Path]) -> None:
    for index, target in enumerate(targets):
        if target.is_dir():
            raise CanopyError(f"The output '{target}' is a folder. Give a file name.")
        if target in targets[:index]:
            raise CanopyError(f"Two outputs would both be written to '{target}'.")
        if target.exists() and any(path.exists() and target.samefile(path) for path in sources):
            raise CanopyError(f"The output '{target}' is also an input. Choose another name.")


def _draft(target: Path, cleanup: ExitStack) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix=".canopymap-", dir=target.parent)
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, target.name)


def _publish(draft: Path, target: Path) -> None:
    replacing = target.exists()
    os.replace(draft, target)
    for pattern in _SIDE_FILES:
        # With no earlier output, a style of this stem belongs to some other layer.
        if replacing or "{name}" in pattern:
            side_file = pattern.format(name=target.name, stem=target.stem)
            target.with_name(side_file).unlink(missing_ok=True)
    for side_draft in draft.parent.iterdir():
        os.replace(side_draft, target.with_name(side_draft.name))
