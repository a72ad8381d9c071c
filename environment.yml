name: canopymap
channels:
  - conda-forge
  - nodefaults
dependencies:
  - qgis=3.44
  - numba
  - scikit-learn
  - scikit-image
  - scipy
  - joblib
  - matplotlib-base
  - pip
