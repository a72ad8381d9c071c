"""Series of dates: composites, regular series and seasonal statistics."""
