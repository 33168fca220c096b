"""The offline gate: a few cases that must all pass, with no judge."""

from collections.abc import Iterator
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.golden.case import Case
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.progress import track
from eco_eval.providers.session import Session
from eco_eval.run.calls import call_target
from eco_eval.run.records import SmokeResult
from eco_eval.run.trial import Trial
from eco_eval.scorers.fields import Fields, fold_spaces, same_value


def run_smoke(plan: Plan, session: Session) -> SmokeResult:
    """Run the smoke set once, with `run_mode == "offline"`."""
    if plan.smoke is None:
        problem = "there is no smoke_set. Add `smoke_set: FILE`, with a few cases that must always pass."
        raise BadInput(plan.ecosystem.source.fault(["evaluation"], problem))
    cases, fields = plan.smoke.cases, conventional_fields(plan.scorers)
    outputs: dict[str, Trial] = {}
    with track("Smoke gate", len(cases)) as task:

        def keep(output: Trial) -> None:
            outputs[output.case] = output
            task.advance()

        call_target(plan.target, session, plan.ecosystem.serving, "offline", ((case, 0) for case in cases), keep)
    failures = {}
    for case in cases:
        output = outputs[case.name]
        if why := output.error or "; ".join(_mismatches(case, msgspec.json.decode(output.output), fields)):
            failures[case.name] = why
    return SmokeResult(not failures, 1 - len(failures) / len(cases), len(cases), failures)


def _mismatches(case: Case, output: dict[str, Any], fields: Fields) -> Iterator[str]:
    for name, expected in case.expected.items():
        if name == "keyword":
            if not any(fold_spaces(as_text(expected)) in fold_spaces(found.text) for found in fields.contexts(output)):
                yield f"{expected!r} is in no retrieved context"
        elif name == fields.should_abstain_path:
            if fields.abstained(output) != expected:
                yield "it should have abstained" if expected else "it abstained"
        elif (found := lookup(output, name)) is MISSING:
            yield f"the output has no {name}"
        elif not any(same_value(found, choice) for choice in _acceptable(expected, found)):
            yield f"{name} is {as_text(found)[:100]!r}, not {as_text(expected)[:100]!r}"


def _acceptable(expected: Any, found: Any) -> list[Any]:
    """A list expected of a single value names the acceptable ones, as a router's lanes do."""
    return expected if isinstance(expected, list) and not isinstance(found, list) else [expected]
