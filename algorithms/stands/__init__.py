"""Statistics of an image under polygons, and maps from a regression on them."""
