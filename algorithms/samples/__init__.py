"""From drawn geometries to labelled pixels and folds."""
