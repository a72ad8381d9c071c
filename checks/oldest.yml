# The oldest versions that the plugin supports. QGIS 3.22 for Windows has about these.
name: canopymap-oldest
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.9
  - gdal=3.4
  - numpy=1.20
  - numba=0.56
  - scikit-learn=1.2
  - scikit-image=0.19
  - mypy
