"""Measures a judge against people's labels."""
