"""Openings and closings by reconstruction, 8-connected, for up to four radii at once.

A pixel's eight results lie side by side, so one vector instruction serves them all. Sweeps down
and up the image (Vincent, 1993) repeat until nothing changes, and visit only the runs of pixels
that are beside a change. A closing is held as the opening of the negated band.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..context import current_context
from ..kernels import kernel
from .erosion import erode
from .reader import trimmed

RADII_AT_ONCE = 4
SIGNS = (1.0, -1.0)
_LANES = 2 * RADII_AT_ONCE
_RUN = 16


class Reconstruction:
    """The reconstruction of one block. Only erosion sees the `margin` pixels around the block.

    `levels` (rows, columns, sign, radius) holds the erosions at first. A caller may raise them
    before `spread`, which turns them into the openings of the band and of its negative.
    """

    def __init__(self, values: np.ndarray, radii: Sequence[int], margin: int = 0) -> None:
        self.values, self._count = np.ascontiguousarray(trimmed(values, margin)), len(radii)
        height, width = self.values.shape
        bands, offsets = _erodible(values)
        eroded = np.empty((2, len(radii), height, width), bands.dtype)
        for side, index in np.ndindex(eroded.shape[:2]):
            current_context().check()
            erode(bands[side], radii[index], margin, eroded[side, index])
        self._bordered = np.empty((height + 2, width + 2, 2, RADII_AT_ONCE), np.float32)
        _interleave(eroded, offsets, self._bordered)
        self._bordered[[0, -1]] = self._bordered[:, [0, -1]] = -np.inf
        self.levels = self._bordered[1:-1, 1:-1, :, : len(radii)]

    def spread(self) -> None:
        height, width = self.values.shape
        # Bit 1 marks the runs that the next sweep down must visit, and bit 2 the next sweep up.
        waiting, step = np.full((height + 2, -(-width // _RUN) + 3), 3, np.uint8), -1
        _sweep(self._bordered, self.values, waiting, 1)
        while _sweep(self._bordered, self.values, waiting, step):
            current_context().check()
            step = -step

    def bands(self, rows: slice, columns: slice) -> np.ndarray:
        """The openings and the closings (2, radii, rows, columns) of a part, with NaN for nodata."""
        shape = rows.stop - rows.start, columns.stop - columns.start
        out = np.empty((2, self._count, *shape), np.float32)
        _separate(self._bordered, self.values, rows.start, columns.start, out)
        return out


def _erodible(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The band and its negative, less an offset each, with nodata above every value.

    Whole numbers become 16-bit, which erodes twice as fast.
    """
    low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    bands = np.empty((2, *values.shape), np.uint16)
    if float(high) - float(low) < 65536 and _to_whole_numbers(
        values.ravel(), low, high, *bands.reshape(2, -1)
    ):
        return bands, np.array([low, -high])
    return np.fmin([values, -values], np.float32("inf")), np.zeros(2, np.float32)


@kernel
def _to_whole_numbers(
    values: np.ndarray, low: np.float32, high: np.float32, above: np.ndarray, below: np.ndarray
) -> bool:
    fractions, top = 0, np.float32(65535)
    for i in range(values.size):
        value = values[i]
        fractions += np.floor(value) < value
        above[i] = np.int32(value - low if value == value else top)
        below[i] = np.int32(high - value if value == value else top)
    return not fractions


@kernel
def _interleave(eroded: np.ndarray, offsets: np.ndarray, bordered: np.ndarray) -> None:
    for row in range(eroded.shape[2]):
        lanes = bordered[row + 1, 1:].reshape(-1)
        for lane in range(_LANES):
            side, index = divmod(lane, RADII_AT_ONCE)
            line, offset = eroded[side, min(index, eroded.shape[1] - 1), row], offsets[side]
            for x in range(line.size):
                lanes[np.uint64(x * _LANES + lane)] = np.float32(line[x]) + offset


