"""Reports, text for a terminal, and YAML and JSON."""
