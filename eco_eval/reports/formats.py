"""The formats that a report comes in. Those for machines, JUnit XML and CSV, are written here."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from eco_eval.files.lookup import as_text
from eco_eval.reports.blocks import CONTROL_CODES, clipped
from eco_eval.reports.case_filter import CaseFilter
from eco_eval.reports.case_view import CaseView
from eco_eval.reports.html import html_report
from eco_eval.reports.markdown import markdown_report
from eco_eval.reports.run_view import RunView
from eco_eval.reports.scorecard import PASSING, metric_rows
from eco_eval.results.results import is_missed

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
FORMULA_STARTS = tuple("=+-@＝＋－＠")
BYTE_ORDER_MARK = "\ufeff"
"""Without it Excel does not read the file as UTF-8."""


class _Check(NamedTuple):
    name: str
    passed: bool | None
    """None when it was not decided."""
    message: str
    seconds: float = 0


def junit_report(run: RunView, where: str | None = None) -> str:
    """It has a failure only if the verdict refuses. Otherwise a miss is `skipped`, so that it fails no build."""
    heading, gate = run.heading, run.heading.decision.gate
    shortfall = "skipped" if gate.allow_deploy else "error" if gate.decision == "unmeasured" else "failure"
    told = [heading.headline(), *heading.further_reasons(), *map(str, heading.decision.further_caveats), run.remark]
    suites: dict[str, Iterable[_Check]] = {"gate": [_Check("may ship", not gate.findings, "\n".join(told).strip())]}
    if run.scorecard:
        suites |= {"metrics": _metric_checks(run), "cases": map(_case_check, _cases(run, where))}
    root = ElementTree.Element("testsuites", name=f"{run.plan.name} {run.candidate}")
    for title, checks in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", name=(name := f"{run.plan.name}.{title}"))
        for check in checks:
            case = ElementTree.SubElement(
                suite, "testcase", classname=name, name=check.name, time=f"{check.seconds:.3f}"
            )
            if not check.passed:
                element = ElementTree.SubElement(
                    case, "skipped" if check.passed is None else shortfall, message=clipped(check.message, 500)
                )
                element.text = clipped(check.message)
            elif check.message:
                ElementTree.SubElement(case, "system-out").text = check.message
    for element in (root, *root):
        element.attrib |= {count: str(len(element.findall(f".//{tag}"))) for count, tag in _COUNTS.items()}
    del root.attrib["skipped"]  # the schema allows it only on a suite
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{CONTROL_CODES.sub("�", ElementTree.tostring(root, "unicode"))}\n'


def _metric_checks(run: RunView) -> Iterator[_Check]:
    regressed = {name: each.role for each in run.verdict.decision.baselines for name in each.regressions}
    for row in metric_rows(run.card, run.verdict.deciding):
        name = row.pop("metric")
        passed = run.card.metrics[name].verdict in PASSING and name not in regressed
        told = "; ".join(f"{column} {text}" for column, text in row.items() if text)
        if passed and run.card.stopped_early:
            yield _Check(name, None, f"{told}; not decided, since the run stopped early")
        else:
            yield _Check(name, passed, f"{told}; regressed against {regressed[name]}" if name in regressed else told)


def _case_check(view: CaseView) -> _Check:
    message = f"missed on {view.miss_rate:.0%} of replicates: {view.why}" if view.miss_rate else ""
    return _Check(view.case.name, not view.miss_rate, message, sum(each.latency for each in view.result.attempts))


def csv_report(run: RunView, where: str | None = None) -> str:
    """A row for every case and replicate."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in _rows(run, where))
    return BYTE_ORDER_MARK + text.getvalue()


def _rows(run: RunView, where: str | None) -> Iterator[list[object]]:
    metrics, labels = (run.case_metrics, run.index.asked.labels) if run.scorecard else ([], {})
    yield [
        *("case", "replicate", "missed", "change"),
        *(f"labels.{label}" for label in labels),
        *("inputs", "expected", "output", "error", "latency", "cost"),
        *(f"{column}.{metric}" for metric in metrics for column in ("score", "reason")),
    ]
    for view in _cases(run, where) if run.scorecard else ():
        case = view.case
        about = [
            *(", ".join(case.label_values(label)) for label in labels),
            as_text(case.inputs | {"conversation": case.conversation} if case.conversation else case.inputs),
            as_text(case.expected),
        ]
        for number, attempt in enumerate(view.result.attempts, 1):
            row: list[object] = [case.name, number, int(is_missed(run.plan, attempt)), view.change, *about]
            row += [as_text(attempt.output), attempt.error, attempt.latency, attempt.cost]
            for score in map(attempt.scores.__getitem__, metrics):
                row += [score.value, score.reason if score.error is None else f"error: {score.error}"]
            yield row


def _cases(run: RunView, where: str | None) -> Iterator[CaseView]:
    return run.cases(CaseFilter(where=where).select(run) if where else None)


def _inert(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) or text.startswith(("\t", "\r")) else text


class Format(NamedTuple):
    render: Callable[[RunView, str | None], str]
    """It takes the run, and a filter that chooses among its cases."""
    media_type: str
    suffixes: tuple[str, ...]


FORMATS = {
    "html": Format(html_report, "text/html", (".html", ".htm")),
    "markdown": Format(markdown_report, "text/markdown", (".md", ".markdown")),
    "junit": Format(junit_report, "application/xml", (".xml",)),
    "csv": Format(csv_report, "text/csv", (".csv",)),
}
