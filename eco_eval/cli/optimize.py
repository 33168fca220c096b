"""The `optimize` command."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, finish


def optimize(
    folder: Folder,
    prompt: Annotated[str | None, typer.Option(help="The key in serving to improve.")] = None,
    metric: Annotated[str | None, typer.Option(help="The metric to improve it against.")] = None,
    rounds: Annotated[int | None, typer.Option(help="How many rounds of proposals.")] = None,
    max_calls: Annotated[int | None, typer.Option(help="Stop after this many calls. Rerun to continue.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="Stop after spending this much. Rerun to continue.")] = None,
    json: Json = False,
) -> None:
    """Search for a better prompt, and test it on unseen cases. The prompt that you serve is not changed."""
    from eco_eval.reports.proposal import proposal_view

    proposal = api.optimize(folder, prompt=prompt, metric=metric, rounds=rounds, max_calls=max_calls, max_cost=max_cost)
    finish(proposal, proposal_view(proposal), json)
