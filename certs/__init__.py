"""A private CA, its serving certificate and their rotation."""
