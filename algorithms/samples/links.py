"""Sites that belong together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .labels import first_alike


def linked(
    count: int, pairs: Sequence[tuple[int, int]] | np.ndarray, groups: Sequence[object]
) -> np.ndarray:
    """A number for each site, shared by those that `pairs` or equal `groups` chain together."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    first = first_alike(groups)
    named = np.flatnonzero(first >= 0)
    ends = np.hstack([np.array(pairs, np.int64).reshape(-1, 2).T, [named, first[named]]])
    graph = coo_matrix((np.ones(ends.shape[1]), tuple(ends)), (count, count))
    return connected_components(graph, directed=False)[1]
