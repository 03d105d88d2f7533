"""The log on disk: writing it, reading it, its hash chain, its archives and older formats."""
