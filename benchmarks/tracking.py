"""What it costs to tie evidence to what a run used: a project with 2,000 files and a 1 GB index."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from runs import lay_out

FILES, MODULES, CASES, CALL_SECONDS = 2000, 100, 200, 0.1
APP = f"""
import os, time
from pathlib import Path
{"; ".join(f"import part_{n}" for n in range(MODULES))}

HERE = Path(__file__).parent
CORPUS = [path.read_text() for path in (HERE / "corpus").glob("*.md")]

def shout(inputs):
    os.environ.get("MODEL"), (HERE / "prompt.txt").read_text()
    with open(HERE / "index.bin", "rb") as index:
        index.read(4096)
    time.sleep({CALL_SECONDS})
    return {{"text": inputs["text"].upper()}}
"""
COMMAND = "from eco_eval.cli.main import main\nmain()"


def lay_out_project(root):
    folder = lay_out(root / "bench", CASES)
    (folder / "app.py").write_text(APP)
    (folder / "prompt.txt").write_text("Shout.")
    (folder / "corpus").mkdir()
    for n in range(MODULES):
        (folder / f"part_{n}.py").write_text("".join(f"def step_{m}(x):\n    return x + {m}\n" for m in range(50)))
    for n in range(FILES - MODULES):
        (folder / "corpus" / f"{n}.md").write_text(f"Article {n}. " * 200)
    with (folder / "index.bin").open("wb") as index:
        for _ in range(1024):
            index.write(os.urandom(2**20))
    return folder


def seconds(program, *arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", program, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ECO_EVAL_HOME"] = f"{scratch}/home"
        folder = lay_out_project(Path(scratch))
        first = seconds(COMMAND, "run", folder)
        gate = median(seconds(COMMAND, "gate", folder) for _ in range(7))
        run = median(seconds(COMMAND, "run", folder) for _ in range(3))
    calling = CASES * 3 * CALL_SECONDS / 16
    print(f"gate, with {FILES:,} files and a 1 GB index that have not changed: {gate:.2f} s")
    print(f"run, {CASES} cases × 3 at {CALL_SECONDS * 1000:.0f} ms a call: {run:.2f} s, {calling:.2f} s in calls")
    print(f"the first run, which sets up the home and hashes the index: {first:.2f} s")


if __name__ == "__main__":
    main()
