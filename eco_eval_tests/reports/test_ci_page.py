import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from eco_eval import api
from eco_eval_tests.checkouts import git
from eco_eval_tests.manual import blocks

pytestmark = pytest.mark.journey
WORKFLOW = blocks("docs/guides/pull-request.md", "yaml")[-1]


def shell(script, folder, **variables):
    path = os.pathsep.join([str(Path.cwd()), str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path} | variables).returncode


def test_a_pull_request_that_scores_worse_is_refused_in_a_shallow_clone(toy, tmp_path):
    origin, runner = tmp_path / "origin", tmp_path / "runner"
    toy.folder = shutil.move(toy.folder, origin / "evals" / "support")
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Scores 0.90"], ["switch", "-c", "change"]):
        git(origin, *step)
    toy.serve(upto=70)
    git(origin, "commit", "-am", "Scores 0.70")
    # GitHub checks out a merge into the branch's tip, which has moved on since the change was begun.
    git(origin, "switch", "main")
    toy.write("NOTES.md", "Meanwhile.")
    for step in (["add", "."], ["commit", "-m", "Meanwhile"], ["merge", "--no-ff", "-m", "Merge", "change"]):
        git(origin, *step)
    git(tmp_path, "clone", "--depth", "2", origin.as_uri(), runner)
    Path("gh").write_text('#!/bin/sh\necho "$@" > asked.txt\n')
    Path("gh").chmod(0o755)
    steps = [step["run"] for step in yaml.safe_load(WORKFLOW)["jobs"]["evaluate"]["steps"] if "run" in step][1:]
    codes = [
        shell(step.replace("${{ github.event.number }}", "7"), runner, GITHUB_STEP_SUMMARY=str(tmp_path / "summary"))
        for step in steps
    ]
    assert codes == [1, 0, 0] and "--edit-last" in (runner / "asked.txt").read_text()
    assert "regressed against the baseline, by 0.200" in (tmp_path / "summary").read_text()


def test_the_release_line_deploys_a_good_candidate_and_stops_a_bad_one(toy, registry):
    line = next(block for block in blocks("docs/guides/release.md", "sh") if "deploy.sh" in block)
    line = line.replace("support", str(toy.folder)).replace("./deploy.sh", "touch deployed")
    assert shell(line, ".") == 0 and api.history("toy").stages["prod"] == 1
    Path("deployed").unlink()
    toy.serve(upto=50)
    assert shell(line, ".") == 1 and not Path("deployed").exists()
