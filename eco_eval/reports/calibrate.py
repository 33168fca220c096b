"""A judge's agreement with people, for the terminal."""

from collections.abc import Iterator
from textwrap import shorten

from rich.console import RenderableType

from eco_eval.calibration.accuracy import Accuracy, Calibration, Disagreement
from eco_eval.reports.terminal import plain, table

FIGURES = {"balanced_accuracy": "balanced accuracy", "f1": "F1 (unfaithful)", "kappa": "kappa", "auc": "AUC"}
DISAGREEMENTS_SHOWN = 5
WIDTH = 200


def calibration_view(found: Calibration) -> Iterator[RenderableType]:
    yield plain(f"The judge {found.judge} against {found.rows:,} labels by people, with 95% intervals", "bold")
    slices = {"all": found} | (found.languages if len(found.languages) > 1 else {})
    yield table([_row(name, accuracy) for name, accuracy in slices.items()])
    yield ""
    yield plain(
        f"It caught {found.caught:,} of {found.caught + found.missed:,} unfaithful answers, "
        f"and rejected {found.false_alarms:,} of {found.false_alarms + found.passed:,} faithful ones."
    )
    yield from (plain(f"No verdict on {count:,}: {why}", "yellow") for why, count in found.error_reasons.items())
    yield from (plain(note, "yellow") for note in sorted(found.usage.notes))
    if found.usage.calls or found.usage.cached:
        cost = f", cost {found.usage.cost:.4g}" * bool(found.usage.cost)
        yield plain(f"Judge usage: {found.usage.calls:,} calls, {found.usage.cached:,} cached{cost}")
    if found.disagreements:
        yield plain("\nThe worst disagreements (--json has more, with every claim)", "bold")
    for disagreement in found.disagreements[:DISAGREEMENTS_SHOWN]:
        yield from _disagreement_view(disagreement)
    if verdict := _verdict(found):
        yield plain(f"\n{verdict}", "bold red" if found.exit_code else "bold green")


def _row(name: str, accuracy: Accuracy) -> dict[str, str]:
    row = {"language": name, "rows": f"{accuracy.rows:,}", "no verdict": f"{accuracy.errors:,}" * bool(accuracy.errors)}
    for key, title in FIGURES.items():
        bounds = accuracy.intervals.get(key)
        row[title] = f"{getattr(accuracy, key):.3f} ({bounds[0]:.2f} to {bounds[1]:.2f})" if bounds else "not measured"
    return row


def _disagreement_view(entry: Disagreement) -> Iterator[RenderableType]:
    yield plain(
        f"{entry.id}: "
        + ("the judge rejected a faithful answer" if entry.people else "the judge passed an unfaithful answer")
    )
    if rejected := [claim for claim in entry.claims if not claim.supported]:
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
