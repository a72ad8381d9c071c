"""The GLCM's measures for every window, without building any matrix.

Each unordered pair of grey levels has a code. Six measures follow from box sums of terms that
depend on the code alone. ASM and entropy follow from a histogram of codes that slides along the
row. All sums are integers, so nothing depends on where a tile starts.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..kernels import kernel
from ..options import MEASURES

# Two sums share each 64-bit word. These widths hold the largest window and level count allowed.
_COUNT_BITS = 17
_LOW_BITS = 27
_HOMOGENEITY_UNIT = 1 << 30


def measure_windows(
    grey: np.ndarray,
    levels: int,
    window: tuple[int, int],
    steps: np.ndarray,
    measures: Sequence[str],
    out: np.ndarray,
) -> None:
    """Fill `out` (measures, rows, columns) from int16 `grey`, which has the same margin on all sides."""
    margin = (grey.shape[0] - out.shape[1]) // 2
    terms, on_diagonal = _pair_tables(levels)
    pixels = window[0] * window[1]
    # A histogram cell holds its index in `gains`, which has one section for each kind of cell.
    cells = np.where(on_diagonal, pixels + 1, 0).astype(np.uint32)
    cells[0] = 2 * (pixels + 1)
    with_histogram = any(name in ("ASM", "energy", "entropy") for name in measures)
    wanted = np.array([MEASURES.index(name) for name in measures], np.int64)
    tables = _count_tables(pixels)
    _measure(grey, margin, *window, steps, terms, cells, *tables, with_histogram, wanted, out)


@lru_cache(maxsize=8)
def _pair_tables(levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Each code's packed terms, and whether its two levels are equal. Code 0 is 'no pair'."""
    high, low = (index.astype(np.int64) for index in np.tril_indices(levels))
    difference = high - low
    homogeneity = np.rint(_HOMOGENEITY_UNIT / (1 + difference**2)).astype(np.int64)
    terms = np.zeros((difference.size + 1, 3), np.int64)
    terms[1:, 0] = 1 + (homogeneity << _COUNT_BITS)
    terms[1:, 1] = difference + (difference**2 << _LOW_BITS)
    terms[1:, 2] = high + low + (high**2 + low**2 << _LOW_BITS)
    return terms, np.append(False, difference == 0)


@lru_cache(maxsize=32)
def _count_tables(maximum_count: int) -> tuple[np.ndarray, np.ndarray, int, float]:
    """What Σc² and Σc·ln c gain, packed in one word, as a code's count rises by one."""
    counts = np.arange(maximum_count + 2, dtype=np.int64)
    square_bits = int((2 * counts[-1]) ** 2).bit_length()
    # In the symmetric matrix a code fills two cells with c, or one on the diagonal with 2c.
    apart, equal = (2 * counts * np.log(np.maximum(cell, 1)) for cell in (counts, 2 * counts))
    unit = 2.0 ** (62 - square_bits - int(equal[-1]).bit_length())
    apart, equal = (np.rint(sums * unit).astype(np.int64) for sums in (apart, equal))
    gains = [
        np.diff(2 * counts**2 + (apart << square_bits)),
        np.diff(4 * counts**2 + (equal << square_bits)),
        np.zeros(maximum_count + 1, np.int64),
    ]
    return np.concatenate(gains), equal, square_bits, unit


@kernel
def _encode(grey: np.ndarray, down: int, across: int, codes: np.ndarray) -> None:
    """Each pair's code, at the top left corner of the box that the pair spans."""
    width = grey.shape[1] - abs(across)
    for row in range(grey.shape[0] - down):
        first, second = grey[row, max(-across, 0) :], grey[row + down, max(across, 0) :]
        line = codes[row]
        for x in range(width):
            low, high = np.int32(min(first[x], second[x])), np.int32(max(first[x], second[x]))
            line[x] = 0 if low < 0 else (high * (high + 1) >> 1) + low + 1


