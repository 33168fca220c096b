"""Reasons to refuse a proposal before any call is spent on it."""

import re
from collections import Counter
from collections.abc import Sequence

from eco_eval.experiments.tuning.splits import texts_in
from eco_eval.files.as_read import folded
from eco_eval.golden.case import Case

_NAME = r"[^\W\d][\w.-]*"
VARIABLE = re.compile(
    rf"\{{\{{ *{_NAME} *(?:\|[^{{}}]*)?\}}\}}"  # {{ name }}, {{ name | filter }}
    rf"|\$?\{{(?:{_NAME}|\d+)?(?:\[\w+\])*(?:![rsa])?(?::[^\s{{}}]*)?\}}"  # {name}, {0}, {name:.2f}, ${name}
    rf"|\$[A-Za-z_]\w*|%\({_NAME}\)[a-z]|\{{%[^{{}}]*%\}}"  # $name, %(name)s, {% tag %}
)
MOST_QUOTED, SHORTEST_QUOTE = 3, 12
LONGEST_PROMPT = 100_000
"""What MLflow's registry holds."""


def variables_of(prompt: str) -> list[str]:
    """As they are spelt: the target decides what a template is, so no other spelling is safe."""
    return sorted(set(VARIABLE.findall(prompt)))


class Guard:
    """Checks proposed prompts. It remembers those that it has let through, to refuse repeats."""

    def __init__(self, served: str, train: Sequence[Case]) -> None:
        self._variables, self._seen = variables_of(served), {served.strip()}
        texts, already_there = (
            Counter(folded(text) for case in train for text in texts_in(case.asked)),
            folded(served),
        )
        # A text that several cases share is a category, which a prompt may well name.
        self._quotable = [
            text
            for text, count in texts.items()
            if count == 1 and len(text) >= SHORTEST_QUOTE and text not in already_there
        ]

    def objection(self, prompt: str) -> str:
        """Why the prompt is refused, or an empty text if it is not."""
        found, plain = variables_of(prompt), folded(prompt)
        if not plain:
            return "it is empty"
        if len(prompt) > LONGEST_PROMPT:
            return f"it is longer than {LONGEST_PROMPT:,} characters"
        if lost := [name for name in self._variables if name not in found]:
            return f"it lacks {', '.join(lost)}"
        if added := [name for name in found if name not in self._variables]:
            return f"it adds {', '.join(added)}, which nothing would fill in"
        if (copied := sum(text in plain for text in self._quotable)) > MOST_QUOTED:
            return f"it copies {copied} training cases"
        if prompt.strip() in self._seen:
            return "it was tried before"
        self._seen.add(prompt.strip())
        return ""
