"""Runs a recipe or a model over an image, tile by tile, and writes the result."""
