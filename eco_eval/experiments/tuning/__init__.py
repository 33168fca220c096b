"""Searches for a better prompt, and tests the best one on cases that the search did not see."""
