"""Retraining, previews and advice while the analyst draws in the panel."""
