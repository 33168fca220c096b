"""Tries a system under other serving configs than its own: router modes and prompt search."""
