"""Attempts to get a wrong yes from features that are each sound alone."""

import sqlite3
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.errors import CannotMeasure
from eco_eval.run.log import OpenPart
from eco_eval_tests.checkouts import git
from eco_eval_tests.gate.test_tolerance import tolerant, trading  # noqa: F401
from eco_eval_tests.scorers.test_preference import writer  # noqa: F401
from eco_eval_tests.toy import cases, fall, refusals

pytestmark = pytest.mark.slow
SERVER = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        n = json.loads(self.rfile.read(int(self.headers["content-length"])))["inputs"]["n"]
        known = min(int(open("code.txt").read()), int(open("index.txt").read()), int(os.getenv("SHOP_LIMIT", 40)))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"label": "yes" if n < known else "no"}).encode())

ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def commit(toy):
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "A commit"]):
        git(toy.folder, *step)


@pytest.fixture
def shop(toy):
    """A started service, whose score is the least of what its code, its shared index and a variable allow."""
    target = {"http": {"url": "http://127.0.0.1:{port}/ask", "start": f"{sys.executable} server.py {{port}}"}}
    toy.write("server.py", SERVER).write("code.txt", "40").write("index.txt", "40").write(".gitignore", "index.txt")
    toy.set_cases(cases(40)).configure("evaluation", replicates=1, smoke_set=None)
    commit(toy.configure(None, target=target, shared=["index.txt"]))
    return toy


@pytest.mark.parametrize("handicap", ["index", "variable", "commit"])
def test_a_services_baseline_is_not_reused_once_it_would_do_better(shop, monkeypatch, handicap):
    with monkeypatch.context() as patch:
        if handicap == "variable":
            patch.setenv("SHOP_LIMIT", "30")
        elif handicap == "index":
            shop.write("index.txt", "30")
        else:
            commit(shop.write("code.txt", "30"))
        assert shop.write("code.txt", "31").against("git:main").gate.allow_deploy
    if handicap == "commit":
        commit(shop.write("code.txt", "40"))
    shop.write("index.txt", "40").write("code.txt", "31")
    assert not api.gate(shop.folder, baseline="git:main").gate.allow_deploy
    assert fall(shop.against("git:main")) == (1, 0.775)


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_edit_that_is_undone_before_the_run_ends_or_resumes_still_voids_it(shop, at_results, is_killed):
    def switch_branches(number):
        shop.write("code.txt", "40" if number == 1 else "20")
        if number == 38 and is_killed:
            raise KeyboardInterrupt

    at_results((1, 38), switch_branches)
    shop.write("code.txt", "20").configure("evaluation", concurrency=1)
    if is_killed:
        with pytest.raises(KeyboardInterrupt):
            shop.evaluate()
        assert shop.evaluate().scorecard.metrics["acc"].mean == 0.5
    else:
        assert "code.txt changed during the run" in shop.evaluate().headline


@pytest.fixture
def at_results(monkeypatch):
    """at_results(numbers, edit) calls `edit(number)` just before each of those results is stored."""

    def arrange(numbers, edit):
        results, add = count(), OpenPart.add

        def edit_and_add(*arguments):
            if (number := next(results)) in numbers:
                edit(number)
            return add(*arguments)

        monkeypatch.setattr("eco_eval.dependencies.observation.PAUSE_PER_SEARCH", 0)
        monkeypatch.setattr(OpenPart, "add", edit_and_add)

    return arrange


def write_bytes(path, fact):
    path.write_text(f"\0{fact}")


def write_row(path, fact):
    with closing(sqlite3.connect(path)) as facts:
        facts.executescript(f"drop table if exists facts; create table facts as select '{fact}' as fact")


@pytest.mark.parametrize("is_held_open", [False, True])
@pytest.mark.parametrize("write", [Path.write_text, write_bytes, write_row])
@pytest.mark.parametrize(("meanwhile", "ships"), [("new", False), ("old", True)])
def test_an_index_that_is_swapped_and_restored_voids_a_run(shop, at_results, write, is_held_open, meanwhile, ships):
    write(index := shop.folder / "vectors.bin", "old")
    shop.write("server.py", "held = open('vectors.bin', 'r+b')" * is_held_open + SERVER)
    at_results((10, 38), lambda number: write(index, meanwhile if number == 10 else "old"))
    decision = shop.configure("evaluation", concurrency=1).evaluate()
    assert decision.gate.allow_deploy == ships != ("vectors.bin changed during the run" in decision.headline)


