"""Runs users' code in processes of its own, and ends those when eco_eval ends."""

REFERENCE = r"^[\w.]+:[\w.]+$"
"""How a config names a function: `module:function`."""
