import subprocess
from pathlib import Path

from eco_eval_tests.integration.conftest import INSTALLED
from eco_eval_tests.manual import blocks


def test_the_pull_request_workflow_is_short_and_valid():
    Path("evaluate.yml").write_text(workflow := blocks("docs/guides/pull-request.md", "yaml")[-1])
    linted = subprocess.run([INSTALLED / "conda-actionlint/bin/actionlint", "evaluate.yml"], capture_output=True)
    assert (linted.returncode, linted.stdout) == (0, b"") and len(workflow.splitlines()) <= 24
