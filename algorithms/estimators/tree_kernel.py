"""Walks trees with 64 pixels at a time.

The pixels that reach a node are the bits of one word. A split tests all 64 in a few vector
instructions, and a branch that no pixel takes is never visited. Pixels that are alike mostly go the
same way, so a tree costs far fewer steps than 64 separate walks. Nodes wait in a queue, which
leaves the processor no branch to guess.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..kernels import kernel

_LANES = 64
_TREES_AT_ONCE = 8
_FLOATS = ir.VectorType(ir.FloatType(), _LANES)
_FLAGS = ir.VectorType(ir.IntType(1), _LANES)


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    start = builder.gep(data, [builder.mul(row, ir.Constant(row.type, _LANES))])
    return builder.bitcast(start, _FLOATS.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.Constant(_FLOATS, None), value, ir.Constant(ir.IntType(32), 0))
    return builder.shuffle_vector(
        one, one, ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)
    )


@intrinsic
def _at_most(_typing: Any, table: Any, row: Any, threshold_bits: Any) -> Any:
    """A word whose bit i says whether table[row, i] <= the float32 with these bits."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = builder.load(_row_pointer(context, builder, table, *arguments[:2]), align=4)
        threshold = _repeated(builder, builder.bitcast(arguments[2], ir.FloatType()))
        return builder.bitcast(builder.fcmp_ordered("<=", values, threshold), ir.IntType(_LANES))

    return types.int64(table, types.int64, types.int32), generate


@intrinsic
def _add_where(_typing: Any, table: Any, row: Any, word: Any, amount: Any) -> Any:
    """table[row, i] += amount, for each bit i of `word` that is set."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = _row_pointer(context, builder, table, *arguments[:2])
        old = builder.load(pointer, align=4)
        new = builder.fadd(old, _repeated(builder, arguments[3]))
        chosen = builder.select(builder.bitcast(arguments[2], _FLAGS), new, old)
        builder.store(chosen, pointer, align=4)

    return types.void(table, types.int64, types.int64, types.float32), generate


@kernel
def _aligned_rows(rows: int) -> np.ndarray:
    """Rows that start on a cache line; a vector that straddles two takes twice as long."""
    buffer = np.zeros((rows + 1) * _LANES, np.float32)
    skip = (-np.int64(buffer.ctypes.data) & 63) // 4
    return buffer[skip : skip + rows * _LANES].reshape(rows, _LANES)


@kernel
def _undecided(totals: np.ndarray, trees_left: int, best: np.ndarray, second: np.ndarray) -> bool:
    best[:] = 0
    second[:] = 0
    for score in range(len(totals)):
        for i in range(_LANES):
            second[i] = max(second[i], min(best[i], totals[score, i]))
            best[i] = max(best[i], totals[score, i])
    close = 0
    for i in range(_LANES):
        close += best[i] - second[i] <= np.float32(trees_left + 0.5)
    return close > 0


@kernel
def find_leaves(
    values: np.ndarray, root: int, feature: np.ndarray, threshold: np.ndarray, children: np.ndarray
) -> np.ndarray:
    """Each pixel's leaf in one tree. Pixels step in turn, so that their walks overlap."""
    nodes = np.full(values.shape[1], root, np.int32)
    for start in range(0, nodes.size, _LANES):
        walking = root >= 0
        while walking:
            walking = False
            for i in range(np.uint64(start), np.uint64(min(start + _LANES, nodes.size))):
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
    leaf_first: np.ndarray,
    leaf_score: np.ndarray,
    leaf_amount: np.ndarray,
    stop_when_decided: bool,
    out: np.ndarray,
) -> None:
    """`splits` holds (index in `used`, threshold's bits, left, right). Fills `out` with means."""
    pixels, totals = _aligned_rows(used.size), _aligned_rows(len(out))
    best, second = np.zeros(_LANES, np.float32), np.zeros(_LANES, np.float32)
    waiting = np.empty(len(splits) + 1, np.uint32)
    waiting_words = np.empty(len(splits) + 1, np.int64)
    capacity = _TREES_AT_ONCE * _LANES + 1
    reached, reached_words = np.empty(capacity, np.uint32), np.empty(capacity, np.int64)
    for start in range(0, values.shape[1], _LANES):
        count = min(_LANES, values.shape[1] - start)
        all_lanes = -1 if count == _LANES else (1 << count) - 1
        chosen = order[start:]
        for row in range(used.size):
            source = values[used[row]]
            for i in range(count):
                pixels[row, i] = source[chosen[i]]
        totals[:] = 0
        for first in range(0, roots.size, _TREES_AT_ONCE):
            last = min(first + _TREES_AT_ONCE, roots.size)
            head = tail = leaves = np.uint64(0)
            for tree in range(first, last):
                waiting[tail], waiting_words[tail] = roots[tree], all_lanes
                reached[leaves], reached_words[leaves] = ~roots[tree], all_lanes
                tail += np.uint64(roots[tree] >= 0)
                leaves += np.uint64(roots[tree] < 0)
            while head < tail:
                node, word = waiting[head], waiting_words[head]
                head += np.uint64(1)
                low = word & _at_most(pixels, splits[node, 0], splits[node, 1])
                for child, taken in ((splits[node, 2], low), (splits[node, 3], word ^ low)):
                    waiting[tail], waiting_words[tail] = child, taken
                    reached[leaves], reached_words[leaves] = ~child, taken
                    tail += np.uint64((taken != 0) & (child >= 0))
                    leaves += np.uint64((taken != 0) & (child < 0))
            for index in range(leaves):
                leaf = reached[np.uint64(index)]
                entry, end = np.uint64(leaf_first[leaf]), np.uint64(leaf_first[leaf + np.uint32(1)])
                while entry < end:
                    _add_where(totals, leaf_score[entry], reached_words[index], leaf_amount[entry])
                    entry += np.uint64(1)
            past_half = stop_when_decided and 2 * last > roots.size
            if past_half and not _undecided(totals, roots.size - last, best, second):
                break
        for score in range(len(out)):
            line = out[score]
            for i in range(count):
                line[chosen[i]] = totals[score, i] / np.float32(roots.size)
