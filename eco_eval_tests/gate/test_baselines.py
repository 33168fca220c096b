import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.gate.checkout import Checkout
from eco_eval_tests.checkouts import git
from eco_eval_tests.toy import APP, cases, fall, refusals, start
from eco_eval_tests.workers.test_replacing import is_gone


@pytest.fixture
def file(toy, tmp_path, monkeypatch):
    """A baseline at 0.90, and then an empty home."""
    toy.evaluate()
    api.baseline(toy.folder, path := tmp_path / "baseline.json")
    monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / "runner"))
    return path


@pytest.fixture
def checkout(toy):
    """The toy at 0.90 in git, whose score comes from a package elsewhere in the project and from an ignored file."""
    root = toy.folder.parent
    (root / "src").mkdir()
    (root / "src" / "shop_limits.py").write_text("LOST = 0")
    (root / ".gitignore").write_text("index.txt\n__pycache__\n")
    index = "int(open(os.path.join(os.path.dirname(__file__), 'index.txt')).read())"
    toy.write("app.py", "import shop_limits\n" + APP.replace('serving["upto"]', f"{index} - shop_limits.LOST"))
    toy.write("index.txt", "90").configure(None, shared=["index.txt"])
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "First"]):
        git(root, *step)
    return root


def test_a_drop_is_refused_against_a_file_with_an_empty_home(toy, file):
    assert toy.serve(upto=70).evaluate().gate.allow_deploy
    refused = api.gate(toy.folder, baseline=file)
    assert refused.gate.exit_code == 1 and fall(refused) == (0.9, 0.7)
    assert "Against the baseline" in api.report(toy.folder, format="markdown", baseline=file)
    assert "Against the baseline" in api.report(toy.folder, baseline=file)
    same = api.run(toy.serve(upto=90).folder, baseline=file)
    assert same.gate.allow_deploy and same.comparison.role == "the baseline"


def test_the_same_config_is_still_compared_with_its_file(toy, file, monkeypatch):
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 70}')
    assert toy.against(file).gate.exit_code == 1
    toy.set_cases(cases(70)).evaluate()
    assert refusals(api.gate(toy.folder, baseline=file)) == ["can_be_compared"]


def test_a_files_outputs_are_scored_by_todays_metrics(toy, file):
    toy.write("checks.py", "def score(output): return output['other'] == 'yes'").serve(upto=90, other=70)
    toy.configure("evaluation", metrics=[{"id": "acc", "python": "checks:score"}]).evaluate()
    assert api.gate(toy.folder, baseline=file).comparison.metrics["acc"].baseline == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "baseline.json"),
        (lambda path: path.write_text(""), "not a complete baseline"),
        (lambda path: path.write_text(path.read_text()[:5000]), "not a complete baseline"),
        (lambda path: path.write_text(path.read_text().replace("yes", "no")), "damaged or edited"),
        (lambda path: path.write_text(path.read_text().replace('"toy"', '"shop"')), "baseline of shop"),
    ],
)
def test_a_bad_file_is_an_error_before_any_call(toy, file, spoil, message):
    spoil(file)
    for ask in (api.run, api.gate):
        with pytest.raises(BadInput, match=message):
            ask(toy.folder, baseline=file)
    assert not toy.archive.run_ids()


def test_only_a_sound_evaluation_makes_a_baseline(toy):
    for options in ({"max_cases": 5}, {}):
        toy.serve(upto=90, crashes=50).evaluate(**options)
        with pytest.raises(BadInput, match="no valid evaluation"):
            api.baseline(toy.folder, "baseline.json")


