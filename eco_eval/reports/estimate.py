"""What a run would call and cost, for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from eco_eval.reports.terminal import plain, table
from eco_eval.run.estimate import RunEstimate


def estimate_view(estimate: RunEstimate) -> Iterator[RenderableType]:
    shape = f"{estimate.cases:,} cases × {estimate.replicates} replicates"
    yield plain(f"{estimate.ecosystem} {estimate.candidate}: {shape} (dry run; nothing was called)", "bold")
    roles = {"target": estimate.target, "judge": estimate.judge}
    if estimate.simulator.calls:
        roles["simulator"] = estimate.simulator
    if estimate.baseline.calls:
        roles["baseline, with its judging"] = estimate.baseline
    yield table(
        [
            {
                "role": role,
                "calls": f"{used.calls:,}",
                "tokens in": f"{used.input_tokens:,}" if used.input_tokens else "",
                "tokens out": f"{used.output_tokens:,}" if used.output_tokens else "",
                "cost": _amount(used.cost),
            }
            for role, used in roles.items()
        ]
    )
    if estimate.cost is not None:
        yield plain(f"Estimated cost: {_amount(estimate.cost)}")
    yield from (plain(note, "dim") for note in estimate.notes)


def _amount(cost: float | None) -> str:
    return "unknown" if cost is None else f"{cost:,.0f}" if cost >= 100 else f"{cost:.2g}"
