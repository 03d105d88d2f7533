"""The ways in: the command line, MCP and HTTP. Each only reads arguments and words results."""
