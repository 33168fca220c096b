"""Runs the peers' side of a benchmark, from the harness in ECO_EVAL_PEERS, and prints results."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PEERS = Path(os.environ.get("ECO_EVAL_PEERS") or Path(__file__).parents[2] / "shared" / "peers")
SCRATCH = Path(tempfile.gettempdir(), "eco-eval-bench")
VENVS = Path(os.environ.setdefault("BENCH_VENVS", str(SCRATCH / "venvs")))
os.environ.setdefault("BENCH_WORK", str(SCRATCH / "work"))


def peer(name, **options):
    """One run of a peer, whose environment is installed on first use."""
    if not PEERS.is_dir():
        sys.exit(f"The peers' harness is not in {PEERS}. Set ECO_EVAL_PEERS.")
    if missing := [venv for venv in ("base", name.partition("_")[2]) if not (VENVS / venv).is_dir()]:
        subprocess.run(["sh", PEERS / "setup.sh", *missing], check=True)
    arguments = [f"{key}={value}" for key, value in ({"timeout": 300} | options).items()]
    return json.loads(subprocess.check_output([sys.executable, PEERS / "bench.py", name, *arguments]))


def row(work, ours, theirs, target, met):
    return {"work": work, "ours": ours, "peer": theirs, "target": target, "met": met}


def print_rows(rows):
    """As a Markdown table, each row when it is ready."""
    print("| Work | eco_eval | Peer or floor | Target | Met |\n|---|---|---|---|---|")
    for found in rows:
        cells = [*(found[key] for key in ("work", "ours", "peer", "target")), "yes" if found["met"] else "**no**"]
        print("|", " | ".join(cells), "|", flush=True)
