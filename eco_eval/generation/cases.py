"""Turns a question that was kept into a golden case."""

from typing import Any

from eco_eval.files.as_read import folded
from eco_eval.generation.writer import Written
from eco_eval.golden.case import Case
from eco_eval.store.digest import digest


def question_id(written: Written) -> str:
    """The same question gets the same id in every run, so it is reviewed once."""
    return digest(["generated", folded(written.question)])[:10]


def as_case(written: Written, model: str) -> Case:
    """The quotes are `expected.contexts`, where `retrieval_hit` looks for what should have been retrieved."""
    expected: dict[str, Any] = {"answer": written.answer, "contexts": written.quotes}
    if written.kind == "unanswerable":
        expected = {"should_abstain": True}
    labels = {"kind": written.kind, "origin": "model-written", "model": model, "documents": written.documents}
    return Case(f"generated-{question_id(written)}", {"question": written.question}, expected, labels)
