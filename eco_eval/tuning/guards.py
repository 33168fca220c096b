"""Reasons to refuse a proposal before any call is spent on it."""

import re
from collections import Counter
from collections.abc import Sequence

from eco_eval.golden.case import Case
from eco_eval.scorers.fields import fold_spaces
from eco_eval.tuning.splits import texts_in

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


def objection(prompt: str, earlier: Sequence[str], train: Sequence[Case]) -> str:
    """Empty when there is none. `earlier` starts with the served prompt."""
    served, needed, found = earlier[0], variables_of(earlier[0]), variables_of(prompt)
    if not prompt.strip():
        return "it is empty"
    if len(prompt) > LONGEST_PROMPT:
        return f"it is longer than {LONGEST_PROMPT:,} characters"
    if lost := [name for name in needed if name not in found]:
        return f"it lacks {', '.join(lost)}"
    if added := [name for name in found if name not in needed]:
        return f"it adds {', '.join(added)}, which nothing would fill in"
    if prompt.strip() in map(str.strip, earlier):
        return "it was tried before"
    if (copied := _copied(prompt, served, train)) > MOST_QUOTED:
        return f"it copies {copied} training cases"
    return ""


def _copied(prompt: str, served: str, train: Sequence[Case]) -> int:
    """A text that several cases share is a category, which a prompt may well name."""
    texts = Counter(fold_spaces(text) for case in train for text in texts_in(case.inputs))
    prompt, served = fold_spaces(prompt), fold_spaces(served)
    own = (text for text, count in texts.items() if count == 1 and len(text) >= SHORTEST_QUOTE)
    return sum(text in prompt and text not in served for text in own)
