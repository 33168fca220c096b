"""Score a router's modes."""

from pathlib import Path
from urllib.parse import quote

import msgspec

from eco_eval.experiments.compile import compile_modes
from eco_eval.experiments.records import RoutingReport
from eco_eval.reports.plots import confusion_svg
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.store import open_store


def routing(folder: EcosystemLike, *, out: str | Path | None = None) -> RoutingReport:
    """Score the router in each mode, and recommend one.

    It writes routing_eval.json and a confusion matrix for each mode into `out`, by default the ecosystem's folder.
    """
    ecosystem = load_ecosystem(folder)
    compile_modes(ecosystem)  # a fault should not wait for Dagster to start
    from eco_eval.defs.launch import execute

    report = ecosystem.project.store.load(execute(ecosystem, "routing"), RoutingReport)
    files = open_store(str(out or ecosystem.folder))
    files.write("routing_eval.json", msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    for name, mode in report.modes.items():
        files.write(f"routing_confusion_{quote(name, safe='')}.svg", confusion_svg(mode.confusion).encode())
    return report
