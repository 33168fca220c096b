"""The formats that a report comes in."""

from collections.abc import Callable
from typing import NamedTuple

from eco_eval.reports.dossier import Dossier
from eco_eval.reports.html import html_report
from eco_eval.reports.junit import junit_report
from eco_eval.reports.markdown import markdown_report
from eco_eval.reports.spreadsheet import csv_report


class Format(NamedTuple):
    render: Callable[[Dossier], str]
    media_type: str
    suffixes: tuple[str, ...]


FORMATS = {
    "html": Format(html_report, "text/html", (".html", ".htm")),
    "markdown": Format(markdown_report, "text/markdown", (".md", ".markdown")),
    "junit": Format(junit_report, "application/xml", (".xml",)),
    "csv": Format(csv_report, "text/csv", (".csv",)),
}
