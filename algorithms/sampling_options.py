"""Choices, defaults and limits of the Samples and Assess tools. Light enough for QGIS's start."""

TOLERANCE = 0.4
GROWN_PIXELS = 100
MOST_GROWN_PIXELS = 40_000
ALLOCATIONS = ("proportional with a minimum", "equal", "proportional")
MOST_POINTS = 1_000_000
MOST_COMPARED = 300
