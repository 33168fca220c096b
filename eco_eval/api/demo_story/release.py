"""The chapters in which the support example works its way to production."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from eco_eval import api
from eco_eval.api.demo_story.chapter import Chapter, Signal
from eco_eval.api.demo_story.workspace import DemoFolder
from eco_eval.errors import CannotMeasure
from eco_eval.gate.decision import Decision
from eco_eval.promotion.ledger import Stage
from eco_eval.reports.case_view import unsupported_claims
from eco_eval.results.archive import Archive
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Scorecard
from eco_eval.spec.ecosystem import CONFIG_FILE
from eco_eval.store.project import Project

OUTCOMES: dict[Stage | None, tuple[str, Signal]] = {
    None: ("is refused", "red"),
    "dev": ("stays in dev", "red"),
    "staging": ("stops at staging", "yellow"),
    "prod": ("is the champion", "green"),
}
METRICS_SHOWN = ("ragas", "faithfulness", "correctness", "right_article")


def broken_corpus(workspace: DemoFolder) -> Chapter:
    articles = workspace.support / "articles.jsonl"
    whole = articles.read_bytes()
    articles.write_bytes(b"".join(line for line in whole.splitlines(keepends=True) if b'"es/' not in line))
    try:
        smoke = api.smoke(workspace.support)
    finally:
        articles.write_bytes(whole)
    passed = f"{smoke.cases - len(smoke.failures)} of {smoke.cases} cases pass"
    return Chapter(
        title="A broken corpus",
        premise="A bad export drops the Spanish articles from the help centre.",
        commands=["smoke"],
        outcome=f"The smoke gate {'passes' if smoke.passed else 'fails'}: {passed}.",
        signal="green" if smoke.passed else "red",
        details=[f"{case}: {why}" for case, why in smoke.failures.items()],
        result=smoke,
    )


def unmeasured(workspace: DemoFolder) -> Chapter:
    workspace.configure("v1", keyword_weight=1.0, min_confidence=0.3)
    premise = "The articles are restored, and someone tries to ship v1 without evaluating it."
    return _promote(workspace, "An unmeasured candidate", premise, measure=False)


def weak(workspace: DemoFolder) -> Chapter:
    premise = "So v1 is evaluated. It searches by keywords alone, and is lost when a customer uses other words."
    return _promote(workspace, "A weak candidate", premise)


def fair(workspace: DemoFolder) -> Chapter:
    workspace.configure("v2", keyword_weight=0.65)
    return _promote(workspace, "A fair candidate", "v2 mixes in a little search by meaning (keyword_weight: 0.65).")


def good(workspace: DemoFolder) -> Chapter:
    workspace.configure("v3", keyword_weight=0.5)
    return _promote(workspace, "A good candidate", "v3 weighs keywords and meaning equally (keyword_weight: 0.5).")


def lucky_lead(workspace: DemoFolder) -> Chapter:
    workspace.configure("v4", min_confidence=0.28)
    premise = "v4 only nudges the point at which it abstains (min_confidence: 0.28). Is a higher score enough?"
    return _promote(workspace, "A lucky lead", premise)


def real_gain(workspace: DemoFolder) -> Chapter:
    workspace.configure("v5", keyword_weight=0.2, min_confidence=0.3)
    return _promote(workspace, "A real gain", "v5 drops the nudge, and leans on meaning (keyword_weight: 0.2).")


def grounded_but_wrong(workspace: DemoFolder) -> Chapter:
    premise = "v6 gives the right article's first sentence, which reads well and is true (answer_with: opening)."
    with _tried(workspace, "v6", answer_with="opening"):
        return _promote(workspace, "Fluent, grounded and wrong", premise, about="correctness")


def unsupported_claim(workspace: DemoFolder) -> Chapter:
    premise = "v7 is v5 with a friendly offer at the end of each answer, which no article makes (add_offer: true)."
    with _tried(workspace, "v7", add_offer=True):
        return _promote(workspace, "An unsupported claim", premise, about="faithfulness")


@contextmanager
def _tried(workspace: DemoFolder, version: str, **serving: float | str) -> Iterator[None]:
    """A change that its owner takes back afterwards."""
    config = workspace.support / CONFIG_FILE
    before = config.read_bytes()
    workspace.configure(version, **serving)
    try:
        yield
    finally:
        config.write_bytes(before)


def _promote(workspace: DemoFolder, title: str, premise: str, measure: bool = True, about: str = "") -> Chapter:
    """Evaluate and promote the candidate. With `about`, only the reasons about that metric are shown."""
    evidence = list(_evidence(_evaluate(workspace))) if measure else []
    promotion = api.promote(workspace.support)
    outcome, signal = OUTCOMES[promotion.stage]
    return Chapter(
        title=title,
        premise=premise,
        commands=["run", "promote"] if measure else ["promote"],
        outcome=f"{promotion.candidate.rpartition('-')[0]} {outcome}.",
        signal=signal,
        details=evidence + ([reason for reason in promotion.reasons if reason.startswith(about)] or promotion.reasons),
        result=promotion,
    )


def _evaluate(workspace: DemoFolder) -> Decision:
    """Run the evaluation, and stop the demo if it could not measure, as when a model cannot be downloaded."""
    decision = api.run(workspace.support)
    if decision.gate.decision == "unmeasured":
        raise CannotMeasure(decision.headline)
    return decision


def _evidence(decision: Decision) -> Iterator[str]:
    if scorecard := decision.scorecard:
        medians = {name: scorecard.metrics[name].median for name in METRICS_SHOWN}
        scores = ", ".join(f"{name} {median:.3f}" for name, median in medians.items() if median is not None)
        yield f"{scorecard.cases} cases × {scorecard.replicates} replicates: {scores}"
        if scorecard.causes:
            yield "missed cases: " + ", ".join(f"{count} {cause}" for cause, count in scorecard.causes.items())
        yield from islice(_unsupported_claims(scorecard), 1)
    if decision.comparison and (lead := decision.comparison.metrics.get("ragas")) and lead.interval:
        low, high = lead.interval
        yield f"case by case against the champion: {lead.difference:+.3f} (95%: {low:+.3f} to {high:+.3f})"


def _unsupported_claims(scorecard: Scorecard) -> Iterator[str]:
    for case, scores in Results(Archive(Project.here().store, scorecard.ecosystem), scorecard).all_scores():
        for claim in unsupported_claims(scores, ["faithfulness"]):
            yield f"unsupported in case {case}: “{claim['text']}” ({claim['reason']})"
