"""Judging a change to manifests: reading them, laying them over a state, and writing reports."""