@pytest.mark.slow
def test_a_commit_is_evaluated_on_todays_cases_without_touching_the_tree(toy, checkout, monkeypatch):
    monkeypatch.syspath_prepend(checkout / "src")
    monkeypatch.setenv("PYTHONPATH", str(checkout / "src"), prepend=":")
    (checkout / "src" / "shop_limits.py").write_text("LOST = 20")
    toy.set_cases(cases(105))
    before = git(checkout, "status", "--porcelain"), git(checkout, "worktree", "list")
    decision = api.run(toy.folder, baseline="git:main")
    assert fall(decision) == (0.857, 0.667)
    assert (git(checkout, "status", "--porcelain"), git(checkout, "worktree", "list")) == before
    assert decision.scorecard.commit == git(checkout, "rev-parse", "HEAD").strip() + "-dirty"
    assert api.gate(toy.folder, baseline="git:HEAD").headline == decision.headline


@pytest.mark.slow
def test_a_commit_that_cannot_be_evaluated_is_an_error(toy, checkout):
    toy.write("app.py", APP).serve(upto=90, crashes=100)
    git(checkout, "commit", "-am", "Break it")
    with pytest.raises(CannotMeasure, match=r"git:main: .*the target failed"):
        api.gate(toy.serve(upto=90).folder, baseline="git:main")
    for ref in ("origin/main", "--help", ""):
        with pytest.raises(BadInput, match="no such commit"):
            api.gate(toy.folder, baseline=f"git:{ref}")


def test_a_service_is_not_compared_with_itself(toy, checkout, closed_port):
    toy.configure(None, target={"http": f"http://127.0.0.1:{closed_port}"})
    git(checkout, "commit", "-am", "Serve it")
    with pytest.raises(BadInput, match="compare it with itself"):
        api.gate(toy.folder, baseline="git:main")


def test_a_pull_requests_comment_compares_with_both_the_champion_and_the_baseline(toy, file, registry):
    assert toy.release(upto=80).reached
    toy.serve(upto=85).evaluate()
    comment = api.report(toy.folder, format="markdown", baseline=file)
    assert "Against the champion" in comment and "Against the baseline" in comment
    assert "+0.050" in comment and "-0.050" in comment


@pytest.mark.slow
def test_a_commit_never_reads_todays_files_by_their_full_path(toy, checkout, monkeypatch):
    (limit := checkout / "limit.txt").write_text("90")
    monkeypatch.setenv("LIMIT_FILE", str(limit))
    toy.write("app.py", APP.replace('serving["upto"]', "int(open(os.environ['LIMIT_FILE']).read())"))
    git(checkout, "add", ".")
    git(checkout, "commit", "-m", "By a variable")
    toy.write("app.py", APP.replace('serving["upto"]', f"int(open({str(limit)!r}).read())"))
    git(checkout, "commit", "-am", "Spelt out")
    limit.write_text("70")
    toy.evaluate()
    assert fall(api.gate(toy.folder, baseline="git:HEAD~")) == (0.9, 0.7)
    with pytest.raises(CannotMeasure, match=r"it used today's .*limit\.txt"):
        api.gate(toy.folder, baseline="git:HEAD")


@pytest.mark.slow
def test_a_commits_command_imports_the_installed_project_from_the_copy(toy, checkout, tmp_path_factory, monkeypatch):
    site, project = tmp_path_factory.mktemp("site"), checkout / "backend"
    for folder in (project, record := site / "limits-1.dist-info"):
        folder.mkdir()
    (record / "direct_url.json").write_text(json.dumps({"url": project.as_uri()}))
    (project / "limits.py").write_text("ANSWER = 'yes'")
    (site / "limits.py").write_text("ANSWER = 'no'")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    toy.write("main.py", "import json, limits; print(json.dumps({'label': limits.ANSWER}))").set_cases(cases(8))
    toy.configure(None, target={"command": [sys.executable, "-S", "main.py"]})
    toy.configure("evaluation", replicates=1, smoke_set=None)
    git(checkout, "add", ".")
    git(checkout, "commit", "-m", "A command")
    toy.evaluate()
    assert api.gate(toy.folder, baseline="git:HEAD").comparison.metrics["acc"].baseline == 1


