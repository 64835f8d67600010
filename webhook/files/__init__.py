"""YAML and JSON files, read as kubectl reads them."""
