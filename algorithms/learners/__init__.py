"""Learners, one a file, and the predictors they leave behind."""
