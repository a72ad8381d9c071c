"""From a table to a tested regression: parsing, preprocessing, tuning and validation."""
