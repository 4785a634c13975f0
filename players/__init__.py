"""Connectors to music players. They use the public HTTP API alone."""
