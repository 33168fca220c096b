"""Promotions and their history, for the terminal."""

from collections.abc import Iterator
from textwrap import shorten

from rich.console import RenderableType

from eco_eval.promotion.ledger import Move, Stage
from eco_eval.promotion.policy import Promotion
from eco_eval.reports.tables import history_rows
from eco_eval.reports.terminal import plain, table


def promotion_view(promotion: Promotion) -> Iterator[RenderableType]:
    yield from map(plain, promotion.notes)
    if promotion.stage is None:
        yield plain(f"{promotion.candidate} is refused.", "bold red")
    else:
        verb = "is in" if promotion.reached or promotion.stage == "prod" else "stops at"
        style = "bold green" if promotion.reached else "bold yellow"
        yield plain(f"{promotion.candidate} {verb} {promotion.stage}, as version {promotion.version}.", style)
    for reason in promotion.reasons:
        yield plain(f"  - {reason}")
    if promotion.changes:
        yield plain("Changed since the champion's promotion:", "yellow")
    yield from (plain(f"  - {shorten(change, 300, placeholder=' ...')}") for change in promotion.changes)


def rollback_view(move: Move) -> Iterator[RenderableType]:
    yield plain(f"Version {move.version} ({move.candidate}) is the champion: {'; '.join(move.reasons)}.", "bold")


def history_view(
    name: str, stages: dict[Stage, int], moves: list[Move], warnings: list[str]
) -> Iterator[RenderableType]:
    if moves:
        yield table(history_rows(moves))
        yield ""
    held = [f"{stage}: version {version}" for stage, version in stages.items()]
    if "prod" not in stages:
        held.append("no champion yet")
    yield plain(f"{name}: {'; '.join(held)}", "bold")
    yield from (plain(warning, "bold red") for warning in warnings)
