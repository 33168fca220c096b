"""Tells from a field's name whether it holds the right answer, which the system under test must never be given."""

import re

from eco_eval.files.table import fold

ANSWERS = ("ground_truth", "reference", "expected_output", "expected_answer", "reference_answer")
_QUALIFIED = re.compile(r"(?:expected|correct|gold|golden|ideal|ground_truth|true)_(.+)")
_AN_ANSWER = re.compile(
    r"expected|gold|truth|ideal|groundtruth|ground_truths?|(?:reference|target|right)_(?:answer|output|response)s?"
)
_ANSWER_WORDS = ("answer", "answers", "output", "response", "reply", "completion", "result", "text")
_LIKELY = {"answer": "answer", "answers": "answer", "reference": "answer", "solution": "answer", "label": "label"}


def snake_case(name: str) -> str:
    """`expectedOutput` and `Expected Output` are `expected_output`."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def truth_field(name: str) -> str | None:
    """The key of `expected` for a field whose name can only mean the truth, such as `correct_label`."""
    if _AN_ANSWER.fullmatch(name := snake_case(name)):
        return "answer"
    if qualified := _QUALIFIED.fullmatch(name):
        return "answer" if qualified[1] in _ANSWER_WORDS else qualified[1]
    return None


def likely_truth_field(name: str) -> str | None:
    """Like `truth_field`, for an object that mixes inputs and truth. There a plain `answer` or `label` counts too."""
    return truth_field(name) or _LIKELY.get(snake_case(name))


def expected_field(name: str) -> str:
    """The key of `expected` for a field that is known to be the truth."""
    return truth_field(name) or ("answer" if snake_case(name) in (*_ANSWER_WORDS, "reference") else name)
