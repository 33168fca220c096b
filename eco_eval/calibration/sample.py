"""Draws outputs into a file for people to label. The judge's verdicts are left out, so that they sway nobody."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import msgspec

from eco_eval.calibration.desk import LabellingDesk
from eco_eval.golden.cells import write_column
from eco_eval.results.judged_outputs import in_drawing_order
from eco_eval.scorers.base import Sample

Row = dict[str, Any]


def draw_sample(desk: LabellingDesk, count: int) -> tuple[list[Row], list[str]]:
    """One output each of `count` cases, and the columns to fill in. A larger sample extends a smaller one."""
    fields = desk.metric(None).of.fields
    metrics = [each for each in desk.metrics.values() if each.of.fields.answer_path == fields.answer_path]
    drawn = in_drawing_order(output for metric in metrics for output in metric.outputs)[:count]
    keys = [{output.case: output.key for output in metric.outputs if output.first} for metric in metrics]
    rows = []
    for result in filter(None, (desk.results.find(output.case) for output in drawn)):
        sample = Sample(result.case, result.attempts[0].output or {}, None)
        row: Row = {
            "case": result.case.name,
            "question": fields.question(result.case),
            "answer": fields.answer(sample.output),
            "contexts": [passage.text for passage in fields.contexts(sample.output)],
        }
        for metric in metrics:
            shown = metric.of.exhibit(sample)
            row |= {"reference": " OR ".join(shown.references)} if shown.references else {}
            row |= {"transcript": shown.answer} if shown.answer != row["answer"] else {}
        # The labels that were given in the dashboard are filled in already.
        said = (metric.saved.get(own.get(result.case.name, "")) for metric, own in zip(metrics, keys, strict=True))
        rows.append(row | dict(zip((metric.of.column for metric in metrics), said, strict=True)))
    return rows, [metric.of.column for metric in metrics]


def as_file(rows: Sequence[Row], table: bool) -> bytes:
    """CSV in which no cell is a formula, or JSON Lines."""
    if not table:
        return msgspec.json.Encoder().encode_lines(rows)
    text = io.StringIO()
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    # Without the mark, Excel does not read it as UTF-8.
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return write_column([value], [None], "list" if isinstance(value, list) else "string", False)[0] if value else ""
