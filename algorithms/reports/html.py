"""Builds HTML, and escapes all text that is not marked as markup."""

from __future__ import annotations

import html
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

_VOID = {"img", "meta", "br"}


class Html(str):
    """Markup that is safe as it stands."""


def join(*parts: object) -> Html:
    """Escapes everything but `Html`. Lists are flattened, and None is skipped."""
    texts = []
    for part in parts:
        if isinstance(part, Html):
            texts.append(part)
        elif isinstance(part, Iterable) and not isinstance(part, str):
            texts.append(join(*part))
        elif part is not None:
            texts.append(Html(html.escape(str(part))))
    return Html("".join(texts))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An element. The attribute `class_` is written as class, and `text_anchor` as text-anchor."""
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(_attribute(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{opening}>" if name in _VOID else f"<{opening}>{join(*children)}</{name}>")


def _attribute(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else str(value)


def section(title: str, *body: object) -> Html:
    return tag("section", tag("h2", title), *body)


def note(*text: object) -> Html:
    return tag("p", *text, class_="note")


def caution(text: str) -> Html | None:
    """A highlighted paragraph, unless the text is empty."""
    return tag("p", text, class_="caution") if text else None


def table(header: Sequence[object], rows: Iterable[Sequence[object]], kind: str = "") -> Html:
    """A table whose first column names each row. `kind` is its CSS class."""
    head = tag("thead", tag("tr", (tag("th", cell) for cell in header))) if header else None
    body = (tag("tr", tag("th", row[0]), (tag("td", cell) for cell in row[1:])) for row in rows)
    return tag("div", tag("table", head, tag("tbody", body), class_=kind or None), class_="scroll")


def swatch(colour: str, name: str) -> Html:
    """A name with a small square of its colour."""
    return join(tag("span", class_="swatch", style=f"background:{colour}"), name)


def headline(*figures: tuple[str, str]) -> Html:
    """Large figures, each with its caption."""
    cards = (tag("div", tag("b", figure), caption) for figure, caption in figures)
    return tag("div", cards, class_="headline")


def percent(proportion: float, digits: int = 1) -> str:
    return "–" if math.isnan(proportion) else f"{100 * proportion:.{digits}f} %"


def number(value: float, digits: int = 0) -> str:
    return "–" if math.isnan(value) else f"{value:,.{digits}f}"


def decimals(value: float) -> int:
    """The number of decimals that shows three significant digits of `value`."""
    size = math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0
    return min(max(2 - size, 0), 12)


def rounded(value: float) -> str:
    """The value with at least three significant digits."""
    return number(value, decimals(value))


def warnings_section(warnings: Sequence[str]) -> Html:
    items = tag("ul", (tag("li", text) for text in warnings), class_="warnings")
    return section(
        "Left out, and warnings", items if warnings else tag("p", "Nothing was left out.")
    )


def settings_section(settings: dict[str, str]) -> Html | None:
    rows = list(settings.items())
    return section("Settings", table([], rows, "settings")) if rows else None


def page(title: str, *body: object) -> Html:
    """A whole HTML document, with the style sheet embedded."""
    style = Html(Path(__file__).with_name("report.css").read_text(encoding="utf-8"))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", title),
        tag("style", style),
    )
    content = tag("body", tag("h1", title), *body, tag("footer", "Made with CanopyMap."))
    return Html("<!DOCTYPE html>\n" + tag("html", head, content, lang="en"))


def save_page(markup: Html, path: str | os.PathLike) -> None:
    Path(path).write_text(markup, encoding="utf-8", errors="replace")
