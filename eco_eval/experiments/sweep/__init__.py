"""Races variants of the serving config, and recommends the cheapest that none beats."""
