"""Segments, the outlines of labelled pixels, and the classification of polygons."""
