"""A file per command: wiring and drawing only."""
