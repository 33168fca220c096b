"""Converts other tools' test sets into cases.

`convert` reads the file, and hands each value to the reader that `tools` names for its column.
"""
