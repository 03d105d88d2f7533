"""The actors with real adapters and the workspace around them."""
