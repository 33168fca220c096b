"""What eco_eval tells people, as data: what kind of thing happened, where, and what to do next.

Code reads a message's `kind`, `place`, `step` and `fields`. Only people read its words.
"""

from collections.abc import Mapping
from typing import Literal

import msgspec

Step = Literal[
    "run",
    "rescore",
    "resume",
    "repeat",
    "fix_and_run",
    "fix_or_run_in_full",
    "run_in_full",
    "name_baseline",
    "newer_baseline",
    "fix_or_override",
    "override",
]
Steps = Mapping[Step, str]
"""How one front door words each next step. A step that it lacks is left unsaid. `{name}` takes one of the `fields`."""

IN_THE_TERMINAL: Steps = {
    "run": "Use `eco-eval run`",
    "rescore": "Use `eco-eval run --rescore`",
    "resume": "Use `eco-eval run` to continue",
    "repeat": "Run the same command to continue",
    "fix_and_run": "Fix it, then use `eco-eval run`",
    "fix_or_run_in_full": "Fix it and use `eco-eval run`, or measure every case with `eco-eval run --replicates 3`",
    "run_in_full": "`eco-eval run --replicates 3` would measure every case",
    "name_baseline": "Use `--baseline`, or add a metric such as a rubric",
    "newer_baseline": "Fix it, or name a newer baseline",
    "fix_or_override": "Fix it, or promote it anyway with `eco-eval promote --override REASON`",
    "override": "Only `eco-eval promote --override REASON` brings it back",
}
"""Python and JSON use these words too. The dashboard has its own, in `web/rendering.py`."""


class Message(msgspec.Struct, omit_defaults=True):
    """A fault, a finding or a note."""

    kind: str
    """Empty if nothing needs to tell it from others."""
    problem: str
    """What happened, in words that suit every reader."""
    step: Step | None = None
    place: str = ""
    """The file and line that it is about."""
    fields: dict[str, str] = {}
    text: str = ""
    """All of it, as the terminal words it. It is always derived from the rest."""

    def __post_init__(self) -> None:
        self.text = self.worded()

    def __str__(self) -> str:
        return self.text

    def worded(self, steps: Steps = IN_THE_TERMINAL) -> str:
        said = f"{self.place}: {self.problem}" if self.place else self.problem
        if self.step is None or self.step not in steps:
            return said
        advice = steps[self.step].format_map(self.fields)
        return f"{said} {advice}." if said.endswith(".") else f"{said}. {advice}"


def fault_at(file: str, line: int, problem: str, **fields: str) -> Message:
    """A fault in one of the user's files."""
    return Message("fault", problem, place=f"{file}:{line}", fields={"line": str(line), **fields})
