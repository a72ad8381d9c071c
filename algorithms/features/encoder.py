"""Runs a pretrained network with ONNX Runtime, on the processor."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..networks import RESNET_18, Network, checksum
from ..optional_packages import library
from .resnet import resnet_18

# The network sees squares of `SIDE` pixels, and the outer `MARGIN` pixels are only context.
SIDE, MARGIN = 320, 32
MIN_SIDE, MAX_SIDE = 96, 1024


class Encoder:
    """A network that turns a square image of `side` pixels into square feature maps."""

    def __init__(self, name: str, model: bytes) -> None:
        runtime = library("onnxruntime")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # the tiles already run in parallel
        options.log_severity_level = 4
        try:
            self._session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
            (self._input,) = self._session.get_inputs()
            fixed = [side for side in self._input.shape[2:] if isinstance(side, int)]
            self.side: int = fixed[0] if fixed else SIDE
            usable = MIN_SIDE <= self.side <= MAX_SIDE
            maps = self.run(np.zeros((3, self.side, self.side), np.float32)) if usable else []
        except Exception as error:  # ONNX Runtime's errors have no common base class
            raise _unusable(name, f" ONNX Runtime said: {error}") from error
        self.channels = sum(map(len, maps))
        if not self.channels:
            raise _unusable(name)

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        """The feature maps (channels, rows, columns). Other outputs are left out."""
        outputs = self._session.run(None, {self._input.name: image[None]})
        return [
            np.nan_to_num(own[0].astype(np.float32), copy=False)
            for own in outputs
            if own.ndim == 4 and own.shape[2] == own.shape[3] >= self.side / MARGIN
        ]


def _unusable(name: str, detail: str = "") -> CanopyError:
    return CanopyError(
        f"'{name}' is not an ONNX encoder that can be used. It must be a single file with one "
        f"float32 input (1, 3, rows, columns), of any size or a square of {MIN_SIDE} to {MAX_SIDE} "
        f"pixels. It must give feature maps (1, channels, rows, columns) with a stride of at most "
        f"{MARGIN} pixels.{detail}"
    )


def encoder(network: Network) -> Encoder:
    """The installed network, which is loaded again only if its file changes."""
    path = network.path
    return _loaded(network, path, path.is_file() and path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _loaded(network: Network, _path: Path, _modified: int) -> Encoder:
    data = network.read()
    return Encoder(network.name, resnet_18(data) if network.sha256 == RESNET_18.sha256 else data)


def own_network(path: Path, context: RunContext) -> Network:
    """Install a user's ONNX encoder, so that models can find it by its checksum."""
    network = Network(path.name, checksum(path))
    if not network.is_intact():
        Encoder(path.name, path.read_bytes())  # a file that cannot be used is not kept
        network.install(path)
        context.info(f"Models find '{path.name}' by its checksum, in this copy: {network.path}")
    return network
