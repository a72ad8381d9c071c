"""The ready-made models, which the toolbox lists under Workflows."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingProvider

FOLDER = Path(__file__).parent / "models"


def add_workflows(provider: QgsProcessingProvider) -> None:
    for path in sorted(FOLDER.glob("*.model3")):
        model = QgsProcessingModelAlgorithm()
        if model.fromFile(str(path)):
            provider.addAlgorithm(model)
