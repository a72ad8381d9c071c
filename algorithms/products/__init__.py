"""Sentinel-2 and Landsat downloads: their files, their clouds, and their bands as reflectance."""
