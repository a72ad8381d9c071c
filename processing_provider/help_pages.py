"""The web pages that the Help buttons open. They are made on this computer, so they work offline."""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingUtils
from qgis.PyQt.QtGui import QTextDocument

from ..algorithms.reports import html
from ..algorithms.reports.html import Html, section, tag
from .resources import ROOT

_MANUAL = ROOT / "docs"
_NOT_GUIDES = ("tools", "performance", "architecture", "development", "model-format")


def help_url(tool: Any, paragraphs: list[str]) -> str:
    """Writes the page of a tool or workflow, and returns its address, or '' if it cannot."""
    folder = Path(QgsProcessingUtils.tempFolder(), "canopymap-help")
    path = folder / f"tool-{tool.name()}.html"
    try:
        if not folder.is_dir():
            (folder / "guides").mkdir(parents=True)
            for name in _manual():
                html.save_page(_manual_page(name), folder / f"{name}.html")
        html.save_page(_tool_page(tool, paragraphs), path)
    except OSError:
        return ""
    return path.as_uri()


def describe(parameter: Any) -> tuple[str, str]:
    """A parameter's help with its choices, and its default, in words."""
    default, text = parameter.defaultValue(), parameter.help()
    if parameter.type() == "enum":
        text += " Choices: " + ", ".join(f"*{option}*" for option in parameter.options()) + "."
    if isinstance(default, list):
        default = (" → " if parameter.type() == "matrix" else ", ").join(default)
    if isinstance(default, str):
        default = default.replace("\n", "; ").replace("TEMPORARY_OUTPUT", "temporary")
    if isinstance(default, float):
        default = f"{default:g}"
    if default is None or str(default) in ("", "NULL"):
        default = "optional" if parameter.flags() & parameter.Flag.FlagOptional else "required"
    return text, str(default)


def _tool_page(tool: Any, paragraphs: list[str]) -> Html:
    tables: dict[str, list[list[object]]] = {"Inputs": [], "Advanced inputs": [], "Outputs": []}
    order = [each.parameterName() for each in getattr(tool, "orderedParameters", list)()]
    ordered = [tool.parameterDefinition(name) for name in order]
    for parameter in ordered + [d for d in tool.parameterDefinitions() if d.name() not in order]:
        group = "Advanced inputs" if parameter.flags() & parameter.Flag.FlagAdvanced else "Inputs"
        text, default = describe(parameter)
        meaning = re.sub(r"\*([^*]+)\*", r"‘\1’", text)
        name = [parameter.description(), tag("br"), tag("small", parameter.name())]
        tables["Outputs" if parameter.isDestination() else group].append([name, meaning, default])
    links = [
        tag("li", tag("a", _title(_manual()[name]), href=f"{name}.html")) for name in _guides(tool)
    ]
    return html.page(
        tool.displayName(),
        [tag("p", text) for text in paragraphs],
        html.note(f"In scripts, its id is canopymap:{tool.name()}."),
        [
            section(title, html.table(["Parameter", "Meaning", "Default"], rows, "words"))
            for title, rows in tables.items()
            if rows
        ],
        section("In the manual", tag("ul", links)) if links else None,
    )


@cache
def _manual() -> dict[str, str]:
    """The text of each page, by its path without the suffix, such as 'guides/count-trees'."""
    pages = sorted(_MANUAL.rglob("*.md"))
    return {_page_name(page): page.read_text(encoding="utf-8") for page in pages}


def _page_name(path: Path) -> str:
    return path.relative_to(_MANUAL).with_suffix("").as_posix()


def _guides(tool: Any) -> list[str]:
    """The guides that run the tool, the pages that name it most often, and the tutorial."""
    names = f"`{tool.name()}`", f"*{tool.displayName()}*".lower()
    mentions = {
        page: sum(map(" ".join(text.lower().split()).count, names))
        for page, text in _manual().items()
        if page not in _NOT_GUIDES
    }
    command = f"canopymap:{tool.name()} "
    guides = [page for page in mentions if "/" in page and command in _manual()[page]]
    most = sorted(filter(mentions.get, mentions), key=lambda page: -mentions[page])
    most = [page for page in most if "/" not in page]
    return [page for page in dict.fromkeys([*guides, *most[:3], "tutorial"]) if page in mentions]


def _title(markdown: str) -> str:
    return markdown.partition("\n")[0].lstrip("# ")


def _manual_page(name: str) -> Html:
    """Qt reads the Markdown. Its styles are replaced by those of the reports."""
    markdown = _manual()[name]
    text, document = markdown.partition("\n")[2], QTextDocument()
    if not hasattr(document, "setMarkdown"):  # before Qt 5.14
        return html.page(_title(markdown), tag("pre", text))
    # Qt marks code only by a font, which it may lack, so code is set aside.
    parts = re.split(r"(```.*?```|`[^`]+`)", text, flags=re.DOTALL)
    numbered = (f"§{n}§" if n % 2 else part for n, part in enumerate(parts))
    document.setMarkdown("".join(numbered))
    body = re.split(r"</?body[^>]*>", document.toHtml())[1]
    body = re.sub(r'<span style="([^"]*)">(.*?)</span>', _emphasis, body, flags=re.DOTALL)
    body = re.sub(r' (style|border|cellspacing|cellpadding)="[^"]*"', "", body)
    link = r'(src|href)="(?!https?:)([^"#]+)'
    body = re.sub(link, lambda found: f'{found[1]}="{_address(name, found[2])}', body)
    body = re.sub(r"§(\d+)§", lambda mark: _code(parts[int(mark[1])]), body)
    body = re.sub(r"<(h\d)>(.*?)</\1>", _anchored, body)
    return html.page(_title(markdown), tag("div", Html(body), class_="manual"))


def _address(page: str, link: str) -> str:
    """Another page of the manual is a web page too. Any other file is read from the plugin."""
    target = Path(os.path.normpath((_MANUAL / page).parent / link))
    is_page = target.suffix == ".md" and _MANUAL in target.parents
    return link.removesuffix(".md") + ".html" if is_page else target.as_uri()


def _code(markdown: str) -> str:
    if markdown.startswith("```"):
        return tag("pre", markdown[:-3].partition("\n")[2])
    return tag("code", markdown.strip("`"))


def _emphasis(span: re.Match) -> str:
    kinds = {"font-weight": "b", "italic": "i"}
    name = next((name for style, name in kinds.items() if style in span[1]), "span")
    return f"<{name}>{span[2]}</{name}>"


def _anchored(heading: re.Match) -> str:
    anchor = re.sub(r"<[^>]*>|&\w+;|[^\w -]", "", heading[2]).lower().replace(" ", "-")
    return f'<{heading[1]} id="{anchor}">{heading[2]}</{heading[1]}>'