@pytest.fixture
def indexed(toy, monkeypatch, tmp_path):
    """The toy in git, whose score comes from an index that git ignores and that is built from a corpus."""
    read = "int(next(Path(__file__).parent.glob('[.i]*ndex/*')).read_text())"
    toy.write("app.py", "from pathlib import Path\n" + APP.replace('serving["upto"]', read)).write("corpus.txt", "90")
    toy.write(".gitignore", "*index\n.env").configure("evaluation", replicates=1)
    monkeypatch.setenv("TOY_CALLS", str(tmp_path / "calls.log"))
    subprocess.run(BUILD, shell=True, cwd=toy.folder, check=True)
    return commit(toy)


BUILD = "mkdir -p index && cp corpus.txt index/facts"


def commit(toy):
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "A commit"]):
        git(toy.folder, *step)
    return toy


def calls_made():
    calls = Path(os.environ["TOY_CALLS"])
    count = len(calls.read_text().splitlines())
    calls.write_text("")
    return count


@pytest.mark.slow
def test_what_git_does_not_hold_is_rebuilt_or_else_an_error(indexed):
    indexed.write("corpus.txt", "70").write("index/facts", "70")
    for setup, error, words in [
        (None, BadInput, "git does not hold: index. Add `setup"),
        ("true", BadInput, "`true` did not build: index"),
        ("echo no corpus; false", CannotMeasure, "exit code 1(.|\n)*no corpus"),
    ]:
        with pytest.raises(error, match=words):
            api.run(indexed.configure(None, setup=setup).folder if setup else indexed.folder, baseline="git:main")
    assert not indexed.archive.run_ids()
    assert fall(indexed.configure(None, setup=BUILD).against("git:main")) == (0.9, 0.7)


@pytest.mark.slow
def test_a_second_run_makes_no_call_of_the_baseline_until_what_it_rests_on_changes(indexed, monkeypatch):
    indexed.configure(None, setup=BUILD, ignore=["$TOY_CALLS"]).write(".env", "KEY_TOKEN=first-token")
    commit(indexed)
    assert api.estimate(indexed.folder, baseline="git:main").baseline.calls == 101
    assert api.run(indexed.folder, baseline="git:main").gate.allow_deploy and calls_made() == 200
    indexed.write("app.py", (indexed.folder / "app.py").read_text() + "X = 1").write(".env", "KEY_TOKEN=second-token")
    assert api.estimate(indexed.folder, baseline="git:main").baseline.calls == 0
    assert api.run(indexed.folder, baseline="git:main").gate.allow_deploy and calls_made() == 100
    monkeypatch.setenv("TOY_REMOTE", "{}")
    assert api.run(indexed.folder, baseline="git:main").gate.allow_deploy and calls_made() == 200


@pytest.mark.slow
def test_one_budget_covers_both_sides_and_the_same_command_goes_on(indexed):
    indexed.configure(None, setup=BUILD).configure("evaluation", max_cost=70, concurrency=1, smoke_set=None)
    commit(indexed.serve(usage={"cost": 1}))
    with pytest.raises(CannotMeasure, match=r"git:main: .*max_cost"):
        api.run(indexed.folder, baseline="git:main")
    assert calls_made() == 70
    assert api.run(indexed.folder, baseline="git:main").gate.decision == "unmeasured" and calls_made() == 70
    assert api.run(indexed.folder, baseline="git:main").gate.allow_deploy and calls_made() == 60


@pytest.mark.slow
@pytest.mark.parametrize(("first", "found"), [(5, []), (6, ["can_be_compared"])])
def test_added_cases_do_not_dilute_the_removed_ones(toy, first, found):
    commit(toy.configure("evaluation", replicates=1).serve(upto=300)).set_cases(cases(300, first)).evaluate()
    assert refusals(api.gate(toy.folder, baseline="git:main")) == found


@pytest.mark.slow
def test_a_commit_must_pass_its_own_smoke_gate(toy):
    commit(toy.serve(upto=90, smoke="no")).serve(upto=90).evaluate()
    with pytest.raises(CannotMeasure, match=r"git:main: .*smoke"):
        api.gate(toy.folder, baseline="git:main")


