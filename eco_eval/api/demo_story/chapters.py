"""The demo's story. The support example works its way to production, and then meets a topic that it never knew."""

import random
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, product
from pathlib import Path
from typing import Literal

import msgspec

from eco_eval import api
from eco_eval.errors import CannotMeasure
from eco_eval.files.yaml_file import with_value
from eco_eval.gate.decision import Decision
from eco_eval.golden.read import read_golden_set
from eco_eval.monitoring.history import History
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion.ledger import Stage
from eco_eval.recorder import Recorder
from eco_eval.reports.case_view import unsupported_claims
from eco_eval.results.archive import Archive
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.thresholds import figure_of
from eco_eval.spec.ecosystem import CONFIG_FILE, load_ecosystem
from eco_eval.store.project import Project
from eco_eval.targets.base import Context

Signal = Literal["green", "yellow", "red"]
OUTCOMES: dict[Stage | None, tuple[str, Signal]] = {
    None: ("is refused", "red"),
    "dev": ("stays in dev", "red"),
    "staging": ("stops at staging", "yellow"),
    "prod": ("is the champion", "green"),
}
METRICS_SHOWN = ("ragas", "faithfulness", "correctness", "right_article")
NEW_TOPIC_SHARES = [0.0] * 11 + [0.1, 0.2, 0.3]
"""For each day of the fortnight. The first week is the reference."""
REFERENCE_DAYS = 7
REQUESTS_A_DAY = 150
DAYS_SCORED = 2
TEMPLATES = tomllib.loads(Path(__file__).with_name("traffic.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class DemoFolder:
    """A folder of the examples. `name` is the support example's."""

    folder: Path
    home: Path
    name: str
    ignored: list[str]
    earlier: Path | None

    @property
    def support(self) -> Path:
        return self.folder / "support"

    def configure(self, version: str, **serving: float | str) -> None:
        """Edit the support example's ecosystem.yaml, as its owner would."""
        path = self.support / CONFIG_FILE
        config = with_value(path.read_text(encoding="utf-8"), ["version"], version)
        for key, value in serving.items():
            config = with_value(config, ["serving", key], value)
        path.write_text(config, encoding="utf-8")


class Chapter(msgspec.Struct, kw_only=True):
    """The title, premise and commands are written in advance. All the rest comes from the result."""

    title: str
    premise: str
    """What was done to the system."""
    commands: list[str]
    """The `eco-eval` commands that do what the chapter did."""
    outcome: str
    signal: Signal
    details: list[str]
    result: object
    """What the last command gives with `--json`."""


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
    reasons = [check.text for check in promotion.checks if check.fields.get("metric") == about]
    return Chapter(
        title=title,
        premise=premise,
        commands=["run", "promote"] if measure else ["promote"],
        outcome=f"{promotion.candidate.rpartition('-')[0]} {outcome}.",
        signal=signal,
        details=evidence + (reasons or promotion.reasons),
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
        scores = ", ".join(f"{name} {figure_of(scorecard.metrics[name])}" for name in METRICS_SHOWN)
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


def new_topic(workspace: DemoFolder) -> Chapter:
    days = _serve_a_fortnight(workspace.support)
    reports = [api.drift(workspace.support, day=day) for day in days[REFERENCE_DAYS:]]
    if unmeasured := next((report for report in reports if report.status == "insufficient_data"), None):
        raise CannotMeasure(" ".join(unmeasured.reasons))
    last = reports[-1]
    first = next((report for report in reports if report.status == "drift"), last)
    gaps = [
        f"{gap.label}: {gap.reference_share:.0%} → {gap.current_share:.0%} of queries, retrieval score "
        f"{gap.retrieval_score:.2f} against the usual {gap.usual_retrieval_score:.2f}; “{gap.examples[0].query}”"
        for gap in last.gaps[:2]
    ]
    return Chapter(
        title="A new topic",
        premise="v5 serves a fortnight of simulated traffic. From day 12, people ask about electric bicycles.",
        commands=["drift"],
        outcome=first.headline,
        signal="red" if first.status == "drift" else "green",
        details=[", ".join(f"day {n}: {each.status}" for n, each in enumerate(reports, REFERENCE_DAYS + 1)), *gaps],
        result=last,
    )


def back_to_the_golden_set(workspace: DemoFolder) -> Chapter:
    checked = History(Project.here().store, workspace.name).drift_days()
    days = [api.online(workspace.support, day=day).days[0] for day in checked[-DAYS_SCORED:]]
    proposals = api.golden_proposed(workspace.support)
    proposal, answer = next(
        (each, answer) for each in proposals for word, answer in TEMPLATES["answers"].items() if word in each.question
    )
    accepted = api.golden_accept(workspace.support, proposal.id, answer=answer)
    measured = api.run(workspace.support)
    sampled, flagged = sum(day.sampled for day in days), sum(day.flagged for day in days)
    details = [
        f"{sampled} records sampled and {flagged} flagged, which make {len(proposals)} proposed cases",
        f"accepted “{proposal.question}”, expecting “{answer}”",
    ]
    if measured.scorecard:
        missed = measured.scorecard.miss_rate.get(accepted.case, 0)
        details.append(
            f"v5 misses it in {missed:.0%} of replicates; a candidate with an article on it can now show a gain"
        )
    return Chapter(
        title="Back to the golden set",
        premise="The last days are scored online, and a person gives the right answer to a flagged question.",
        commands=["online", "golden proposed", "golden accept", "run"],
        outcome=f"The golden set has a new version, of {accepted.cases} cases.",
        signal="green",
        details=details,
        result=measured,
    )


def _serve_a_fortnight(folder: Path) -> list[date]:
    """The questions and the feedback are made up. The answers and scores are the example's own."""
    plan, recorder = compile_plan(load_ecosystem(folder)), Recorder(folder / "traffic")
    context = Context(msgspec.json.encode(plan.ecosystem.serving), "", 0, "production")
    usual = [
        (case.inputs["question"], case.labels["language"]) for case in read_golden_set(f"{folder}/cases.jsonl").cases
    ]
    new = [
        (template.format(bike=bike), language)
        for language, words in TEMPLATES["questions"].items()
        for template, bike in product(words["templates"], words["bikes"])
    ]
    with plan.session() as session:
        answer = plan.target.connect(session)
        outputs = {question: answer({"question": question}, context).output for question, _ in usual + new}
    chance, today = random.Random(0), datetime.now(UTC).date()
    days = [today - timedelta(days=back) for back in range(len(NEW_TOPIC_SHARES), 0, -1)]
    for (day, share), _ in product(zip(days, NEW_TOPIC_SHARES, strict=True), range(REQUESTS_A_DAY)):
        question, language = chance.choice(new if (is_new := chance.random() < share) else usual)
        displeased = chance.random() < (0.8 if is_new else 0.1)
        recorder.record(
            question,
            id=f"{chance.getrandbits(64):x}",
            timestamp=datetime.combine(day, time(chance.randrange(24), chance.randrange(60)), UTC),
            language=language,
            feedback=("down" if displeased else "up") if chance.random() < 0.3 else None,
            **outputs[question],
        )
    return days


CHAPTERS: list[Callable[[DemoFolder], Chapter]] = [
    broken_corpus,
    unmeasured,
    weak,
    fair,
    good,
    lucky_lead,
    real_gain,
    grounded_but_wrong,
    unsupported_claim,
    new_topic,
    back_to_the_golden_set,
]
