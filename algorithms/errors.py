"""The two exceptions that stop a job, and helpers for their messages."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterable

# What a layer's source can hold: QGIS's credentials, a login or a signed query in a URL, and
# the password of a database.
_SECRETS = re.compile(
    r"\|credential:[^|\n]*?(?=\||'(?:[\s.,:]|$)|$)"
    r"| authcfg='?\w+'?"
    r"|(?<=://)[^/\s]+@"
    r"|(?P<file>[./][\w%-]+)\?[\w%.-]+=[^\s'|]*"
    r"|\bpassword=(?:'[^']*'|[^\s']+)",
    re.MULTILINE,
)


class CanopyError(Exception):
    """A problem with the input or the computer. The message is written for the user."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class Cancelled(Exception):
    """The user stopped the run."""


def without_secrets(text: str) -> str:
    """A layer's source, or a message that quotes one, without its credentials."""
    return _SECRETS.sub(r"\g<file>", text)


def forget_frames(error: BaseException | None) -> None:
    """Free a stopped job's arrays and files, which its threads' futures keep in a reference cycle."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error.__traceback__, error = None, error.__context__


def comma_list(items: Iterable[object], maximum: int = 12) -> str:
    """Join items for a message. Those beyond `maximum` are only counted."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - maximum:,} more" if len(texts) > maximum else ""
    return ", ".join(texts[:maximum]) + rest


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as '1 pixel', '2,400 pixels' or '3 classes'."""
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"
