"""Class signatures and a scatter plot, drawn in the theme's own colours."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QComboBox, QSizePolicy, QWidget

from .widgets import Note, row, shrinking, stack

if TYPE_CHECKING:
    from ..algorithms.interactive.review import Review

KINDS = ("Signatures", "Scatter")
_ALIGN = Qt.AlignmentFlag


class SignaturePlots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.kind = QComboBox()
        self.kind.addItems(KINDS)
        self.across, self.up = shrinking(QComboBox()), shrinking(QComboBox())
        self.across.setToolTip("Band on the x axis")
        self.up.setToolTip("Band on the y axis")
        self.plot, self.note = _Plot(), Note()
        stack(self, row(self.kind, self.across, self.up), self.plot, self.note, margin=4)
        for box in (self.kind, self.across, self.up):
            box.currentIndexChanged.connect(self._redraw)
        self.show_review(None)

    def show_review(self, review: Review | None) -> None:
        self.plot.review = None
        names = list(review.spectra.feature_names) if review else []
        if review and names != [self.up.itemText(i) for i in range(self.up.count())]:
            # Start on the band that separates the classes best, and the one that adds most to it.
            separation = review.means.std(axis=0) / (review.deviations.mean(axis=0) + 1e-30)
            with np.errstate(invalid="ignore", divide="ignore"):
                correlation = np.atleast_2d(np.corrcoef(review.spectra.features))[
                    separation.argmax()
                ]
            gain = separation * (1 - np.nan_to_num(correlation, nan=1) ** 2)
            for box, band in ((self.across, separation.argmax()), (self.up, gain.argmax())):
                box.clear()
                box.addItems(names)
                box.setCurrentIndex(int(band))
        self.plot.review = review
        self.note.say(
            _closest(review) if review else "The plots appear once two classes have a site."
        )
        self._redraw()

    def _redraw(self) -> None:
        scatter = self.kind.currentText() == "Scatter"
        self.across.setVisible(scatter)
        self.up.setVisible(scatter)
        self.plot.bands = (self.across.currentIndex(), self.up.currentIndex()) if scatter else None
        self.plot.setToolTip("" if scatter else "Each class's mean, ± one standard deviation")
        self.plot.update()


def _closest(review: Review) -> str:
    pair, names = review.closest, review.legend.names
    return (
        f"Most alike: {names[pair.first]} and {names[pair.second]} "
        f"(separability {pair.jeffries_matusita:.2f} of 2, {pair.verdict})."
    )


class _Plot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.review: Review | None = None
        self.bands: tuple[int, int] | None = None
        self.setMinimumHeight(6 * self.fontMetrics().height())
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self.review is None:
            return
        painter = QPainter(self)
        try:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), self.palette().base())
            area = self._legend(painter, self.review)
            (self._scatter if self.bands else self._signatures)(painter, area, self.review)
        finally:
            painter.end()

    def _legend(self, painter: QPainter, review: Review) -> QRectF:
        """Draws as many class names as fit in three lines, and returns the area below them."""
        metrics, x, line = self.fontMetrics(), 4.0, 0
        height = metrics.height()
        for entry in review.legend.classes:
            name = metrics.elidedText(entry.name, Qt.TextElideMode.ElideRight, 7 * height)
            width = metrics.horizontalAdvance(name) + 1.2 * height
            if x + width > self.width():
                if line == 2:
                    break
                x, line = 4.0, line + 1
            top = 2 + line * height
            swatch = QRectF(x, top + height / 4, height / 2, height / 2)
            painter.fillRect(swatch, QColor(entry.colour))
            painter.setPen(_text_colour(self))
            painter.drawText(QPointF(x + 0.7 * height, top + metrics.ascent()), name)
            x += width
        return QRectF(self.rect()).adjusted(0, (line + 1.7) * height, -8, -height - 3)

    def _signatures(self, painter: QPainter, area: QRectF, review: Review) -> None:
        names, lows = review.spectra.feature_names, review.means - review.deviations
        highs = review.means + review.deviations
        # One band still needs a line with two ends.
        bands = np.arange(len(names)) if len(names) > 1 else np.zeros(2, int)
        positions = np.arange(bands.size)
        axes = _Axes(painter, self, area, positions, np.array([lows, highs]), (names[0], names[-1]))
        painter.setPen(Qt.PenStyle.NoPen)
        for entry, low, high in zip(review.legend.classes, lows[:, bands], highs[:, bands]):
            painter.setBrush(_faded(entry.colour, 35))
            painter.drawPolygon(
                axes.points(np.r_[positions, positions[::-1]], np.r_[low, high[::-1]])
            )
        for entry, mean in zip(review.legend.classes, review.means[:, bands]):
            painter.setPen(QPen(QColor(entry.colour), 2))
            painter.drawPolyline(axes.points(positions, mean))

    def _scatter(self, painter: QPainter, area: QRectF, review: Review) -> None:
        x, y = review.spectra.features[list(self.bands or ())]
        axes = _Axes(painter, self, area, x, y, (_format_number(x.min()), _format_number(x.max())))
        for index, entry in enumerate(review.legend.classes):
            in_class = review.spectra.target == index
            pen = QPen(_faded(entry.colour, 190), 4)
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            painter.setPen(pen)
            painter.drawPoints(axes.points(x[in_class], y[in_class]))


class _Axes:
    """Draws a frame for these values, with the ends of each axis named."""

    def __init__(
        self,
        painter: QPainter,
        plot: QWidget,
        area: QRectF,
        x: np.ndarray,
        y: np.ndarray,
        ends: tuple[str, str],
    ) -> None:
        self._x, self._y = (x.min(), x.max()), (y.min(), y.max())
        metrics, ticks = plot.fontMetrics(), _round_values(*self._y)
        left = max(metrics.horizontalAdvance(_format_number(tick)) for tick in ticks) + 8
        self._area = area = area.adjusted(left, 0, 0, 0)
        text, height = _text_colour(plot), metrics.height()
        for tick, level in zip(ticks, np.interp(ticks, self._y, (area.bottom(), area.top()))):
            painter.setPen(_faded(text.name(), 50))
            painter.drawLine(QPointF(area.left(), level), QPointF(area.right(), level))
            painter.setPen(text)
            label = QRectF(0, level - height / 2, left - 4, height)
            painter.drawText(label, _ALIGN.AlignRight, _format_number(tick))
        under = QRectF(area.left(), area.bottom() + 2, area.width(), height)
        for end, side in zip(ends, (_ALIGN.AlignLeft, _ALIGN.AlignRight)):
            name = metrics.elidedText(end, Qt.TextElideMode.ElideRight, int(area.width() / 2))
            painter.drawText(under, side, name)

    def points(self, x: np.ndarray, y: np.ndarray) -> QPolygonF:
        across = np.interp(x, self._x, (self._area.left(), self._area.right()))
        down = np.interp(y, self._y, (self._area.bottom(), self._area.top()))
        return QPolygonF([QPointF(*point) for point in zip(across.tolist(), down.tolist())])


def _round_values(low: float, high: float) -> np.ndarray:
    """Two to five round values between `low` and `high`."""
    if not high > low:
        return np.array([low])
    half = (float(high) - float(low)) / 2
    unit = 10 ** np.floor(np.log10(half))
    step = max(size * unit for size in (1, 2, 5) if size == 1 or size * unit <= half)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0


def _text_colour(plot: QWidget) -> QColor:
    """The text colour. QGIS's dark themes are style sheets, which leave the palette's text black."""
    return QColor("#d0d0d0" if plot.palette().base().color().lightness() < 128 else "#202020")


def _faded(colour: str, alpha: int) -> QColor:
    faded = QColor(colour)
    faded.setAlpha(alpha)
    return faded


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"
