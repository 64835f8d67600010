"""A package for each product whose objects ipwarden understands. None imports another."""