@kernel
def _move_down(
    entering: np.ndarray,
    leaving: np.ndarray,
    terms: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Update each column's terms by one row, and leave their running totals in `sums`."""
    a = b = c = 0
    for x in range(columns.shape[1]):
        new, old = entering[x], leaving[x]
        columns[0, x] += terms[new, 0] - terms[old, 0]
        columns[1, x] += terms[new, 1] - terms[old, 1]
        columns[2, x] += terms[new, 2] - terms[old, 2]
        a += columns[0, x]
        b += columns[1, x]
        c += columns[2, x]
        sums[0, x + 1], sums[1, x + 1], sums[2, x + 1] = a, b, c


@kernel
def _slide(
    codes: np.ndarray, left: int, width: int, cells: np.ndarray, gains: np.ndarray, out: np.ndarray
) -> None:
    """The packed Σc² and Σc·ln c of each box of `codes`' rows. `cells` ends as it began."""
    one = np.uint32(1)
    total = 0
    for x in range(left, left + width):
        for y in range(codes.shape[0]):
            code = codes[y, np.uint64(x)]
            total += gains[cells[code]]
            cells[code] += one
    out[0] = total
    for x in range(1, out.size):
        leaving, entering = np.uint64(left + x - 1), np.uint64(left + x - 1 + width)
        for y in range(codes.shape[0]):
            old, new = codes[y, leaving], codes[y, entering]
            index = np.uint32(cells[old] - one)
            cells[old] = index
            total -= gains[index]
            index = cells[new]
            cells[new] = index + one
            total += gains[index]
        out[x] = total
    for x in range(left + out.size - 1, left + out.size - 1 + width):
        for y in range(codes.shape[0]):
            cells[codes[y, np.uint64(x)]] -= one


@kernel
def _add_moments(
    sums: np.ndarray, left: int, width: int, pairs: np.ndarray, totals: np.ndarray
) -> None:
    """Add one direction's box-sum measures to `totals`, whose last row counts the directions."""
    low_mask = (1 << _LOW_BITS) - 1
    a0, a1 = sums[0, left:], sums[0, left + width :]
    b0, b1 = sums[1, left:], sums[1, left + width :]
    c0, c1 = sums[2, left:], sums[2, left + width :]
    for x in range(pairs.size):
        pairs[x] = (a1[x] - a0[x]) & ((1 << _COUNT_BITS) - 1)
    for x in range(pairs.size):
        inverse = 1 / max(pairs[x], 1.0)
        totals[2, x] += ((a1[x] - a0[x]) >> _COUNT_BITS) * inverse / _HOMOGENEITY_UNIT
        totals[9, x] += pairs[x] > 0
    for x in range(pairs.size):
        inverse = 1 / max(pairs[x], 1.0)
        totals[0, x] += ((b1[x] - b0[x]) >> _LOW_BITS) * inverse
        totals[1, x] += ((b1[x] - b0[x]) & low_mask) * inverse
    for x in range(pairs.size):
        n = 2 * pairs[x]
        inverse = 1 / max(n, 1.0)
        level_sum = np.float64((c1[x] - c0[x]) & low_mask)
        spread = n * ((c1[x] - c0[x]) >> _LOW_BITS) - level_sum * level_sum
        decorrelation = n * ((b1[x] - b0[x]) >> _LOW_BITS) / max(spread, 1.0)
        totals[6, x] += level_sum * inverse
        totals[7, x] += spread * inverse * inverse
        totals[8, x] += (n > 0) - decorrelation


@kernel
def _add_orderliness(
    packed: np.ndarray,
    pairs: np.ndarray,
    entropies: np.ndarray,
    square_bits: int,
    unit: float,
    totals: np.ndarray,
) -> None:
    for x in range(pairs.size):
        inverse = 1 / max(2 * pairs[x], 1.0)
        asm = (packed[x] & ((1 << square_bits) - 1)) * inverse * inverse
        totals[3, x] += asm
        totals[4, x] += np.sqrt(asm)
    for x in range(pairs.size):
        scaled_entropy = entropies[np.uint32(pairs[x])] - (packed[x] >> square_bits)
        totals[5, x] += scaled_entropy / (max(2 * pairs[x], 1.0) * unit)


@kernel
def _measure(
    grey: np.ndarray,
    margin: int,
    height: int,
    width: int,
    steps: np.ndarray,
    terms: np.ndarray,
    cells: np.ndarray,
    gains: np.ndarray,
    entropies: np.ndarray,
    square_bits: int,
    entropy_unit: float,
    with_histogram: bool,
    wanted: np.ndarray,
    out: np.ndarray,
) -> None:
    top, left, span = margin - height // 2, margin - width // 2, grey.shape[1]
    codes = np.zeros((len(steps), grey.shape[0], span), np.uint16)
    no_pairs = np.zeros(span, np.uint16)
    columns = np.zeros((len(steps), 3, span), np.int64)
    sums = np.zeros((3, span + 1), np.int64)
    for d in range(len(steps)):
        _encode(grey, steps[d, 0], steps[d, 1], codes[d])
        for y in range(top, top + height - steps[d, 0] - 1):
            _move_down(codes[d, y], no_pairs, terms, columns[d], sums)
    pairs, packed = np.zeros(out.shape[2], np.float64), np.zeros(out.shape[2], np.int64)
    totals = np.zeros((10, out.shape[2]), np.float64)
    for row in range(out.shape[1]):
        totals[:] = 0
        for d in range(len(steps)):
            first, end = top + row, top + row + height - steps[d, 0]
            box_width = width - abs(steps[d, 1])
            leaving = codes[d, first - 1] if row else no_pairs
            _move_down(codes[d, end - 1], leaving, terms, columns[d], sums)
            _add_moments(sums, left, box_width, pairs, totals)
            if with_histogram:
                _slide(codes[d, first:end], left, box_width, cells, gains, packed)
                _add_orderliness(packed, pairs, entropies, square_bits, entropy_unit, totals)
        centres = grey[margin + row, margin:]
        for x in range(pairs.size):
            totals[9, x] = 1 / totals[9, x] if centres[x] >= 0 and totals[9, x] > 0 else np.nan
        for index in range(wanted.size):
            line, total = out[index, row], totals[wanted[index]]
            for x in range(pairs.size):
                line[x] = total[x] * totals[9, x]
