"""What a judge has learned from people's labels. `eco-eval learn` writes it to a file beside ecosystem.yaml."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from eco_eval.files.text import read_text
from eco_eval.files.yaml_file import YamlFile
from eco_eval.spec.validation import Options, Share, validate

LESSONS_FILE = "judge-lessons.yaml"
MAX_LESSONS_BYTES = 2**20
LabelledTask = Literal["support", "correctness", "grade"]


class GradedExample(Options):
    """An answer as the judge would see it, with people's verdict."""

    question: str = ""
    answer: str
    contexts: list[str] = []
    references: list[str] = []
    criteria: str = ""
    passes: bool


class Lesson(Options):
    """What one judge learned about one metric."""

    judge: str
    """The model that learned it. Any other ignores it."""
    task: LabelledTask
    criteria: str = ""
    """For a rubric, the criteria that it was learned under. The lesson is ignored once they change."""
    cut_off: float = Field(0.5, gt=0, lt=1)
    """For a local judge, the confidence from which an answer passes."""
    examples: list[GradedExample] = []
    """For an LLM judge."""
    accuracy: Share = 1
    """The balanced accuracy on labels that were held out while learning."""
    learned_from: str = ""
    """The hashes of the outputs that it learned from. Agreement measured on them is capped at `accuracy`."""


class Lessons(Options):
    """The content of the file."""

    metrics: dict[str, Lesson] = {}


def read_lessons(path: Path) -> Lessons:
    source = YamlFile(str(path), read_text(path, MAX_LESSONS_BYTES))
    return validate(Lessons, source.data or {}, source)
