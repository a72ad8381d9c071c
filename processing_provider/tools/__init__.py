"""Each module here defines one tool, which the provider finds at start-up."""
