"""One file a tool. The provider finds them here."""
