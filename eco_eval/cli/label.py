"""The `label` and `learn` commands."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, finish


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
