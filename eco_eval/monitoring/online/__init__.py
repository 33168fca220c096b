"""Scores a sample of production's answers, and all the flagged ones."""
