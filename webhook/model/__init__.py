"""Typed Kubernetes objects, addresses and the configuration's shape."""
