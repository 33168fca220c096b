"""What eco_eval tells people, as data: what kind of thing happened, where, and what to do next.

Code reads a message's `kind`, `place`, `step` and `fields`. Only people read its words.
"""

from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

Step = Literal[
    "run",
    "rescore",
    "resume",
    "repeat",
    "fix_and_run",
    "fix_or_run_in_full",
    "run_in_full",
    "name_baseline",
    "first_release",
    "run_anew",
    "newer_baseline",
    "fix_or_override",
    "override",
    "write_like",
    "write_cell",
    "import",
    "make_optional",
    "name_question",
    "add_simulator",
    "confirm",
    "mend_json",
    "start",
    "repair",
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
    "first_release": "Use `--baseline`, or make a first release with `eco-eval promote --override REASON`",
    "run_anew": "Run without --rescore",
    "newer_baseline": "Fix it, or name a newer baseline",
    "fix_or_override": "Fix it, or promote it anyway with `eco-eval promote --override REASON`",
    "override": "Only `eco-eval promote --override REASON` brings it back",
    "write_like": "Write it like {example}",
    "write_cell": "Write it as JSON, like {example}",
    "import": "`eco-eval golden import` converts other tools' files",
    "make_optional": "If only some cases need it, set `optional: true` on {metric}",
    "name_question": "If it has another name, set `fields: {{question: NAME}}` on {metric}",
    "add_simulator": "Add `simulator: {{model: NAME}}` to evaluation",
    "start": "`eco-eval up` starts it",
    "mend_json": "Write one whole object, with straight double quotes",
    "confirm": "If it is right, send it again with `despite_doubts`",
    "repair": "`eco-eval repair {name}` makes MLflow show what the store records",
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


def fault_at(file: str, line: int, problem: str | Message, **fields: str) -> Message:
    """A fault in one of the user's files."""
    fault = _as_fault(problem)
    return replace(fault, place=f"{file}:{line}", fields=fault.fields | {"line": str(line), **fields})


def about(subject: str, problem: str | Message) -> Message:
    """The same fault, after the name of what it is about, such as a case or a turn."""
    fault = _as_fault(problem)
    return replace(fault, problem=f"{subject}: {fault.problem}")


def like(problem: str, example: str, step: Step = "write_like") -> Message:
    """A fault with an example in JSON, which is shown only to those who edit files."""
    return Message("fault", problem, step, fields={"example": example})


def problem_of(error: ValueError) -> str | Message:
    """A reader of values raises `ValueError`, with a message where its fix is a next step."""
    return next((each for each in error.args if isinstance(each, Message)), str(error))


def _as_fault(problem: str | Message) -> Message:
    return Message("fault", problem) if isinstance(problem, str) else problem
