"""Pure, seeded statistics."""

ALPHA = 0.05
"""How often a one-sided test may be wrong."""
RULE_OF_THREE = 3
"""With no difference in n cases, up to 3/n of all cases may still differ."""
BAND_WIDTH = 1.96
"""A noise band is this many standard deviations."""
