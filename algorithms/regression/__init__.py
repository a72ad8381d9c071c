"""From a table to a tested regression: numbers, preparation, tuning and trials."""
