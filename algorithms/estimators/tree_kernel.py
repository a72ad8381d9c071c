"""Walks trees with 256 pixels at a time.

The pixels that reach a node are a set: the bits of one vector. A split divides the set in a few
vector instructions, and a branch that no pixel takes is never visited. Pixels that are alike mostly
go the same way, so a tree costs far fewer steps than 256 separate walks. Nodes wait in a queue,
which leaves the processor no branch to guess.

Pixel i is bit i // 8 of word i % 8, so no operation moves data between the words of a vector. The
vectors are LLVM's own, which it compiles to AVX2, SSE2 or ARM's NEON alike.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from ..kernels import kernel

_WORDS, _BITS = 8, 32
_PIXELS = _WORDS * _BITS
_TREES_AT_ONCE = 24
_WALKERS = 64
_INTEGERS, _FLOATS = ir.VectorType(ir.IntType(32), _WORDS), ir.VectorType(ir.FloatType(), _WORDS)


class _SetType(types.Type):
    """A set of pixels, which numba keeps in a vector register."""


_SET = _SetType(f"{__name__}.set")
register_model(_SetType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _INTEGERS))


def _row(context: Any, builder: Any, kind: Any, table: Any, row: Any) -> Any:
    """A pointer to the first vector of a row: a set if the table is int32, or else 256 floats."""
    vector, count = (_FLOATS, _BITS) if kind.dtype == types.float32 else (_INTEGERS, 1)
    data = builder.bitcast(
        context.make_array(kind)(context, builder, table).data, vector.as_pointer()
    )
    return builder.gep(data, [builder.mul(row, row.type(count))])


def _repeated(builder: Any, value: Any) -> Any:
    one = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, _INTEGERS(None))


@intrinsic
def _load(_typing: Any, sets: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, sets, *arguments), align=4)

    return _SET(sets, types.int64), generate


@intrinsic
def _store(_typing: Any, sets: Any, row: Any, pixels: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, sets, *arguments[:2]), align=4)

    return types.void(sets, types.int64, _SET), generate


def _set_operation(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_typing: Any, first: Any, second: Any) -> Any:
        return _SET(_SET, _SET), lambda _, builder, __, arguments: instruction(builder, *arguments)

    return operation


_in_both = _set_operation(ir.IRBuilder.and_)
_in_only_one = _set_operation(ir.IRBuilder.xor)


@intrinsic
def _has_pixels(_typing: Any, pixels: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(_PIXELS)
        return builder.icmp_unsigned("!=", builder.bitcast(arguments[0], whole), whole(0))

    return types.boolean(_SET), generate


@intrinsic
def _at_most(_typing: Any, table: Any, row: Any, threshold_bits: Any) -> Any:
    """The pixels whose value in the row is at most the float32 with these bits."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = _row(context, builder, table, *arguments[:2])
        threshold = _repeated(builder, builder.bitcast(arguments[2], ir.FloatType()))
        parts = []
        for bit in range(_BITS):
            values = builder.load(builder.gep(start, [ir.IntType(32)(bit)]), align=4)
            parts.append(builder.sext(builder.fcmp_ordered("<=", values, threshold), _INTEGERS))
        # Each part is 0 or -1. Joining them in pairs lets the processor work on many at once.
        width = 1
        while len(parts) > 1:
            shift = _INTEGERS([width] * _WORDS)
            parts = [builder.add(a, builder.shl(b, shift)) for a, b in zip(parts[::2], parts[1::2])]
            width *= 2
        return builder.neg(parts[0])

    return _SET(table, types.int64, types.int32), generate


@intrinsic
def _add_to(_typing: Any, table: Any, row: Any, pixels: Any, amount: Any) -> Any:
    """Add the amount to the row's value for each of the pixels."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start, amount = (
            _row(context, builder, table, *arguments[:2]),
            _repeated(builder, arguments[3]),
        )
        for bit in range(_BITS):
            in_sign = builder.shl(arguments[2], _INTEGERS([_BITS - 1 - bit] * _WORDS))
            chosen = builder.icmp_signed("<", in_sign, _INTEGERS(None))
            pointer = builder.gep(start, [ir.IntType(32)(bit)])
            added = builder.select(chosen, amount, _FLOATS(None))
            builder.store(builder.fadd(builder.load(pointer, align=4), added), pointer, align=4)

    return types.void(table, types.int64, _SET, types.float32), generate


@kernel
def _aligned_rows(rows: int, width: int) -> np.ndarray:
    """Rows that start on a cache line; a vector that straddles two takes twice as long."""
    buffer = np.empty(rows * width + 16, np.int32)
    skip = (-np.int64(buffer.ctypes.data) & 63) // 4
    return buffer[skip : skip + rows * width].reshape(rows, width)


@kernel
def find_leaves(
    values: np.ndarray, root: int, feature: np.ndarray, threshold: np.ndarray, children: np.ndarray
) -> np.ndarray:
    """Each pixel's leaf in one tree. Pixels step in turn, so that their walks overlap."""
    nodes = np.full(values.shape[1], root, np.int32)
    for start in range(0, nodes.size, _WALKERS):
        walking = root >= 0
        while walking:
            walking = False
            for i in range(np.uint64(start), np.uint64(min(start + _WALKERS, nodes.size))):
                node = np.uint32(max(nodes[i], 0))
                side = np.uint32(not values[np.uint32(feature[node]), i] <= threshold[node])
                arrived = nodes[i] >> 31
                nodes[i] = nodes[i] & arrived | children[node, side] & ~arrived
                walking |= nodes[i] >= 0
    for i in range(nodes.size):
        nodes[i] = ~nodes[i]
    return nodes


