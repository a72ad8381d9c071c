"""What a regression and its maps keep, so that its training plots can be recognised later."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass

import numpy as np

from ..stored import Stored, expect

METADATA_KEY = "CANOPYMAP_TRAINING"
_BITS_PER_VALUE, _MAX_BITS = 32, 1 << 15


@dataclass(frozen=True)
class TrainingRecord(Stored):
    """The held-out RMSE, and a Bloom filter of the target's values in hexadecimal digits.

    The filter holds neither the values nor their positions. An empty one matches any plots.
    """

    kind = "training record"
    rmse: float
    fingerprint: str = ""

    def __post_init__(self) -> None:
        is_hexadecimal = re.fullmatch("([0-9a-f]{2})*", self.fingerprint)
        expect(0 <= self.rmse < np.inf and is_hexadecimal, "training record")

    @classmethod
    def of(cls, rmse: float, target: np.ndarray) -> TrainingRecord:
        bits = np.zeros(min(_BITS_PER_VALUE * target.size, _MAX_BITS), bool)
        bits[_hashes(target) % bits.size] = True
        return cls(rmse, np.packbits(bits).tobytes().hex())

    @classmethod
    def from_text(cls, text: str) -> TrainingRecord | None:
        rmse, _, fingerprint = text.partition(" ")
        try:
            return cls(float(rmse), fingerprint)
        except ValueError:
            return None

    def to_text(self) -> str:
        return f"{self.rmse!r} {self.fingerprint}"

    def matches(self, values: np.ndarray) -> bool:
        """Whether clearly more of the values were trained on than chance would suggest."""
        bits = np.unpackbits(np.frombuffer(bytes.fromhex(self.fingerprint), np.uint8))
        if not bits.size:
            return True
        return bool(bits[_hashes(values) % bits.size].mean() >= min(bits.mean() + 0.2, 0.9))


def _hashes(values: np.ndarray) -> np.ndarray:
    """One for each distinct value, rounded so that it survives a change of file format."""
    texts = {f"{value:.5g}" for value in values.tolist()}
    return np.array([zlib.crc32(text.encode()) for text in texts], np.int64)
