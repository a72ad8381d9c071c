"""From training sites on an image to a validated classifier."""
