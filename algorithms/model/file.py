"""The model file: a ZIP of versioned JSON and plain arrays. Opening one never runs code from it."""

from __future__ import annotations

import importlib
import json
import math
import os
import pkgutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .. import estimators, features, limits, model
from ..errors import CanopyError
from ..stored import UnknownKind, decode, encode
from .model import Model

FORMAT = "canopymap-model"
VERSION = 2
_MANIFEST = "model.json"


def save_model(saved: Model, path: str | os.PathLike) -> None:
    """Write a model to a file.

    Parameters
    ----------
    saved
        The model.
    path
        The file to write. An existing file is replaced.
    """
    arrays: dict[str, np.ndarray] = {}

    def put_array(array: np.ndarray) -> str:
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = array
        return name

    manifest = {"format": FORMAT, "version": VERSION, "model": encode(saved, put_array)}
    text = json.dumps(manifest, indent=1, ensure_ascii=False).encode()
    _require_size(len(text) + sum(array.nbytes + 128 for array in arrays.values()))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_MANIFEST, "w") as member:
            member.write(text)
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                np.save(member, array, allow_pickle=False)


def load_model(path: str | os.PathLike) -> Model:
    """Read a model from a file, without running any code from it.

    Parameters
    ----------
    path
        A file that `save_model` or a tool's Model output wrote.

    Returns
    -------
    Model

    Raises
    ------
    CanopyError
        If the file is not a model, is damaged, or comes from a newer version.
    """
    name = Path(path).name
    foreign = CanopyError(f"'{name}' is not a CanopyMap model. Use a tool's Model output.")
    newer = CanopyError(f"'{name}' was saved by a newer CanopyMap. Update the plugin to open it.")
    try:
        with open(path, "rb") as file:
            if file.read(2) != b"PK":
                raise foreign
    except OSError as error:
        raise CanopyError(f"Could not open the model '{path}': {error.strerror}.") from error
    _import_all_kinds()
    try:
        with zipfile.ZipFile(path) as archive:
            if _MANIFEST not in archive.namelist():
                raise foreign
            _require_size(sum(member.file_size for member in archive.infolist()))
            manifest = json.loads(archive.read(_MANIFEST))
            if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
                raise foreign
            if manifest["version"] > VERSION:
                raise newer
            unread = set(archive.namelist())

            def get_array(member_name: str) -> np.ndarray:
                unread.remove(member_name)  # once each, or the size limit would mean nothing
                with archive.open(member_name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                    member.read()  # the checksum is tested at the end of a member
                return np.ascontiguousarray(array)

            stored = manifest["model"]
            if manifest["version"] == 1:
                stored = _from_version_1(stored)
            return decode(stored, Model, get_array)
    except UnknownKind as error:
        raise newer from error
    except Exception as error:  # zipfile, zlib, json and numpy each fail in their own ways
        if error in (foreign, newer) or isinstance(error, _TooLarge):
            raise
        raise CanopyError(f"The model '{name}' is damaged ({error}). Train it again.") from error


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had a separate kind for stand models, whose recipe could name a table's columns."""
    new = {"kind": "model", "recipe": old["recipe"], "scores": old["scores"]}
    new["estimator"] = old.get("classifier") or old.get("regression")
    if old["kind"] != "stand model":
        return {**new, "kind": old["kind"]}
    new["recipe_id"] = old["stamp"]
    new["domain"] = {"kind": "domain", "pixel_size": math.sqrt(old["pixel_area"]), "layers": []}
    if not old["fields"]:
        return {**new, "recipe": {"kind": "recipe", "inputs": [], "steps": [], "outputs": []}}
    aggregation = {"fields": old["fields"], "polygon_pixels": old["stand_pixels"]}
    return {**new, "aggregation": {"kind": "aggregation", **aggregation}}


class _TooLarge(CanopyError):
    """The model is over the size limit, which must not be reported as a damaged file."""


def _require_size(size: int) -> None:
    if size > limits.MODEL_BYTES:
        raise _TooLarge(
            f"The model takes {-(-size >> 20):,} MB unpacked; the limit is {limits.MODEL_BYTES >> 20:,} MB."
        )


def _import_all_kinds() -> None:
    """A step or predictor registers its kind when its file is imported."""
    for package in (features, estimators, model):
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{package.__name__}.{module.name}")