@pytest.mark.parametrize(("limit", "ships"), [(40, False), (20, True)])
def test_a_setting_that_is_changed_and_restored_voids_a_run_and_a_rotated_key_does_not(shop, at_results, limit, ships):
    def edit(number):
        shop.write(".env", f"TONE={limit if number == 1 else 20}\nSHOP_API_KEY=sk-0123456789abcdef{number}\n")

    at_results((1, 38), edit)
    shop.write(".env", "TONE=20\nSHOP_API_KEY=sk-0123456789abcdef\n").configure("evaluation", concurrency=1)
    assert shop.evaluate().gate.allow_deploy == ships


@pytest.mark.parametrize("trick", ["add a case", "rename the metric", "prune", "run again"])
def test_nothing_between_promotions_renews_a_tolerance(trading, registry, trick):  # noqa: F811
    trading.release(upto=100, other=10)
    assert trading.release(upto=92, other=20).stage == "prod"
    if trick == "add a case":
        trading.set_cases(cases(101))
    elif trick == "rename the metric":
        metrics = [
            {"id": name, "field": field, "scorer": "categorical"}
            for name, field in [("right", "label"), ("other", "other")]
        ]
        trading.configure("evaluation", metrics=metrics, tolerance={"right": 0.1})
    elif trick == "prune":
        api.prune(trading.folder, keep=1)
    else:
        trading.evaluate()
    assert fall(trading.serve(upto=85, other=40).evaluate()) == (1, 0.85)


def test_a_preference_cannot_slide_over_promotions(writer, registry):  # noqa: F811
    app = (
        (writer.folder / "app.py")
        .read_text()
        .replace('"label": "yes"', '"label": "yes" if n < serving["upto"] else "no"')
    )
    writer.write("app.py", app).configure("evaluation", replicates="auto", tolerance={"better": 0.15})
    writer.configure("promotion", staging=0, production=0)
    stages = [writer.release(polite=polite, upto=upto).stage for polite, upto in ((40, 10), (30, 20), (20, 30))]
    assert stages == ["prod", "prod", None]


def test_a_preference_cannot_slide_over_commits_that_no_store_has_seen(writer):  # noqa: F811
    commit(writer.configure("evaluation", tolerance={"better": 0.15}).serve(polite=40))
    assert writer.serve(polite=40, mark="!").against("git:main").gate.allow_deploy
    assert refusals(writer.serve(polite=30).against("git:main")) == ["cannot_slide_unseen: better"]


def test_auto_finds_a_loss_to_the_baseline_that_the_champion_would_hide(writer, registry, tmp_path):  # noqa: F811
    writer.configure("evaluation", replicates="auto").release(polite=10)
    writer.serve(polite=40).evaluate()
    api.baseline(writer.folder, file := tmp_path / "baseline.json")
    refused = api.run(writer.serve(polite=20).folder, baseline=file)
    assert [each.fields for each in refused.gate.findings] == [{"figure": "better", "against": "the baseline"}]
    assert not api.gate(writer.folder, baseline=file).gate.allow_deploy


def test_auto_finds_a_loss_to_the_champion_that_the_baseline_would_hide(writer, registry, tmp_path):  # noqa: F811
    writer.configure("evaluation", replicates="auto").serve(polite=10).evaluate()
    api.baseline(writer.folder, file := tmp_path / "baseline.json")
    writer.release(polite=40)
    assert not api.run(writer.serve(polite=20).folder, baseline=file).gate.allow_deploy
    assert not api.gate(writer.folder).gate.allow_deploy and writer.promote().stage is None


DIES_ONCE = """
import os, pathlib, threading

dying = threading.Lock()  # or two calls could share one death, which costs one case

def decide(inputs, context):
    tried = pathlib.Path(os.environ["TOY_TRIED"], context.case)
    if inputs["n"] % 5 == 0 and not tried.exists():
        dying.acquire()
        tried.touch()
        os._exit(1)
    return {"label": "yes", "usage": {"cost": 1}}
"""


@pytest.mark.parametrize("slots", [1, 8])
def test_a_worker_that_dies_by_chance_gains_nothing_from_resumes(toy, tmp_path, monkeypatch, slots):
    monkeypatch.setenv("TOY_TRIED", str(tried := tmp_path / "tried"))
    tried.mkdir()
    toy.write("app.py", DIES_ONCE).set_cases(cases(40))
    toy.configure("evaluation", smoke_set=None, replicates=1, max_cost=7, max_error_rate=0.5, concurrency=slots)
    for _ in range(20):
        try:
            scorecard = toy.evaluate().scorecard
            break
        except CannotMeasure:
            continue
    assert scorecard.metrics["acc"].mean == 0.8
