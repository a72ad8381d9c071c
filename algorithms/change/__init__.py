"""Change between two dates: detection, relative normalisation and transitions."""
