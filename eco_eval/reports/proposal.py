"""The result of a prompt search: as rows for any report, and for the terminal."""

from collections.abc import Iterator
from textwrap import shorten

from rich.console import RenderableType

from eco_eval.experiments.tuning.records import PromptProposal
from eco_eval.reports.tables import Rows
from eco_eval.reports.terminal import plain, table
from eco_eval.wording import some

DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def attempt_rows(proposal: PromptProposal) -> Rows:
    return [
        {
            "#": str(number),
            "prompt": shorten(attempt.prompt, 56, placeholder="…"),
            "training score": "" if attempt.score is None else f"{attempt.score:.3f}",
            "cases": str(attempt.cases or ""),
            "fate": attempt.fate + (f": {attempt.why}" if attempt.why else ""),
        }
        for number, attempt in enumerate(proposal.attempts, 1)
    ]


def proposal_view(proposal: PromptProposal) -> Iterator[RenderableType]:
    splits = ", ".join(f"{size:,} {name}" for name, size in proposal.splits.items())
    yield plain(f"{proposal.ecosystem}: serving.{proposal.key} against {proposal.metric} ({splits})", "bold")
    yield table(attempt_rows(proposal))
    calls = ", ".join(f"{used.calls:,} {role}" for role, used in proposal.usage.items() if used.calls)
    cost = sum(used.cost for used in proposal.usage.values())
    yield plain(f"Searched on {proposal.created:%Y-%m-%d %H:%M} UTC. Calls: {calls}. Cost: {cost:.4g}.\n", "dim")
    if lift := proposal.lift:
        yield from (plain(line, DIFF_STYLES.get(line[:1], "")) for line in proposal.diff.splitlines())
        yield plain(
            f"\nLift {lift.gain:+.3f}, 95% interval {lift.interval_text}; p must be at most {lift.p_needed:.2g}. "
            f"This test split finds a gain of about {lift.detectable:.2f} or more."
        )
        for verb, names in (("Fixed", lift.fixed), ("Broke", lift.broken)):
            yield plain(f"{verb} {len(names)}" + (f": {some(names)}" if names else ""))
    yield from (plain(note, "yellow") for note in proposal.notes)
    yield plain(proposal.headline, "bold green" if proposal.recommended else "bold")
    if proposal.recommended:
        yield plain(
            f"It is {proposal.uri} in MLflow. To use it, put it in serving.{proposal.key}, then run and promote."
        )
    else:
        yield plain(
            "Keep the served prompt. Running this again gives the same result. Change --rounds for a new search."
        )
