"""The dashboard and REST API."""
