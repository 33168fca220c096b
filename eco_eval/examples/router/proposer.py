"""Writes prompts for `eco-eval optimize` without an LLM, by adding hints from the turns that were misrouted."""

import json
import re
from pathlib import Path

FAILURE = re.compile(r"^inputs: (\{.*\})\nexpected: (\{.*\})$", re.MULTILINE)


def propose(request: str) -> str:
    """The request lists some failed training cases. The longest word of each becomes a hint for its right lane."""
    hints: dict[str, set[str]] = {}
    for inputs, expected in FAILURE.findall(request):
        lanes, words = json.loads(expected)["lane"], re.findall(r"\w+", json.loads(inputs)["query"].lower())
        if words:
            hints.setdefault(lanes if isinstance(lanes, str) else lanes[0], set()).add(max(words, key=len))
    lines = [f"Words that point to {lane}: {', '.join(sorted(words))}\n" for lane, words in sorted(hints.items())]
    return Path(__file__).with_name("prompt.txt").read_text(encoding="utf-8") + "".join(lines)
