"""Drift monitors, online evaluation and the loop back to the golden set."""
