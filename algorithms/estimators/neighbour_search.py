"""An exact search for nearest neighbours, which takes 16 queries through a k-d tree at once.

The queries are first sorted by their place in the tree. Those of one batch then need nearly the
same leaves, and each distance is measured for all of them with a few vector instructions.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any, Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, models, register_model

from ..context import current_context
from ..kernels import kernel

_LANES = 16
_LEAF = 16
# A sum of squares is given up once it is too large, which is tested after this many features.
_FEATURES_PER_TEST = 12


class NeighbourSearch:
    """Finds the nearest of float32 `points` (n, features), whose `labels` are numbers from 0.

    In its balanced tree, node 1 is the root and node n has the children 2n and 2n + 1. The splits
    go down to single points, but the bounding boxes only to leaves of several.
    """

    def __init__(self, points: np.ndarray, labels: np.ndarray) -> None:
        self._points, self._labels = points, labels
        self._size = max(1 << (len(points) - 1).bit_length(), _LEAF)
        order, self._features, self._thresholds = _split(points, self._size)
        padded = np.full((self._size, points.shape[1]), np.nan)
        padded[: len(points)] = points[order]
        lows, highs = _corners(padded, np.fmin), _corners(padded, np.fmax)
        self._tree = padded[: len(points)], labels[order].astype(np.int64), lows, highs
        self._label_bits = (1 << int(labels.max()).bit_length()) - 1

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and labels (n, count), nearest first, for float32 `queries` (features, n)."""
        if not np.isfinite(queries).all():  # an overflow lies far from every point
            queries = np.nan_to_num(queries)
        places = _places(queries, self._features, self._thresholds)
        order, shape = _sorted_by_place(places, self._size), (places.size, count)
        distances, labels = np.empty(shape), np.empty(shape, np.int32)
        step = _LANES * min(2**26 // self._points.size + 1, 1024)
        for first in range(0, order.size, step):
            current_context().check()
            part = order[first : first + step]
            _search(*self._tree, self._label_bits, queries, places, part, distances, labels)
            # Where different labels tie for the last place, saved models expect SciPy's choice.
            if (tied := part[np.isnan(distances[part, 0])]).size:
                found = self._scipy_tree.query(queries[:, tied].T, range(1, count + 1))
                distances[tied], labels[tied] = found[0], self._labels[found[1]]
        return distances, labels

    @cached_property
    def _scipy_tree(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self._points, 24, balanced_tree=False)


def _split(points: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Halve each node along its most varied feature: the points' order, features and thresholds."""
    order, positions, keys = np.arange(len(points)), np.arange(len(points)), np.full(size, np.inf)
    features, thresholds = np.zeros(size, np.uint32), np.zeros(size, np.float32)
    for nodes in (2**depth for depth in range(size.bit_length() - 1)):
        width = size // nodes
        widest = features[nodes : 2 * nodes]
        _most_varied(points, order, width, widest)
        keys[: order.size] = points[order, widest[positions // width]]
        moves = (keys.reshape(nodes, width).argsort() + np.arange(0, size, width)[:, None]).ravel()
        thresholds[nodes : 2 * nodes] = keys[moves[width // 2 :: width]]
        order = order[moves[: order.size]]
    return order, features, thresholds


def _corners(padded: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """One corner of each node's bounding box. A node without points lies out of reach."""
    levels = [extreme.reduce(padded.reshape(-1, _LEAF, padded.shape[1]), axis=1)]
    while len(levels[0]) > 1:
        levels.insert(0, extreme(levels[0][::2], levels[0][1::2]))
    return np.nan_to_num(np.concatenate([levels[0], *levels]), nan=1e200)


class _Lanes(types.Type):
    """numba's type for one float64 per query, held in the processor's vector registers."""


_VECTOR, _WORDS = (ir.VectorType(each, _LANES) for each in (ir.DoubleType(), ir.IntType(64)))
_lanes = _Lanes("canopymap_lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _repeated(builder: Any, value: Any) -> Any:
    empty, first = ir.VectorType(value.type, _LANES)(None), ir.IntType(32)(0)
    one = builder.insert_element(empty, value, first)
    return builder.shuffle_vector(one, one, ir.VectorType(first.type, _LANES)(None))


def _row(context: Any, builder: Any, table_type: Any, table: Any, row: Any) -> Any:
    data = context.make_array(table_type)(context, builder, table).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


def _typed(signature: Any, generate: Callable[..., Any]) -> Any:
    return signature, lambda _context, builder, _signature, arguments: generate(builder, *arguments)


@intrinsic
def _load(_typing: Any, table: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, table, *arguments), align=8)

    return _lanes(table, types.int64), generate


@intrinsic
def _store(_typing: Any, table: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, table, *arguments[:2]), align=8)

    return types.void(table, types.int64, _lanes), generate


@intrinsic
def _filled(_typing: Any, value: Any) -> Any:
    return _typed(_lanes(types.float64), _repeated)


def _extreme(name: str, builder: Any, a: Any, b: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR, _VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{_LANES}f64")
    return builder.call(function, [a, b], fastmath=["nnan", "nsz"])


@intrinsic
def _minimum(_typing: Any, a: Any, b: Any) -> Any:
    return _typed(_lanes(a, b), partial(_extreme, "minnum"))


@intrinsic
def _maximum(_typing: Any, a: Any, b: Any) -> Any:
    return _typed(_lanes(a, b), partial(_extreme, "maxnum"))


@intrinsic
def _add_square(_typing: Any, total: Any, a: Any, b: Any) -> Any:
    """total + (a − b)²"""

    def generate(builder: Any, total: Any, a: Any, b: Any) -> Any:
        gap = builder.fsub(a, b)
        return builder.fadd(total, builder.fmul(gap, gap, flags=["contract"]), flags=["contract"])

    return _typed(_lanes(total, a, b), generate)


@intrinsic
def _any_at_most(_typing: Any, a: Any, b: Any) -> Any:
    def generate(builder: Any, a: Any, b: Any) -> Any:
        word = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(_LANES))
        return cgutils.is_true(builder, word)

    return _typed(types.boolean(a, b), generate)


@intrinsic
def _with_bits(_typing: Any, lanes: Any, cleared: Any, flipped: Any) -> Any:
    """The numbers with some of their bits cleared, and then some flipped."""

    def generate(builder: Any, lanes: Any, cleared: Any, flipped: Any) -> Any:
        kept = builder.and_(
            builder.bitcast(lanes, _WORDS), _repeated(builder, builder.not_(cleared))
        )
        return builder.bitcast(builder.xor(kept, _repeated(builder, flipped)), _VECTOR)

    return _typed(_lanes(lanes, types.int64, types.int64), generate)


@kernel
def _most_varied(points: np.ndarray, order: np.ndarray, width: int, widest: np.ndarray) -> None:
    sums, squares = np.zeros(points.shape[1]), np.zeros(points.shape[1])
    for first in range(0, order.size, width):
        members, largest = order[first : first + width], 0.0
        for member in members:
            for feature in range(sums.size):
                sums[feature] += points[member, feature]
                squares[feature] += np.float64(points[member, feature]) ** 2
        for feature in range(sums.size):
            spread = squares[feature] - sums[feature] ** 2 / members.size
            if spread > largest:
                widest[first // width], largest = feature, spread
            sums[feature] = squares[feature] = 0


@kernel
def _places(queries: np.ndarray, features: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The position of the point at which the splits lead each query."""
    nodes = np.ones(queries.shape[1], np.uint32)
    for first in range(0, nodes.size, 256):
        for _ in range(trailing_zeros(features.size)):
            for query in range(np.uint64(first), np.uint64(min(first + 256, nodes.size))):
                node = nodes[query]
                nodes[query] = 2 * node + (queries[features[node], query] > thresholds[node])
    for query in range(nodes.size):
        nodes[query] -= features.size
    return nodes


@kernel
def _sorted_by_place(places: np.ndarray, size: int) -> np.ndarray:
    starts, order = np.zeros(size + 1, np.int64), np.empty(places.size, np.int64)
    for place in places:
        starts[place + 1] += 1
    for place in range(size):
        starts[place + 1] += starts[place]
    for query in range(places.size):
        order[starts[places[query]]] = query
        starts[places[query]] += 1
    return order


@kernel
def _search(
    points: np.ndarray,
    labels: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    mask: int,
    queries: np.ndarray,
    places: np.ndarray,
    order: np.ndarray,
    distances: np.ndarray,
    found: np.ndarray,
) -> None:
    """Searches for the queries in `order`. The first distance is NaN where labels tie for last.

    A label replaces the last bits, `mask`, of its point's squared distance, so both sort as one.
    """
    count, features, leaves, u = found.shape[1], len(queries), len(lows) // 2, np.uint64
    batch, best = np.empty((features, _LANES)), np.empty((count + 2, _LANES))
    bits = best.view(np.int64)
    # After the neighbours come the nearest point left out, and the bound of the search. That
    # point's label is flipped, so that a tie keeps the highest label there, and the lowest inside.
    left_out, bound = count, count + 1
    for first in range(0, order.size, _LANES):
        members = order[first : first + _LANES]
        for feature in range(features):
            for lane in range(_LANES):
                batch[feature, lane] = queries[feature, u(members[min(lane, members.size - 1)])]
        for k in range(len(best)):
            _store(best, k, _filled(1e300))
        # Leaves are taken in the order home ^ 0, home ^ 1, ..., so the nearest come early.
        home, step, height = np.int64(places[members[members.size // 2]]) // _LEAF, 0, 0
        while step < leaves:
            node, total = u((leaves + (home ^ step)) >> height), _filled(0)
            for start in range(0, features, _FEATURES_PER_TEST):
                for feature in range(start, min(start + _FEATURES_PER_TEST, features)):
                    low, high = _filled(lows[node, u(feature)]), _filled(highs[node, u(feature)])
                    value = _load(batch, feature)
                    total = _add_square(total, _minimum(_maximum(value, low), high), value)
                is_near = _any_at_most(total, _load(best, bound))
                if not is_near:
                    break
            if is_near and height:
                height -= 1
                continue
            leaf = (home ^ step) * _LEAF
            for point in range(leaf, min(leaf + _LEAF * is_near, len(points))):
                total = _filled(0)
                for start in range(0, features, _FEATURES_PER_TEST):
                    for feature in range(start, min(start + _FEATURES_PER_TEST, features)):
                        value = _filled(points[u(point), u(feature)])
                        total = _add_square(total, value, _load(batch, feature))
                    is_near = _any_at_most(total, _load(best, bound))
                    if not is_near:
                        break
                if is_near:
                    key = _with_bits(total, mask, labels[u(point)])
                    for k in range(count):
                        kept = _load(best, k)
                        _store(best, k, _minimum(kept, key))
                        key = _maximum(kept, key)
                    _store(
                        best, left_out, _minimum(_load(best, left_out), _with_bits(key, 0, mask))
                    )
                    _store(best, bound, _with_bits(_load(best, count - 1), mask, mask))
            step += 1 << height
            height = trailing_zeros(step)
        for lane in range(members.size):
            query, other = u(members[lane]), bits[left_out, lane] ^ mask
            is_tied = False
            for k in range(count):
                key = bits[k, lane]
                is_tied |= 0 < key ^ other <= mask
                distances[query, k] = np.sqrt(np.int64(key & ~mask).view(np.float64))
                found[query, k] = key & mask
            if is_tied:
                distances[query, 0] = np.nan
