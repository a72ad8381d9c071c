"""Feature steps, one in each file, and the recipe that chains them."""
