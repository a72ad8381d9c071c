"""Feature steps, one a file, and the recipe that chains them."""
