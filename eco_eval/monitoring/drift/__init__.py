"""Compares a window of recent traffic with a fixed reference period."""
