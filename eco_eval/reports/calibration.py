"""A judge's agreement with people, as text and tables."""

from collections.abc import Iterator
from textwrap import shorten

from eco_eval.calibration.accuracy import Accuracy, Calibration, Disagreement
from eco_eval.reports.blocks import Block, Line

FIGURES = {"balanced_accuracy": "balanced accuracy", "f1": "F1 ({bad})", "kappa": "kappa", "auc": "AUC"}
KINDS = {"faithfulness": ("faithful", "unfaithful"), "correctness": ("right", "wrong")}
DISAGREEMENTS_SHOWN = 5
WIDTH = 200


def calibration_blocks(found: Calibration) -> Iterator[Block]:
    good, bad = KINDS[found.metric]
    title = f"The judge {found.judge} against {found.rows:,} {found.metric} labels by people, with 95% intervals"
    yield Line(title, "title")
    slices = {"all": found} | (found.languages if len(found.languages) > 1 else {})
    yield [_row(name, accuracy, bad) for name, accuracy in slices.items()]
    yield ""
    yield (
        f"It caught {found.caught:,} of {found.caught + found.missed:,} {bad} answers, "
        f"and rejected {found.false_alarms:,} of {found.false_alarms + found.passed:,} {good} ones."
    )
    yield from (Line(f"No verdict on {count:,}: {why}", "warn") for why, count in found.error_reasons.items())
    yield from (Line(note, "warn") for note in sorted(found.usage.notes))
    if found.usage.calls or found.usage.cached:
        cost = f", cost {found.usage.cost:.4g}" if found.usage.cost else ""
        yield f"Judge usage: {found.usage.calls:,} calls, {found.usage.cached:,} cached{cost}"
    if found.disagreements:
        yield Line("\nThe worst disagreements (--json has more, with every claim or fact)", "title")
    for disagreement in found.disagreements[:DISAGREEMENTS_SHOWN]:
        yield from _disagreement_blocks(disagreement, good, bad)
    if verdict := _verdict(found):
        yield Line(f"\n{verdict}", "bad" if found.exit_code else "good", strong=True)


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


def _disagreement_blocks(entry: Disagreement, good: str, bad: str) -> Iterator[Block]:
    mistake = (
        f"rejected an answer that people found {good}" if entry.people else f"passed an answer that people found {bad}"
    )
    yield f"{entry.id}: the judge {mistake}"
    if entry.references:
        lines = {
            "question": entry.question,
            "reference": " or ".join(entry.references),
            "answer": entry.answer,
            "why": entry.reason,
        }
        yield from (Line(f"  {name}: {shorten(text, WIDTH)}", "soft") for name, text in lines.items() if text)
    elif rejected := [claim for claim in entry.claims if not claim.supported]:
        worst = min(rejected, key=lambda claim: claim.confidence or 0)
        yield Line(f"  claim: {shorten(worst.text, WIDTH)}\n  why: {shorten(worst.reason, WIDTH)}", "soft")
    else:
        yield Line(f"  answer: {shorten(entry.answer, WIDTH)}", "soft")


def _verdict(found: Calibration) -> str:
    if found.exit_code == 3:
        return f"Not measured: the judge gave no verdict on {found.errors:,} of {found.rows:,} rows."
    if found.min_agreement is None:
        return ""
    outcome = "is below" if found.exit_code else "meets"
    return f"Balanced accuracy {found.balanced_accuracy:.3f} {outcome} the {found.min_agreement:g} needed."
