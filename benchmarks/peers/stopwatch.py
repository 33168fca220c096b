"""Runs in a peer's environment: prepares one script's work, times it, and writes the result to a file."""

import json
import runpy
import sys
import time
from pathlib import Path

script, options, report = sys.argv[1:]
work = runpy.run_path(script)["prepare"](**json.loads(options))
started = time.perf_counter()
result = work()
Path(report).write_text(json.dumps([time.perf_counter() - started, result]))
