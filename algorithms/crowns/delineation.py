"""From surfaces to tops and crowns. Every rule has a limited reach, so tiles cannot change them."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..kernels import kernel


def find_tops(score: np.ndarray, lowest: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the local maxima over `lowest`. A plateau gives few of them."""
    return np.divmod(np.flatnonzero(_local_maxima(score, np.float32(lowest))), score.shape[1])


def separate(
    score: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    spacings: np.ndarray,
    reaches: np.ndarray,
    valley: float = 0.0,
) -> np.ndarray:
    """Which tops are trees of their own, and not a branch of a higher one.

    A branch lies within the higher top's spacing. Or it lies within its reach, and the line between
    them dips by less than `valley` below the branch. `rows` must be sorted.
    """
    return _separate(score, rows, columns, spacings.astype(float), reaches.astype(float), valley)


class Crowns(NamedTuple):
    """`labels` holds each crown's index plus 1. `boxes` are (crowns, 4): top, left, bottom, right."""

    labels: np.ndarray
    boxes: np.ndarray
    heights: np.ndarray


def grow_crowns(
    relief: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    reaches: np.ndarray,
    floors: np.ndarray,
    heights: np.ndarray,
) -> Crowns:
    """A watershed along straight lines, in which every crown is one patch around its top.

    A top claims the cells within its reach to which the line stays above its floor. The claim whose
    line stays highest wins, and of nearly equal ones the nearest. A crown's height is the greatest
    of `heights` in its inner half, since its rim may touch a taller tree.
    """
    reaches, floors = reaches.astype(np.float32), floors.astype(np.float32)
    claimed = _claims(
        relief, rows, columns, reaches, floors, *_rays(int(reaches.max(initial=1)) + 1)
    )
    return Crowns(*_patches(claimed, rows, columns, reaches, heights))


@lru_cache(maxsize=8)
def _rays(reach: int) -> tuple[np.ndarray, ...]:
    """Offsets in order of distance, each with the index of the one before it on its line."""
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    order = np.argsort((offsets**2).sum(axis=0), kind="stable")
    offsets, rank = offsets[:, order], np.argsort(order)
    before = np.rint(offsets * (1 - 1 / np.maximum(np.abs(offsets).max(axis=0), 1))).astype(int)
    parents = rank[(before[0] + reach) * (2 * reach + 1) + before[1] + reach]
    return *np.ascontiguousarray(offsets), np.hypot(*offsets).astype(np.float32), parents


@kernel
def _local_maxima(score: np.ndarray, lowest: float) -> np.ndarray:
    found = np.zeros(score.shape, np.bool_)
    for y in range(1, score.shape[0] - 1):
        above, level, below, out = score[y - 1], score[y], score[y + 1], found[y, 1:]
        for x in range(level.size - 2):
            earlier = max(max(above[x], above[x + 1]), max(above[x + 2], level[x]), lowest)
            later = max(max(below[x], below[x + 1]), max(below[x + 2], level[x + 2]))
            out[x] = (level[x + 1] > earlier) & (level[x + 1] >= later)
    return found


@kernel
def _separate(
    score: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    spacings: np.ndarray,
    reaches: np.ndarray,
    valley: float,
) -> np.ndarray:
    kept, width = np.ones(rows.size, np.bool_), score.shape[1]
    # For each cell, the first top at or after it.
    following, top = np.empty(score.size + 1, np.int32), rows.size
    for cell in range(score.size, -1, -1):
        if top and rows[top - 1] * width + columns[top - 1] == cell:
            top -= 1
        following[cell] = top
    for top in range(rows.size):
        y, x = rows[top], columns[top]
        reach = max(spacings[top], reaches[top] if valley else 0)
        left, right = max(x - int(reach), 0), min(x + int(reach) + 1, width)
        for row in range(max(y - int(reach), 0), min(y + int(reach) + 1, len(score))):
            for other in range(following[row * width + left], following[row * width + right]):
                down, across, peak = row - y, columns[other] - x, score[row, columns[other]]
                if not kept[other] or peak > score[y, x] or (peak == score[y, x] and other <= top):
                    continue
                distance = np.sqrt(down * down + across * across)
                if distance < spacings[top]:
                    kept[other] = False
                elif distance < reach:
                    steps, kept[other] = max(abs(down), abs(across)), False
                    for step in range(steps - 1, 0, -1):
                        between = score[
                            y + round(down * step / steps), x + round(across * step / steps)
                        ]
                        if between < peak - valley:
                            kept[other] = True
                            break
    return kept


