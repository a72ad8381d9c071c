"""The first two stages of ResNet-18 (He and others, 2016) as an ONNX graph.

The weights are published as safetensors. An ONNX file is a protocol buffer, and the few fields
needed here are written directly, which spares users a second package. The numbers are the field
numbers of onnx.proto.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np

_FLOAT, _INTEGERS, _IR_VERSION, _OPSET = 1, 7, 8, 13


class Graph:
    """An ONNX graph whose input, 'image', is float32 (1, 3, rows, columns)."""

    def __init__(self) -> None:
        self._fields: list[bytes] = []

    def constant(self, values: np.ndarray) -> str:
        name = f"constant {len(self._fields)}"
        shape = b"".join(_field(1, side) for side in values.shape)
        data = _field(9, values.astype("<f4").tobytes())
        self._fields.append(_field(5, shape + _field(2, _FLOAT) + _field(8, name) + data))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Sequence[int]) -> str:
        name = f"node {len(self._fields)}"
        parts = [*(_field(1, each) for each in inputs), _field(2, name), _field(4, operator)]
        for key, values in attributes.items():
            numbers = b"".join(_field(8, value) for value in values)
            parts.append(_field(5, _field(1, key) + numbers + _field(20, _INTEGERS)))
        self._fields.append(_field(1, b"".join(parts)))
        return name

    def serialised(self, outputs: Sequence[str]) -> bytes:
        tensor = _field(2, _field(1, _field(1, _FLOAT)))
        ends = [(11, "image"), *((12, name) for name in outputs)]
        fields = [_field(number, _field(1, name) + tensor) for number, name in ends]
        graph = b"".join([*self._fields, _field(2, "encoder"), *fields])
        return _field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(2, _OPSET))


def resnet_18(safetensors: bytes) -> bytes:
    """The ONNX model that gives 64 feature maps at a stride of 4 pixels, and 128 at 8."""
    start = 8 + int.from_bytes(safetensors[:8], "little")
    header, graph, outputs = json.loads(safetensors[8:start]), Graph(), []

    def weights(name: str) -> np.ndarray:
        first, end = (start + offset for offset in header[name]["data_offsets"])
        return np.frombuffer(safetensors[first:end], "<f4").reshape(header[name]["shape"])

    def convolved(source: str, name: str, norm: str, stride: int) -> str:
        """A convolution, with its batch normalisation folded in."""
        scale = weights(f"{norm}.weight") / np.sqrt(weights(f"{norm}.running_var") + 1e-5)
        kernel = weights(f"{name}.weight") * scale[:, None, None, None]
        bias = weights(f"{norm}.bias") - weights(f"{norm}.running_mean") * scale
        constants, pad = map(graph.constant, (kernel, bias)), kernel.shape[2] // 2
        return graph.node("Conv", source, *constants, strides=[stride] * 2, pads=[pad] * 4)

    maps = graph.node("Relu", convolved("image", "conv1", "bn1", 2))
    maps = graph.node("MaxPool", maps, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in (1, 2):
        for block, stride in ((f"layer{stage}.0", stage), (f"layer{stage}.1", 1)):
            inner = graph.node("Relu", convolved(maps, f"{block}.conv1", f"{block}.bn1", stride))
            if stride > 1:
                maps = convolved(maps, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            residual = convolved(inner, f"{block}.conv2", f"{block}.bn2", 1)
            maps = graph.node("Relu", graph.node("Add", maps, residual))
        outputs.append(maps)
    return graph.serialised(outputs)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
