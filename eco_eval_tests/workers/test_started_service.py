import sys

import pytest

from eco_eval import api
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval_tests.checkouts import git
from eco_eval_tests.toy import cases
from eco_eval_tests.workers.test_replacing import is_gone

SERVER = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        n = json.loads(self.rfile.read(int(self.headers["content-length"])))["inputs"]["n"]
        if n == int(os.environ.get("SHOP_CRASHES_AT", -1)):
            os._exit(7)
        is_right = n < int(open("knows.md").read())
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"label": "yes" if is_right else "no", "id": os.getpid()}).encode())

print("key", os.environ.get("SHOP_API_KEY"), flush=True)
ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
URL = "http://127.0.0.1:{port}/ask"


@pytest.fixture
def service(toy):
    toy.write("server.py", SERVER).write("knows.md", "40").set_cases(cases(40)).configure("evaluation", replicates=1)
    return toy.configure(None, target={"http": {"url": URL, "start": f"{sys.executable} server.py {{port}}"}})


def test_it_runs_for_the_length_of_the_run_and_its_project_is_its_identity(service, monkeypatch, home):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789abcdef")
    outcome = api.run(service.folder)
    (process,) = {attempt.output["id"] for result in outcome.results for attempt in result.attempts}
    assert outcome.gate.allow_deploy and is_gone(process, 0.1) and not service.plan.max_age
    assert (home / "logs" / "toy-start.log").read_text().startswith("key [redacted]\n")
    assert api.gate(service.write("README.md", "A note.").folder).gate.allow_deploy
    assert "knows.md changed" in api.gate(service.write("knows.md", "20").folder).headline
    monkeypatch.setenv("SHOP_CRASHES_AT", "3")
    assert "SHOP_CRASHES_AT is now set" in api.gate(service.write("knows.md", "40").folder).headline


def test_a_crash_counts_as_wrong_and_the_service_is_started_again(service, monkeypatch):
    monkeypatch.setenv("SHOP_CRASHES_AT", "3")
    scorecard = service.configure("evaluation", concurrency=1).evaluate().scorecard
    assert scorecard.target_errors == 1 and "ended with exit code 7" in scorecard.first_target_error


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("raise SystemExit('no index here')", "exit code 1(.|\n)*no index here"),
        ("import time; time.sleep(60)", "did not listen"),
    ],
)
def test_one_that_does_not_come_up_has_its_log_quoted(service, code, words):
    target = service.plan.ecosystem.config.target["http"] | {"start_timeout": 1 if "sleep" in code else 60}
    with pytest.raises(CannotMeasure, match=words):
        api.run(service.write("server.py", code).configure("target", http=target).folder)


@pytest.mark.parametrize("endpoint", [{"url": URL}, {"url": "http://127.0.0.1:8000/ask", "start": "true"}])
def test_start_and_port_go_together(service, endpoint):
    with pytest.raises(BadInput, match="go together"):
        api.check(service.configure("target", http=endpoint).folder)


@pytest.mark.slow
def test_a_service_has_a_git_baseline(service):
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "First"]):
        git(service.folder, *step)
    refused = api.run(service.write("knows.md", "30").folder, baseline="git:main")
    assert "regressed against the baseline, by 0.250" in refused.headline
