"""Tries a system under other serving configs than its own: sweeps, router modes and prompt search."""
