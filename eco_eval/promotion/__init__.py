"""The promotion policy, and the registry that records its decisions."""
