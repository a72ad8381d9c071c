"""A cache of the most recently used blocks."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Callable

import numpy as np

from .window import Window


class BlockCache:
    """Keeps the latest results of `compute`, up to `maximum_bytes`. Callers must not change them."""

    def __init__(self, compute: Callable[[Window], np.ndarray], maximum_bytes: int) -> None:
        self._compute, self._free_bytes = compute, maximum_bytes
        self._blocks: OrderedDict[Window, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, window: Window) -> np.ndarray:
        with self._lock:
            if window in self._blocks:
                self._blocks.move_to_end(window)
                return self._blocks[window]
        block = self._compute(window)
        with self._lock:
            if self._blocks.setdefault(window, block) is block:
                self._free_bytes -= block.nbytes
            while self._free_bytes < 0:
                self._free_bytes += self._blocks.popitem(last=False)[1].nbytes
        return block
