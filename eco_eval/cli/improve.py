"""The `sweep`, `routing`, `optimize`, `calibrate`, `label` and `learn` commands."""

from pathlib import Path
from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import BaseUrl, Folder, Json, KeyVariable, MaxCalls, MaxCost, Provider, finish
from eco_eval.reports.blocks import Line


def sweep(
    folder: Folder,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Where to write the HTML report. By default, in .eco_eval.")
    ] = None,
    json: Json = False,
) -> None:
    """Compare the config's variants on the same cases, and recommend the cheapest that no other beats."""
    from eco_eval.reports.experiments import sweep_blocks
    from eco_eval.spec.ecosystem import load_ecosystem

    ecosystem = load_ecosystem(folder)
    out = out or str(ecosystem.project.home / "reports" / f"{ecosystem.name}-sweep.html")
    found = api.sweep(ecosystem, out=out)
    finish(found, [*sweep_blocks(found), Line(f"The plots and the whole grid are in {out}", "soft")], json)


def routing(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Where to write the results. By default, in DIR.")
    ] = None,
    json: Json = False,
) -> None:
    """Score a router in each of its modes, and recommend the cheapest that no other beats."""
    from eco_eval.reports.experiments import routing_blocks

    report = api.routing(folder, out=out)
    written = Line(f"Wrote routing_eval.json and routing_confusion_*.svg in {out or folder}.", "soft")
    finish(report, [*routing_blocks(report), written], json)


def optimize(
    folder: Folder,
    prompt: Annotated[str | None, typer.Option(help="The key in serving to improve.")] = None,
    metric: Annotated[str | None, typer.Option(help="The metric to improve it against.")] = None,
    rounds: Annotated[int | None, typer.Option(help="How many rounds of proposals.")] = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    json: Json = False,
) -> None:
    """Search for a better prompt, and test it on unseen cases. The prompt that you serve is not changed."""
    from eco_eval.reports.experiments import proposal_blocks

    proposal = api.optimize(folder, prompt=prompt, metric=metric, rounds=rounds, max_calls=max_calls, max_cost=max_cost)
    finish(proposal, proposal_blocks(proposal), json)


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
    provider: Provider = None,
    base_url: BaseUrl = None,
    api_key_env: KeyVariable = None,
    min_agreement: Annotated[float | None, typer.Option(help="Exit 1 below this balanced accuracy.")] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="faithfulness or correctness, if the file has both labels.")
    ] = None,
    json: Json = False,
) -> None:
    """Measure a judge against people's labels."""
    from eco_eval.reports.calibration import calibration_blocks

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
    finish(result, calibration_blocks(result), json, result.exit_code)


def label(
    folder: Folder,
    out: Annotated[str, typer.Option(metavar="FILE", help="A new .csv or .jsonl file.")],
    cases: Annotated[int, typer.Option(min=1, help="How many to draw.")] = 50,
    json: Json = False,
) -> None:
    """Draw a sample of the latest outputs, good and bad, for people to label."""
    sample = api.label(folder, out, cases)
    advice = f"Fill in {' and '.join(sample.columns)} with yes or no, and name the file under evaluation.judge.labels."
    finish(sample, [f"Wrote {sample.rows} outputs to {sample.out}. {advice}"], json)


def learn(
    folder: Folder,
    metric: Annotated[str | None, typer.Option(metavar="ID", help="By default, every metric with labels.")] = None,
    json: Json = False,
) -> None:
    """Teach the judge from people's labels. The lesson is kept only if it makes the judge more accurate."""
    outcomes = api.learn(folder, metric)
    lines = [f"{each.metric}: {each.reason}" for each in outcomes]
    if any(each.adopted for each in outcomes):
        lines.append(f"The judge has changed. Score the stored outputs with it: `eco-eval run {folder} --rescore`.")
    else:
        lines.append("The judge stays as it is.")
    finish({"metrics": outcomes}, lines, json)
