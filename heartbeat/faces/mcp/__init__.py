"""The MCP face. Its client is a model, and is treated as one: see `privacy`."""
