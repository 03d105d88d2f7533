"""Commands: ask."""
