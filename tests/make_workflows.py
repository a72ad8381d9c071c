"""Writes processing_provider/models from workflows/studies.py.

    QT_HASH_SEED=0 CANOPYMAP_QGIS=system ./dev run python tests/make_workflows.py

It needs QGIS 3.22: later versions read its files, and then name the outputs as it does.
"""

import sys

from qgis.core import Qgis, QgsApplication
from workflows.studies import STUDIES

import canopymap
from canopymap.processing_provider.workflows import FOLDER

if not Qgis.version().startswith("3.22."):
    sys.exit(__doc__)
application = QgsApplication([], False)
application.initQgis()
plugin = canopymap.classFactory(None)
plugin.initProcessing()
for study in STUDIES:
    if not study().toFile(str(FOLDER / f"{study.__name__}.model3")):
        sys.exit(f"Could not write {study.__name__}.")
plugin.unload()