@kernel
def sum_leaves(
    values: np.ndarray,
    order: np.ndarray,
    used: np.ndarray,
    roots: np.ndarray,
    splits: np.ndarray,
    leaf_vote: np.ndarray,
    leaf_first: np.ndarray,
    leaf_score: np.ndarray,
    leaf_amount: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the mean of each pixel's leaves, taking the pixels in the given `order`.

    A row of `splits` is (index in `used`, threshold's bits, left, right). A leaf gives one whole
    vote to the score `leaf_vote`. If that is -1, it adds each `leaf_amount` from its `leaf_first` on
    to the matching `leaf_score`.
    """
    pixels = _aligned_rows(used.size, _PIXELS).view(np.float32)
    totals = _aligned_rows(len(out), _PIXELS).view(np.float32)
    # Each class counts its votes in binary, with one set for each digit.
    digits = np.int64(np.log2(roots.size)) + 1
    counters = _aligned_rows(len(out) * digits, _WORDS)
    waiting, waiting_sets = (
        np.empty(len(splits) + 1, np.uint32),
        _aligned_rows(len(splits) + 1, _WORDS),
    )
    capacity = _TREES_AT_ONCE * _PIXELS + 1
    reached, reached_sets = np.empty(capacity, np.uint32), _aligned_rows(capacity, _WORDS)
    every_pixel = _aligned_rows(1, _WORDS)
    every_pixel[:] = -1
    for start in range(0, values.shape[1], _PIXELS):
        chosen = order[start : start + _PIXELS]
        for row in range(used.size):
            source, line = values[used[row]], pixels[row]
            for i in range(chosen.size):
                line[i] = source[chosen[i]]
            for i in range(chosen.size, _PIXELS):
                line[i] = line[0]
        totals[:] = 0
        counters[:] = 0
        for first in range(0, roots.size, _TREES_AT_ONCE):
            head = tail = leaves = np.uint64(0)
            for root in roots[first : first + _TREES_AT_ONCE]:
                waiting[tail], reached[leaves] = root, ~root
                _store(waiting_sets, tail, _load(every_pixel, 0))
                _store(reached_sets, leaves, _load(every_pixel, 0))
                tail += np.uint64(root >= 0)
                leaves += np.uint64(root < 0)
            while head < tail:
                node, here = waiting[head], _load(waiting_sets, head)
                head += np.uint64(1)
                low = _in_both(here, _at_most(pixels, splits[node, 0], splits[node, 1]))
                for child, taken in (
                    (splits[node, 2], low),
                    (splits[node, 3], _in_only_one(here, low)),
                ):
                    waiting[tail], reached[leaves] = child, ~child
                    _store(waiting_sets, tail, taken)
                    _store(reached_sets, leaves, taken)
                    tail += np.uint64(_has_pixels(taken) & (child >= 0))
                    leaves += np.uint64(_has_pixels(taken) & (child < 0))
            for index in range(leaves):
                leaf, here = reached[np.uint64(index)], _load(reached_sets, index)
                if leaf_vote[leaf] >= 0:
                    for digit in range(leaf_vote[leaf] * digits, (leaf_vote[leaf] + 1) * digits):
                        old = _load(counters, digit)
                        _store(counters, digit, _in_only_one(old, here))
                        here = _in_both(old, here)
                else:
                    for entry in range(leaf_first[leaf], leaf_first[leaf + np.uint32(1)]):
                        _add_to(totals, leaf_score[entry], here, leaf_amount[entry])
        for score in range(len(out)):
            for digit in range(digits):
                counted = _load(counters, score * digits + digit)
                if _has_pixels(counted):
                    _add_to(totals, score, counted, np.float32(1 << digit))
            line = out[score]
            for i in range(chosen.size):
                line[chosen[i]] = totals[score, i] / np.float32(roots.size)