@pytest.mark.slow
def test_a_hidden_file_that_the_commit_looks_for_in_vain_is_an_error(toy):
    read = "(lambda p: int(p.read_text()))(Path(__file__).with_name('.' + 'limit'))"
    app = f"from pathlib import Path\ntry: UPTO = {read}\nexcept OSError: UPTO = 10\n"
    commit(toy.write("app.py", app + APP.replace('serving["upto"]', "UPTO"))).write(".limit", "70").evaluate()
    with pytest.raises(BadInput, match=r"git does not hold: \.limit"):
        api.gate(toy.folder, baseline="git:main")


@pytest.mark.slow
def test_a_commit_has_its_own_submodules_and_no_pointer_for_a_large_file(toy, tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "limit").write_text("90")
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Data"]):
        git(data, *step)
    toy.write("app.py", APP.replace('serving["upto"]', "int(open(os.path.dirname(__file__) + '/data/limit').read())"))
    git(commit(toy).folder, "-c", "protocol.file.allow=always", "submodule", "add", data, "data")
    commit(toy).write("data/limit", "70").evaluate()
    assert fall(api.gate(toy.folder, baseline="git:main")) == (0.9, 0.7)
    commit(toy.write("model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"))
    with pytest.raises(BadInput, match=r"model\.bin is only a Git LFS pointer"):
        api.gate(toy.folder, baseline="git:main")


@pytest.mark.slow
def test_nothing_of_a_baseline_outlives_a_kill(toy, tmp_path):
    told = tmp_path / "told.log"
    app = f"import os, time\ndef decide(inputs):\n    print(os.getpid(), __file__, file=open({str(told)!r}, 'w'))\n"
    commit(toy.write("app.py", app + "    time.sleep(600)").write(".gitignore", ".env")).write(".env", "A_TOKEN=secret")
    process = start("gate", toy.folder, "--baseline", "git:main")
    while process.poll() is None and not (told.exists() and told.read_text()):
        time.sleep(0.05)
    worker, copy = told.read_text().split()
    assert Path(copy).with_name(".env").exists()
    process.kill()
    process.communicate()
    deadline = time.monotonic() + 10
    while Path(copy).parent.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert is_gone(int(worker)) and not Path(copy).parent.exists()


@pytest.mark.slow
def test_an_index_outside_the_checkout_is_neither_borrowed_unasked_nor_overwritten_unnoticed(
    toy, tmp_path, monkeypatch
):
    (index := tmp_path / "index.txt").write_text("70")
    monkeypatch.setenv("INDEX_FILE", str(index))
    toy.write("app.py", APP.replace('serving["upto"]', "int(open(os.environ['INDEX_FILE']).read())"))
    commit(toy.configure(None, setup='echo 90 > "$INDEX_FILE"'))
    with pytest.raises(BadInput, match="outside the checkout"):
        api.run(toy.folder, baseline="git:main")
    assert index.read_text() == "70"
    with pytest.raises(CannotMeasure, match="rewrote today's"):
        api.run(toy.configure(None, shared=[str(index)]).folder, baseline="git:main")


@pytest.mark.slow
def test_setup_installs_into_a_layer_of_its_own_and_the_copy_knows_its_commit(toy):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", toy.folder / ".venv"], check=True)
    (site,) = toy.folder.glob(".venv/lib/*/site-packages")
    (site / "sdk.py").write_text("UPTO = 70")
    (site / "lent.py").write_text("")
    (toy.folder / "index" / "5ce052ed-0a1b").mkdir(parents=True)
    toy.write("index/.gitkeep", "").write("index/5ce052ed-0a1b/part", "").write(".gitignore", ".venv\nindex/*-*")
    asks_git = "import lent, sdk, subprocess\nsubprocess.check_output(['git', 'rev-parse', 'HEAD'], cwd=__file__[:-6])"
    toy.write("app.py", asks_git + APP.replace('serving["upto"]', "sdk.UPTO")).write("uv.lock", "sdk 1")
    installs = "echo 'UPTO = 90' > $(.venv/bin/python -c 'import site; print(site.getsitepackages()[0])')/sdk.py"
    commit(toy.configure(None, setup=f"{installs}; mkdir index/77aa00bb-1c2d; touch index/77aa00bb-1c2d/part"))
    assert fall(toy.against("git:main")) == (0.9, 0.7)
    assert (site / "sdk.py").read_text() == "UPTO = 70"


