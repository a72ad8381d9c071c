"""Sites that belong together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .labels import label_key


def linked(
    count: int, pairs: Sequence[tuple[int, int]] | np.ndarray, groups: Sequence[object]
) -> np.ndarray:
    """A number for each site, shared by those that `pairs` or equal `groups` chain together."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    firsts: dict[object, int] = {}
    keys = [label_key(group) for group in groups]
    named = [(site, firsts.setdefault(key, site)) for site, key in enumerate(keys) if key != ""]
    ends = np.vstack([np.array(each, np.int64).reshape(-1, 2) for each in (pairs, named)]).T
    graph = coo_matrix((np.ones(ends.shape[1]), tuple(ends)), (count, count))
    return connected_components(graph, directed=False)[1]
