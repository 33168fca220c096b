"""Checks that the cases fit the declared inputs, the target and the metrics."""

from collections.abc import Iterator, Sequence

from eco_eval.files.lookup import MISSING
from eco_eval.golden.case import Case, GoldenSet, first_call, parts_of
from eco_eval.messages import Message
from eco_eval.scorers.base import Scorer
from eco_eval.scorers.by_turn import conversation_faults, placed, scored_parts
from eco_eval.scorers.field_scorer import FieldScorer
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.targets.base import Target

_TYPE_NAMES = {str: "string", int: "number", float: "number", bool: "boolean", list: "list", dict: "object"}


def golden_faults(
    ecosystem: Ecosystem, golden: GoldenSet, target: Target | None, scorers: Sequence[Scorer]
) -> Iterator[Message]:
    if target and (unfit := list(target.serving_faults(ecosystem.serving))):
        yield from (ecosystem.source.fault(["serving"], problem) for problem in unfit)
        target = None
    settings = ecosystem.config.evaluation
    every_metric = settings is not None and len(scorers) >= len(settings.metrics)
    problems: list[str | Message]
    for index, case in enumerate(golden.cases):
        if case.conversation:
            problems = [problem for scorer in scorers for problem in conversation_faults(scorer, case)]
            if every_metric and scorers and not problems:
                problems += _unscored_parts(case, scorers)
            problems += _turn_faults(ecosystem, case, target)
        else:
            problems = [problem for scorer in scorers for problem in scorer.case_faults(case)]
            if every_metric and not problems and not any(scorer.applies(case) for scorer in scorers):
                problems += _unscored(case, scorers)
        for problem in (*_input_faults(ecosystem, first_call(case), target), *problems):
            yield golden.fault(index, problem)


def smoke_faults(ecosystem: Ecosystem, smoke: GoldenSet, target: Target | None) -> Iterator[Message]:
    yield from golden_faults(ecosystem, smoke, target, ())
    for index, case in enumerate(smoke.cases):
        expectations = [part.expected for part in parts_of(case) if part.expected]
        keywords = [expected["keyword"] for expected in expectations if "keyword" in expected]
        if not expectations:
            yield smoke.fault(index, "expects nothing, so it could never fail. Add expected.keyword or another field.")
        elif not all(isinstance(keyword, str | int | float) and str(keyword).strip() for keyword in keywords):
            yield smoke.fault(index, "expected.keyword should be a word or phrase.")
        elif not all(isinstance(expected.get("should_abstain", False), bool) for expected in expectations):
            yield smoke.fault(index, "expected.should_abstain should be true or false.")


def _unscored(case: Case, scorers: Sequence[Scorer]) -> list[Message]:
    """A case that no metric applies to would be counted, and could never fail."""
    return [
        Message(
            "fault",
            f"has no expected.{scorer.expected_path}, so no metric would score it. Add it.",
            "make_optional",
            fields={"metric": scorer.id},
        )
        for scorer in scorers
        if isinstance(scorer, FieldScorer)
        and scorer.wanted(case) is MISSING
        and not (scorer.optional or scorer.fields.should_abstain(case))
    ][:1]


def _unscored_parts(case: Case, scorers: Sequence[Scorer]) -> Iterator[str]:
    """An expectation that no metric reads looks like a test, and could never fail."""
    scored = [part for scorer in scorers for part in scored_parts(scorer, case)]
    optional = any(isinstance(scorer, FieldScorer) and scorer.optional for scorer in scorers)
    for part in parts_of(case):
        if part not in scored and not optional and (part.expected or not scored):
            has = f"expected.{next(iter(part.expected))}" if part.expected else "this conversation"
            yield placed(part, f"no metric would score {has}. Add a metric, or an expectation that one reads.")


def _turn_faults(ecosystem: Ecosystem, case: Case, target: Target | None) -> Iterator[str | Message]:
    settings = ecosystem.config.evaluation
    if not (target and target.takes_turns and case.conversation):
        return
    if case.conversation.goal and not (settings and settings.simulator):
        yield Message("fault", "has a goal, so a model must play the user, and none is set up.", "add_simulator")
    if not isinstance(case.inputs.get("history") or [], list):
        yield "inputs.history should be a list of the messages that came before the first turn."


def _input_faults(ecosystem: Ecosystem, case: Case, target: Target | None) -> Iterator[str]:
    for name, declared in ecosystem.config.inputs.items():
        if name not in case.inputs:
            yield f"inputs.{name} is missing; it has {', '.join(case.inputs) or 'no inputs'}. Add or rename it."
        elif (found := _TYPE_NAMES.get(type(case.inputs[name]), "null")) != declared:
            yield f"inputs.{name} is {found}, and ecosystem.yaml declares {declared}. Change one of them."
    if target:
        yield from target.case_faults(case, ecosystem.serving)
