"""Single trees: their tops and crowns, from a height model or from an image."""
