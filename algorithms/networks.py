"""The weights of pretrained networks. Light enough to import while QGIS starts.

Installed weights are files in one folder, named by their SHA-256. A model holds only that
checksum, so it can neither point at another file nor start a download.
"""

from __future__ import annotations

import hashlib
import os
import re
import uuid
from pathlib import Path
from typing import NamedTuple

from .errors import CanopyError
from .optional_packages import how_to_install

FOLDER_VARIABLE = "CANOPYMAP_NETWORKS"


class Network(NamedTuple):
    """A pretrained encoder: ResNet-18, or a user's ONNX file. `name` is only for messages."""

    name: str
    sha256: str

    @property
    def path(self) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise CanopyError(f"The checksum of the network '{self.name}' is damaged.")
        return folder() / self.sha256

    @property
    def how_to_install(self) -> str:
        if self.sha256 == RESNET_18.sha256:
            return how_to_install([RESNET_18.name])
        return (
            f"Run 'Install missing packages' with 'Folder of network weights' set to a folder that "
            f"holds the ONNX file whose SHA-256 is {self.sha256}."
        )

    def read(self) -> bytes:
        """The installed file's contents, after their checksum has been verified."""
        try:
            data = self.path.read_bytes()
        except OSError as error:
            problem = f"The weights of the network '{self.name}' are not installed."
            raise CanopyError(f"{problem} {self.how_to_install}") from error
        if hashlib.sha256(data).hexdigest() != self.sha256:
            problem = f"The installed weights of the network '{self.name}' have the wrong checksum."
            raise CanopyError(f"{problem} {self.how_to_install}")
        return data

    def is_intact(self) -> bool:
        return self.path.is_file() and checksum(self.path) == self.sha256

    def install(self, source: Path) -> None:
        """Copy `source` into the folder of networks, if it has this network's checksum."""
        draft = self.path.with_name(f"{uuid.uuid4().hex}.part")
        try:
            data = source.read_bytes()
            if hashlib.sha256(data).hexdigest() != self.sha256:
                raise CanopyError(
                    f"'{source.name}' does not hold the weights of {self.name}, whose SHA-256 "
                    f"checksum is {self.sha256}. It was not installed."
                )
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(data)
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise CanopyError(f"Could not install the network '{self.name}': {error}") from error


RESNET_18 = Network("ResNet-18", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612")
RESNET_18_URL = (
    "https://huggingface.co/timm/resnet18.a1_in1k/resolve/"
    "491b427b45c94c7fb0e78b5474cc919aff584bbf/model.safetensors"
)
NETWORKS = {RESNET_18.name: RESNET_18}


def folder() -> Path:
    """The plugin sets the variable to a folder in the QGIS profile, unless the user has set it."""
    return Path(os.environ.get(FOLDER_VARIABLE) or Path.home() / ".canopymap" / "networks")


def checksum(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise CanopyError(f"Could not read the network '{path}': {error.strerror}.") from error
