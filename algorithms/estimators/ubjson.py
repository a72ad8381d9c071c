"""Reads Universal Binary JSON as XGBoost writes it. XGBoost's own reader can crash on bad bytes."""

from __future__ import annotations

from io import BytesIO
from typing import Any

import numpy as np

_NUMBERS = {b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def read_ubjson(data: bytes) -> Any:
    """Decode to dictionaries, lists, numbers and numpy arrays."""
    stream = BytesIO(data)

    def numbers(marker: bytes, count: int) -> np.ndarray:
        kind = np.dtype(_NUMBERS[marker])
        return np.frombuffer(stream.read(count * kind.itemsize), kind, count)

    def text(marker: bytes) -> str:
        return stream.read(value(marker)).decode()

    def array() -> Any:
        marker, kind = stream.read(1), b""
        if marker == b"$":
            kind, marker = stream.read(1), stream.read(1)
        if marker != b"#":
            raise ValueError("an array has no length")
        count = numbers(stream.read(1), 1).item()
        return numbers(kind, count) if kind else [value(stream.read(1)) for _ in range(count)]

    def value(marker: bytes) -> Any:
        if marker == b"{":
            markers = iter(lambda: stream.read(1), b"}")
            return {text(each): value(stream.read(1)) for each in markers}
        if marker == b"[":
            return array()
        if marker == b"S":
            return text(stream.read(1))
        return _CONSTANTS[marker] if marker in _CONSTANTS else numbers(marker, 1).item()

    return value(stream.read(1))
