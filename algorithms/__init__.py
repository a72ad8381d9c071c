"""CanopyMap's methods, as plain Python. Nothing here imports QGIS or Qt."""
