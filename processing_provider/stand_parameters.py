"""Parameters that the stand tools share."""

from __future__ import annotations

from qgis.core import QgsProcessing, QgsProcessingParameterField

from ..algorithms.options import DECIMAL_MARKS
from . import parameters as p

ANY_TABLE = QgsProcessing.SourceType.TypeVector


def table(name: str, title: str, help_text: str, optional: bool = False) -> p.Parameter:
    return p.vector(name, title, help_text, optional, ANY_TABLE)


def fields(name: str, title: str, help_text: str) -> p.Parameter:
    chooser = QgsProcessingParameterField(
        name, title, None, "INPUT", allowMultiple=True, optional=True
    )
    return p.explained(chooser, help_text)


def decimal_mark() -> p.Parameter:
    help_text = (
        "For numbers kept as text. It is only needed where a value such as 1,234 is unclear."
    )
    return p.choice("DECIMAL_MARK", "Decimal mark", help_text, DECIMAL_MARKS)
