"""Dataclasses that go into a model file as JSON and plain arrays."""

from __future__ import annotations

import dataclasses
import re
import typing
from typing import Any, Callable, ClassVar

import numpy as np

_KINDS: dict[str, type[Stored]] = {}
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class UnknownKind(ValueError):
    """The file holds a part that this release lacks."""


class Stored:
    """Base of the dataclasses in a model. `kind` and the field names are the file format.

    Kernels trust their arguments, so `__post_init__` must check whatever they index by.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, saved: bool = True) -> None:
        """Register the kind. One that is not `saved` fits only one image, and is refused in a file."""
        if saved and "kind" in vars(cls):
            _KINDS[cls.kind] = cls


def expect(condition: object, what: str) -> None:
    """Raise `ValueError` about an invalid `what`, unless `condition` holds."""
    if not condition:
        raise ValueError(f"invalid {what}")


def expect_array(array: np.ndarray, dtype: type, shape: tuple[int | None, ...], what: str) -> None:
    """Check an array's type and shape. `None` in `shape` allows any length."""
    expect(array.dtype == dtype and array.ndim == len(shape), what)
    expect(all(wanted in (None, actual) for wanted, actual in zip(shape, array.shape)), what)


def encode(value: Any, put_array: Callable[[np.ndarray], str]) -> Any:
    """Convert a value to JSON data. `put_array` stores an array and returns its name."""
    if isinstance(value, Stored):
        fields = dataclasses.fields(typing.cast(Any, value))
        parts = {field.name: encode(getattr(value, field.name), put_array) for field in fields}
        return {"kind": value.kind, **parts}
    if isinstance(value, np.ndarray):
        return put_array(value)
    if isinstance(value, tuple):
        return [encode(item, put_array) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(data: Any, wanted: Any, get_array: Callable[[str], np.ndarray]) -> Any:
    """Rebuild a value of the type `wanted`. Only registered dataclasses can come out."""
    origin, arguments = typing.get_origin(wanted), typing.get_args(wanted)
    if origin is typing.Union:
        return None if data is None else decode(data, arguments[0], get_array)
    if origin is tuple:
        expect(isinstance(data, list), "list")
        return tuple(decode(item, arguments[0], get_array) for item in data)
    if wanted is np.ndarray:
        return get_array(data)
    if origin is None and issubclass(wanted, Stored):
        if data["kind"] not in _KINDS:
            raise UnknownKind(data["kind"])
        cls = _KINDS[data["kind"]]
        expect(issubclass(cls, wanted), data["kind"])
        hints = typing.get_type_hints(cls)
        fields = {key: value for key, value in data.items() if key != "kind"}
        return cls(**{key: decode(value, hints[key], get_array) for key, value in fields.items()})
    expect(_is_plain(data, origin or wanted), "value")
    return data


def _is_plain(value: Any, wanted: Any) -> bool:
    """Whether the value is safe for kernels and GDAL. A lone Unicode surrogate aborts GDAL."""
    if wanted is float:
        return type(value) in (int, float) and abs(value) <= _LARGEST_FLOAT32
    if type(value) is not wanted:
        return False
    if isinstance(value, str):
        return not re.search("[\0\ud800-\udfff]", value)
    return not isinstance(value, int) or abs(value) < 2**31
