"""A plot of observations or residuals against predictions."""

from __future__ import annotations

import numpy as np

from .html import Html, tag
from .plots import GREEN, Axis, frame, svg

MAX_DOTS = 3000
_LEFT, _TOP, _SIDE = 64.0, 8.0, 340.0


def fit_plot(
    x: np.ndarray, y: np.ndarray, x_title: str, y_title: str, diagonal: bool = False
) -> Html:
    """A scatter plot with the line y = 0 or, with `diagonal`, with equal axes and the line y = x."""
    right, bottom = _LEFT + _SIDE, _TOP + _SIDE
    across = Axis.around(np.append(x, y) if diagonal else x, _LEFT, right)
    up = Axis.around(np.append(x, y) if diagonal else np.append(y, -y), bottom, _TOP)
    shown = np.random.default_rng(0).permutation(x.size)[:MAX_DOTS]
    positions = zip(across.place(x[shown]).tolist(), up.place(y[shown]).tolist())
    start, end = (bottom, _TOP) if diagonal else (_TOP + _SIDE / 2,) * 2
    radius, opacity = (3.2, 0.7) if x.size < 300 else (2.2, 0.4)
    dots = (tag("circle", cx=a, cy=b, r=radius) for a, b in positions)
    return svg(
        right + 24,
        bottom + 38,
        f"{y_title} against {x_title}",
        frame(across, up, x_title, y_title),
        tag("g", dots, fill=GREEN, fill_opacity=opacity),
        tag("line", x1=_LEFT, y1=start, x2=right, y2=end, stroke="#1d2621"),
    )
