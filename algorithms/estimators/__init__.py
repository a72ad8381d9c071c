"""Classifiers, regressors and clusterers, one in each file, with what they learn."""
