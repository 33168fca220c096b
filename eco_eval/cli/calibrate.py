"""The `calibrate` command."""

from pathlib import Path
from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Json, finish


def calibrate(
    labelled: Annotated[
        str,
        typer.Argument(
            metavar="LABELLED",
            help="A file with question and answer columns, plus contexts and faithful, or reference and correct.",
        ),
    ],
    judge: Annotated[
        str | None, typer.Option(metavar="MODEL", help="local (the default), local-nli or an LLM.")
    ] = None,
    ecosystem: Annotated[Path | None, typer.Option(metavar="DIR", help="Use this ecosystem's judge.")] = None,
    provider: Annotated[str | None, typer.Option(help="anthropic, google, vertex, azure or bedrock.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="The LLM's OpenAI-compatible endpoint.")] = None,
    api_key_env: Annotated[str | None, typer.Option(metavar="VAR", help="The variable that holds its key.")] = None,
    min_agreement: Annotated[float | None, typer.Option(help="Exit 1 below this balanced accuracy.")] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="faithfulness or correctness, if the file has both labels.")
    ] = None,
    json: Json = False,
) -> None:
    """Measure a judge against people's labels."""
    from eco_eval.reports.calibrate import calibration_view

    result = api.calibrate(
        labelled,
        judge,
        ecosystem=ecosystem,
        provider=provider,
        base_url=base_url,
        api_key_env=api_key_env,
        min_agreement=min_agreement,
        metric=metric,
    )
    finish(result, calibration_view(result), json, result.exit_code)
