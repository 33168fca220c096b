"""Holds a window of traffic against a pinned reference."""
