"""Seeded, hostile input for `check`, under caps on memory and CPU time."""
