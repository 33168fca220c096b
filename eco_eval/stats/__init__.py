"""Pure, seeded statistics."""

ALPHA = 0.05
"""How often a one-sided test may be wrong."""
