"""Writes prompts for `eco-eval optimize` without an LLM, by adding hints from the turns that were misrouted."""

import json
import re
from collections import Counter

ATTEMPT = re.compile(r"This is attempt (\d+)")
PROMPT = re.compile(r"^<prompt [^>]*>\n(.*?)\n</prompt ", re.MULTILINE | re.DOTALL)
FAILURE = re.compile(r"^inputs: (\{.*\})\nexpected: (\{.*\})$", re.MULTILINE)
MOST_NEW_HINTS = 3


def propose(request: str) -> str:
    """Add to the best prompt so far the words that its failures share most: by turns one, two or three of them."""
    hints: Counter[tuple[str, str]] = Counter()
    for inputs, expected in FAILURE.findall(request):
        lanes, words = json.loads(expected)["lane"], re.findall(r"\w{5,}", json.loads(inputs)["query"].lower())
        hints.update((lanes if isinstance(lanes, str) else lanes[0], word) for word in dict.fromkeys(words))
    count = (int(ATTEMPT.findall(request)[0]) - 1) % MOST_NEW_HINTS + 1
    lines = [f"Words that point to {lane}: {word}" for (lane, word), _ in hints.most_common(count)]
    return "\n".join([PROMPT.findall(request)[-1].rstrip(), *lines, ""])
