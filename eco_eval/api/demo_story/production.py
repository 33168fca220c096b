"""The chapters in which the champion meets a fortnight of traffic, and a topic that it was never taught."""

import random
import tomllib
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from pathlib import Path

import msgspec

from eco_eval import api
from eco_eval.api.demo_story.chapter import Chapter
from eco_eval.api.demo_story.workspace import DemoFolder
from eco_eval.errors import CannotMeasure
from eco_eval.golden.read import read_golden_set
from eco_eval.monitoring.history import History
from eco_eval.plan.compile import compile_plan
from eco_eval.recorder import Recorder
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project
from eco_eval.targets.base import Context

NEW_TOPIC_SHARES = [0.0] * 11 + [0.1, 0.2, 0.3]
"""For each day of the fortnight. The first week is the reference."""
REFERENCE_DAYS = 7
REQUESTS_A_DAY = 150
DAYS_SCORED = 4
TEMPLATES = tomllib.loads(Path(__file__).with_name("traffic.toml").read_text(encoding="utf-8"))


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
