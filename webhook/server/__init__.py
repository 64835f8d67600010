"""One replica of `serve`: its listeners, certificates, health and gauges."""
