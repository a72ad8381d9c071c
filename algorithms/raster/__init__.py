"""Grids, aligned reading, writing and the tile runner."""
