"""Draws outputs at random for people to label. The judge's verdicts are left out, so that they sway nobody."""

import csv
import heapq
import io
import random
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from eco_eval.golden.cells import write_column
from eco_eval.results.results import Results
from eco_eval.scorers.labelling import Labelling

Row = dict[str, Any]


def draw_sample(results: Results, wanted: Sequence[Labelling], count: int) -> list[Row]:
    """One output each of `count` cases. An evaluation always gives the same sample, and a larger one extends it."""
    return [row for _, row in heapq.nsmallest(count, _lots(results, wanted), key=lambda lot: lot[0])]


def as_file(rows: Sequence[Row], table: bool) -> bytes:
    """CSV in which no cell is a formula, or JSON Lines."""
    if not table:
        return msgspec.json.Encoder().encode_lines(rows)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(rows[0])
    writer.writerows([_cell(value) for value in row.values()] for row in rows)
    # Without the mark, Excel does not read it as UTF-8.
    return text.getvalue().encode("utf-8-sig")


def _lots(results: Results, wanted: Sequence[Labelling]) -> Iterator[tuple[float, Row]]:
    chance, fields = random.Random(results.scorecard.evaluation), wanted[0].fields
    blanks = {each.column: None for each in wanted if each.fields.answer_path == fields.answer_path}
    for result in results:
        attempt = chance.choice(result.attempts)
        if attempt.output and wanted[0].is_judged(attempt.output, attempt.scores):
            row = {
                "case": result.case.name,
                "question": fields.question(result.case),
                "answer": fields.answer(attempt.output),
                "contexts": [passage.text for passage in fields.contexts(attempt.output)],
            }
            if any(each.needs_reference for each in wanted):
                row["reference"] = " OR ".join(fields.references(result.case))
            yield chance.random(), row | blanks


def _cell(value: Any) -> str:
    return write_column([value], [None], "list" if isinstance(value, list) else "string", False)[0] if value else ""
