"""The paths that say where an output's fields are in a reply."""

import re
from typing import Any

from eco_eval.files.lookup import MISSING, lookup

PASSED_ON = ("usage", "build")
"""A reply's own fields that are kept, whatever the paths say."""


def dotted(paths: Any) -> Any:
    """The paths in one spelling: JSONPath's `$.a[0].b` is `a.0.b`."""
    if isinstance(paths, dict) and paths:
        return {field: dotted(path) for field, path in paths.items()}
    if not isinstance(paths, str):
        raise ValueError("should map the output's fields to paths in the reply, like {answer: choices.0.text}")
    return re.sub(r"\[(-?\d+|\*)\]", r".\1", paths).removeprefix("$").removeprefix(".") or "*"


def pick(paths: Any, reply: Any) -> Any:
    """What is at a path, or at each path of a mapping. `MISSING` if nothing is."""
    if isinstance(paths, dict):
        found = {field: pick(path, reply) for field, path in paths.items()}
        return {field: value for field, value in found.items() if value is not MISSING} or MISSING
    before, star, after = f".{paths}".partition(".*.")
    if not star:
        return lookup(reply, paths)
    items = lookup(reply, before[1:] or "*")
    picked = [pick(after, item) for item in items] if isinstance(items, list) else [MISSING]
    return MISSING if MISSING in picked else picked
