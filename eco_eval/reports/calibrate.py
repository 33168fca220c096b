"""A judge's agreement with people, for the terminal."""

from collections.abc import Iterator
from textwrap import shorten

from rich.console import RenderableType

from eco_eval.calibration.accuracy import Accuracy, Calibration, Disagreement
from eco_eval.reports.terminal import plain, table

FIGURES = {"balanced_accuracy": "balanced accuracy", "f1": "F1 ({bad})", "kappa": "kappa", "auc": "AUC"}
KINDS = {"faithfulness": ("faithful", "unfaithful"), "correctness": ("right", "wrong")}
DISAGREEMENTS_SHOWN = 5
WIDTH = 200


def calibration_view(found: Calibration) -> Iterator[RenderableType]:
    good, bad = KINDS[found.metric]
    title = f"The judge {found.judge} against {found.rows:,} {found.metric} labels by people, with 95% intervals"
    yield plain(title, "bold")
    slices = {"all": found} | (found.languages if len(found.languages) > 1 else {})
    yield table([_row(name, accuracy, bad) for name, accuracy in slices.items()])
    yield ""
    yield plain(
        f"It caught {found.caught:,} of {found.caught + found.missed:,} {bad} answers, "
        f"and rejected {found.false_alarms:,} of {found.false_alarms + found.passed:,} {good} ones."
    )
    yield from (plain(f"No verdict on {count:,}: {why}", "yellow") for why, count in found.error_reasons.items())
    yield from (plain(note, "yellow") for note in sorted(found.usage.notes))
    if found.usage.calls or found.usage.cached:
        cost = f", cost {found.usage.cost:.4g}" if found.usage.cost else ""
        yield plain(f"Judge usage: {found.usage.calls:,} calls, {found.usage.cached:,} cached{cost}")
    if found.disagreements:
        yield plain("\nThe worst disagreements (--json has more, with every claim or fact)", "bold")
    for disagreement in found.disagreements[:DISAGREEMENTS_SHOWN]:
        yield from _disagreement_view(disagreement, good, bad)
    if verdict := _verdict(found):
        yield plain(f"\n{verdict}", "bold red" if found.exit_code else "bold green")


def _row(name: str, accuracy: Accuracy, bad: str) -> dict[str, str]:
    row = {
        "language": name,
        "rows": f"{accuracy.rows:,}",
        "no verdict": f"{accuracy.errors:,}" if accuracy.errors else "",
    }
    for key, title in FIGURES.items():
        bounds = accuracy.intervals.get(key)
        row[title.format(bad=bad)] = (
            f"{getattr(accuracy, key):.3f} ({bounds[0]:.2f} to {bounds[1]:.2f})" if bounds else "not measured"
        )
    return row


def _disagreement_view(entry: Disagreement, good: str, bad: str) -> Iterator[RenderableType]:
    mistake = (
        f"rejected an answer that people found {good}" if entry.people else f"passed an answer that people found {bad}"
    )
    yield plain(f"{entry.id}: the judge {mistake}")
    if entry.references:
        lines = {
            "question": entry.question,
            "reference": " or ".join(entry.references),
            "answer": entry.answer,
            "why": entry.reason,
        }
        yield from (plain(f"  {name}: {shorten(text, WIDTH)}", "dim") for name, text in lines.items() if text)
    elif rejected := [claim for claim in entry.claims if not claim.supported]:
        worst = min(rejected, key=lambda claim: claim.confidence or 0)
        yield plain(f"  claim: {shorten(worst.text, WIDTH)}\n  why: {shorten(worst.reason, WIDTH)}", "dim")
    else:
        yield plain(f"  answer: {shorten(entry.answer, WIDTH)}", "dim")


def _verdict(found: Calibration) -> str:
    if found.exit_code == 3:
        return f"Not measured: the judge gave no verdict on {found.errors:,} of {found.rows:,} rows."
    if found.min_agreement is None:
        return ""
    outcome = "is below" if found.exit_code else "meets"
    return f"Balanced accuracy {found.balanced_accuracy:.3f} {outcome} the {found.min_agreement:g} needed."
