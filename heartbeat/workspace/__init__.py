"""A workspace: its folder, its settings, and the files that people edit."""
