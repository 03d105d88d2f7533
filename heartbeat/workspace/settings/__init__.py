"""heartbeat.toml, and .vscode/settings.json underneath it."""
