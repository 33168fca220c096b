"""Promotions and their history, as text and tables."""

from collections.abc import Iterator
from textwrap import shorten

from eco_eval.promotion.ledger import Move, Stage
from eco_eval.promotion.policy import Promotion
from eco_eval.reports.blocks import Block, Line, Rows, Tone


def promotion_blocks(promotion: Promotion) -> Iterator[Block]:
    yield from promotion.notes
    if promotion.stage is None:
        yield Line(f"{promotion.candidate} is refused.", "bad", strong=True)
    else:
        verb = "is in" if promotion.reached or promotion.stage == "prod" else "stops at"
        tone: Tone = "good" if promotion.reached else "warn"
        yield Line(
            f"{promotion.candidate} {verb} {promotion.stage}, as version {promotion.version}.", tone, strong=True
        )
    for reason in promotion.reasons:
        yield f"  - {reason}"
    if promotion.changes:
        yield Line("Changed since the champion's promotion:", "warn")
    yield from (f"  - {shorten(change, 300, placeholder=' ...')}" for change in promotion.changes)


def rollback_blocks(move: Move) -> Iterator[Block]:
    """A rollback or a repair."""
    done = "; ".join(move.reasons) or "MLflow already shows what the store records"
    lead = f"Version {move.version} ({move.candidate}) is the champion" if move.version else "There is no champion yet"
    yield Line(f"{lead}: {done}.", "title")
    yield from (Line(warning.text, "bad", strong=True) for warning in move.warnings)


def history_blocks(name: str, stages: dict[Stage, int], moves: list[Move], warnings: list[str]) -> Iterator[Block]:
    if moves:
        yield history_rows(moves)
        yield ""
    held = [f"{stage}: version {version}" for stage, version in stages.items()]
    if "prod" not in stages:
        held.append("no champion yet")
    yield Line(f"{name}: {'; '.join(held)}", "title")
    yield from (Line(warning, "bad", strong=True) for warning in warnings)


def history_rows(moves: list[Move]) -> Rows:
    return [
        {
            "when (UTC)": f"{move.at:%Y-%m-%d %H:%M}",
            "move": move.label,
            "version": str(move.version or ""),
            "candidate": move.candidate,
            "why": "; ".join(filter(None, [*move.reasons, move.reason])),
        }
        for move in moves
    ]