@kernel
def _separate(
    bordered: np.ndarray, values: np.ndarray, top: int, left: int, out: np.ndarray
) -> None:
    for row in range(out.shape[2]):
        lanes, own = bordered[top + row + 1, left + 1 :].reshape(-1), values[top + row, left:]
        for side in range(2):
            for index in range(out.shape[1]):
                line, lane = out[side, index, row], side * RADII_AT_ONCE + index
                for x in range(line.size):
                    level = lanes[np.uint64(x * _LANES + lane)] * np.float32(1 - 2 * side)
                    line[x] = level if own[x] == own[x] else own[x]


@intrinsic
def _raise_run(_typing: Any, bordered: Any, values: Any, place: Any) -> Any:
    """Raise each pixel of a run to the four neighbours before it, but not above its own value.

    `place` is the first pixel's number in `bordered` and in `values`, the run's length, and the
    steps to the next pixel and the next row. Returns whether any pixel rose.
    """
    floats = ir.VectorType(ir.FloatType(), _LANES)
    signs = floats([sign for sign in SIGNS for _ in range(RADII_AT_ONCE)])

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        levels, own = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip((bordered, values), arguments)
        )
        first, first_value, length, step, row_step = cgutils.unpack_tuple(builder, arguments[2])

        def at(pixel: Any) -> Any:
            return builder.gep(builder.bitcast(levels, floats.as_pointer()), [pixel])

        def load(pixel: Any) -> Any:
            return builder.load(at(pixel), align=4)

        def first_if(test: str, a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(test, a, b), a, b)

        last = cgutils.alloca_once_value(builder, load(builder.sub(first, step)))
        gain = cgutils.alloca_once_value(builder, floats(None))
        with cgutils.for_range(builder, length) as loop:
            offset = builder.mul(loop.index, step)
            pixel = builder.add(first, offset)
            value = builder.load(builder.gep(own, [builder.add(first_value, offset)]))
            one = builder.insert_element(floats(None), value, ir.IntType(32)(0))
            repeated = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _LANES)(None))
            # Nodata lets nothing through.
            ceiling = first_if(">", builder.fmul(repeated, signs), floats([-np.inf] * _LANES))
            old = new = load(pixel)
            above = builder.sub(pixel, row_step)
            for other in (builder.sub(above, step), above, builder.add(above, step)):
                new = first_if(">", new, load(other))
            new = first_if("<", first_if(">", new, builder.load(last)), ceiling)
            builder.store(new, last)
            builder.store(new, at(pixel), align=4)
            builder.store(first_if(">", builder.fsub(new, old), builder.load(gain)), gain)
        risen = builder.fcmp_ordered(">", builder.load(gain), floats(None))
        return cgutils.is_true(builder, builder.bitcast(risen, ir.IntType(_LANES)))

    return types.boolean(bordered, values, types.UniTuple(types.int64, 5)), generate


@kernel
def _sweep(bordered: np.ndarray, values: np.ndarray, waiting: np.ndarray, step: int) -> bool:
    """One sweep down (`step` 1) or up (-1). The last column of `waiting` marks whole rows."""
    (height, width), runs, u = values.shape, waiting.shape[1] - 3, np.uint64
    this, other, changed = 1 + (step < 0), 1 + (step > 0), False
    for row in range(1 if step > 0 else height, height + 1 if step > 0 else 0, step):
        if not waiting[u(row), -1] & this:
            continue
        waiting[u(row), -1] &= other
        for run in range(1 if step > 0 else runs, runs + 1 if step > 0 else 0, step):
            if not waiting[u(row), u(run)] & this:
                continue
            waiting[u(row), u(run)] &= other
            left, right = (run - 1) * _RUN, min(run * _RUN, width)
            x = left if step > 0 else right - 1
            firsts = row * (width + 2) + x + 1, (row - 1) * width + x
            if _raise_run(bordered, values, (*firsts, right - left, step, step * (width + 2))):
                changed = True
                for column in (run - 1, run, run + 1, runs + 2):
                    waiting[u(row + step), u(column)] |= this
                    waiting[u(row), u(column)] |= other
                    waiting[u(row - step), u(column)] |= other
                waiting[u(row), u(run + step)] |= this
    return changed
