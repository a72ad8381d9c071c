"""Code that fails on Python 3.9 or with the oldest packages. It is never run.

`oldest_packages.py` fails unless it finds a mistake on each line that ends with `# newer`.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from osgeo import gdal
from qgis.core import QgsField

OptionalField = QgsField | None  # newer


@dataclass(slots=True)  # newer
class Slotted:
    field: QgsField | None


def mistakes(numbers: list[int]) -> None:
    zip(numbers, numbers, strict=True)  # newer
    itertools.pairwise(numbers)  # newer
    numbers[0].bit_count()  # newer
    isinstance(numbers[0], int | float)  # newer
    np.concat([numbers, numbers])  # newer
    np.percentile(numbers, 50, method="lower")  # newer
    gdal.ExceptionMgr()  # newer