@kernel
def _claims(
    relief: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    reaches: np.ndarray,
    floors: np.ndarray,
    downs: np.ndarray,
    acrosses: np.ndarray,
    distances: np.ndarray,
    parents: np.ndarray,
) -> np.ndarray:
    height, width = relief.shape
    labels, best = np.zeros(relief.size, np.int32), np.full(relief.size, -np.inf, np.float32)
    lowest, cells, blocked = np.empty(downs.size, np.float32), relief.ravel(), np.float32(-np.inf)
    for top in range(rows.size):
        y, x, reach, floor = rows[top], columns[top], reaches[top], floors[top]
        labels[y * width + x], best[y * width + x], lowest[0] = top + 1, np.inf, relief[y, x]
        penalty, furthest = np.float32(0.2) * relief[y, x] / reach, np.float32(0)
        for ray in range(1, downs.size):
            if distances[ray] > min(reach, furthest + np.float32(1.5)):
                break
            row, column, before = y + downs[ray], x + acrosses[ray], lowest[np.uint64(parents[ray])]
            lowest[ray] = blocked
            if before > floor and 0 <= row < height and 0 <= column < width:
                cell = np.uint64(row * width + column)
                if cells[cell] > floor:
                    lowest[ray], furthest = min(before, cells[cell]), distances[ray]
                    claim = lowest[ray] - penalty * distances[ray]
                    if claim > best[cell]:
                        labels[cell], best[cell] = top + 1, claim
    return labels.reshape(relief.shape)


@kernel
def _patches(
    claimed: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    reaches: np.ndarray,
    heights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep the cells that are joined to their top, by filling run after run."""
    height, width = claimed.shape
    labels, boxes = np.zeros(claimed.shape, np.int32), np.empty((rows.size, 4), np.int64)
    tallest = np.full(rows.size, np.nan, np.float32)
    stack = np.empty((claimed.size + 1, 2), np.int32)
    for top in range(rows.size):
        label, inner, waiting = top + 1, (reaches[top] / 2) ** 2, 1
        stack[0, 0], stack[0, 1] = rows[top], columns[top]
        first, left, last, right = height, width, 0, 0
        while waiting:
            waiting -= 1
            y, start = stack[waiting, 0], stack[waiting, 1]
            if labels[y, start]:
                continue
            end = start + 1
            while start and claimed[y, start - 1] == label:
                start -= 1
            while end < width and claimed[y, end] == label:
                end += 1
            first, last = min(first, y), max(last, y + 1)
            left, right = min(left, start), max(right, end)
            for x in range(start, end):
                labels[y, x] = label
                is_inner = (y - rows[top]) ** 2 + (x - columns[top]) ** 2 <= inner
                if is_inner and not heights[y, x] <= tallest[top] and not np.isnan(heights[y, x]):
                    tallest[top] = heights[y, x]
            for row in (y - 1, y + 1):
                for x in range(start, end if 0 <= row < height else 0):
                    begins = claimed[row, x] == label and (
                        x == start or claimed[row, x - 1] != label
                    )
                    if begins and not labels[row, x]:
                        stack[waiting, 0], stack[waiting, 1] = row, x
                        waiting += 1
        boxes[top, 0], boxes[top, 1], boxes[top, 2], boxes[top, 3] = first, left, last, right
    return labels, boxes, tallest