@pytest.mark.slow
def test_an_upgrade_that_was_not_compared_is_refused_if_the_system_uses_the_package(toy):
    toy.write("app.py", f"import yaml\n{APP}").configure("evaluation", replicates=1)
    commit(toy.write("requirements.txt", "PyYAML==5\npytest==7\n"))
    toy.write("requirements.txt", "PyYAML==5\npytest==8\nnumpy==2\n").evaluate()
    assert [caveat.kind for caveat in api.gate(toy.folder, baseline="git:main").caveats] == ["packages"]
    toy.write("requirements.txt", "PyYAML==6\npytest==7\n").evaluate()
    assert refusals(api.gate(toy.folder, baseline="git:main")) == ["was_compared_on_its_packages"]


WHEEL = '{{ url = "https://files.example/pyyaml-{}-py3-none-any.whl"{} }},\n'.format


@pytest.mark.parametrize(
    ("then", "now", "repinned"),
    [
        ("pyyaml", "pyyaml\nnumpy\n", []),
        ("pyyaml>=5  # via a\nnumpy\n", "numpy\r\npyyaml>=5  # via b\r\n", []),
        ("pyyaml==5\n", "pyyaml==5 \\\n  --hash=sha256:00\n", []),
        ('{ name = "pyyaml" },\n' + WHEEL(5, ""), WHEEL(5, ", size = 1"), []),
        (WHEEL(5, ""), WHEEL(6, ""), ["pyyaml"]),
        ("pyyaml>=5\n", "pyyaml>=6\n", ["pyyaml"]),
        ("pyyaml==5\nnumpy\n", "numpy\n", ["pyyaml"]),
        ('git = "https://git.example/pyyaml#aa"\n', 'git = "https://git.example/pyyaml#bb"\n', ["pyyaml"]),
    ],
)
def test_a_line_that_is_only_rewritten_repins_nothing(toy, then, now, repinned):
    commit(toy.write("uv.lock", then))
    assert Checkout(toy.write("uv.lock", now).plan.ecosystem, False).repinned("main", ["*.lock"]) == repinned


def test_a_list_of_packages_that_is_ignored_has_not_changed(toy):
    commit(toy.write("uv.lock", "a").write("docs-requirements.txt", "a").configure(None, ignore=["docs-*"]))
    ecosystem = toy.write("uv.lock", "b").write("docs-requirements.txt", "b").plan.ecosystem
    assert [*Checkout(ecosystem, False).changed("main").values()] == ["uv.lock"]


@pytest.mark.slow
def test_a_setup_that_installs_takes_the_place_of_the_commits_own_that_does_not(toy):
    commit(toy.set_cases(cases(5)).configure(None, setup="true"))
    with pytest.raises(CannotMeasure, match="false install"):
        api.gate(toy.configure(None, setup="false install").folder, baseline="git:main")


@pytest.mark.slow
def test_every_package_of_a_node_program_counts_as_used(toy):
    (toy.folder / "node_modules" / "openai").mkdir(parents=True)
    toy.write("node_modules/openai/index.js", "").write(".gitignore", "node_modules").set_cases(cases(5))
    toy.configure(None, target={"command": ["echo", '{"label": "yes"}']}).configure("evaluation", replicates=1)
    commit(toy.write("package-lock.json", '"openai/-/openai-4.1.0.tgz"'))
    toy.write("package-lock.json", '"openai/-/openai-5.0.0.tgz"').evaluate()
    assert refusals(api.gate(toy.folder, baseline="git:main")) == ["was_compared_on_its_packages"]
