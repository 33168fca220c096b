"""From evidence to a decision on whether a candidate may ship."""
