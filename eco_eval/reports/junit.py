"""The gate, the metrics and the cases as JUnit XML. The report has a failure only when the gate refuses."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from eco_eval.reports.case_view import clipped
from eco_eval.reports.dossier import Dossier
from eco_eval.reports.tables import metric_rows
from eco_eval.results.results import why_missed
from eco_eval.results.scorecard import Scorecard

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


class _Check(NamedTuple):
    name: str
    passed: bool | None
    """None when it was not decided."""
    message: str
    seconds: float = 0


def junit_report(dossier: Dossier) -> str:
    """While the gate allows the deploy, a miss is marked `skipped`, so that it shows without failing the build."""
    decision, gate = dossier.decision, dossier.decision.gate
    shortfall = "skipped" if gate.allow_deploy else "error" if gate.decision == "unmeasured" else "failure"
    verdict = "\n".join([decision.headline, *gate.reasons[1:], *decision.further_caveats])
    suites: dict[str, Iterable[_Check]] = {"gate": [_Check("may ship", not gate.reasons, verdict)]}
    if dossier.scorecard:
        suites |= {"metrics": _metrics(dossier, dossier.scorecard), "cases": _cases(dossier, dossier.scorecard)}
    root = ElementTree.Element("testsuites", name=f"{dossier.plan.name} {dossier.plan.candidate.key}")
    for title, checks in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", name=(name := f"{dossier.plan.name}.{title}"))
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
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_XML.sub("�", ElementTree.tostring(root, "unicode"))}\n'


def _metrics(dossier: Dossier, scorecard: Scorecard) -> Iterator[_Check]:
    comparison = dossier.decision.comparison
    for row in metric_rows(scorecard):
        name = row.pop("metric")
        regressed = comparison is not None and name in comparison.regressions
        passed = scorecard.metrics[name].verdict in (None, "pass", "within_noise") and not regressed
        told = "; ".join(f"{column} {text}" for column, text in row.items() if text)
        if passed and scorecard.stopped_early:
            yield _Check(name, None, f"{told}; not decided, since the run stopped early")
            continue
        yield _Check(name, passed, f"{told}; regressed against the champion" if regressed else told)


def _cases(dossier: Dossier, scorecard: Scorecard) -> Iterator[_Check]:
    for result in dossier.results or ():
        rate = scorecard.miss_rate[result.case.name]
        message = f"missed on {rate:.0%} of replicates: {why_missed(dossier.plan, result)}" if rate else ""
        yield _Check(result.case.name, not rate, message, sum(attempt.latency for attempt in result.attempts))
