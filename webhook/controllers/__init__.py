"""The loops that write to the API, and the runner that they share."""
