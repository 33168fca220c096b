"""Says what a system consists of, so that evidence counts only while all of that is unchanged.

The system is every file of its `project`, and whatever an `observation` of its processes adds. That is stored as a
`record`, which the gate compares with the `present`.
"""
