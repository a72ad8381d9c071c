"""The learning core: one dataset, one estimator protocol and one cross-validator."""
