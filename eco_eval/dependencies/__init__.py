"""Finds out what a user's code depends on, so that evidence counts only while all of that is unchanged.

`hooks` watches the code and writes to a `trail`. The `recorder` turns the trail into a stored `record`, which the gate
compares with the `present`.
"""
