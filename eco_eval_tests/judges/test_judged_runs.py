"""Whole runs and promotions, with the target and the judge on loopback."""

import json
import random
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.providers import pacer
from eco_eval_tests.fakes.llm import CutOff, error, honest_judge, prompt_of, task_of, texts_of
from eco_eval_tests.fakes.server import Response
from eco_eval_tests.toy import evaluated

pytestmark = pytest.mark.slow

CHECK_CALLS = 21
"""One asks which model answers, and twenty check it."""
APP = """
def answer(inputs, context):
    fact = inputs["question"]
    slip = " Every order includes a free pony." * (inputs["number"] % context.serving["slips_every"] == 1)
    return {"answer": fact + slip, "contexts": [fact, "The shop is closed on Sundays."]}
"""


def fact(number):
    return f"Parcel {number} is delivered to door {number * 7}."


@pytest.fixture
def shop(lay_out, llm, monkeypatch):
    monkeypatch.setattr(pacer, "FIRST_BACKOFF", 0.005)

    def write(count=30, judge=None, config=None, **settings):
        inputs = [{"question": fact(n), "number": n} for n in range(count)]
        cases = [{"name": f"c{n}", "inputs": each, "expected": {"answer": fact(n)}} for n, each in enumerate(inputs)]
        evaluation = {
            "golden_set": "cases.jsonl",
            "smoke_set": "smoke.jsonl",
            "replicates": 1,
            "judge": llm.config(embeddings=llm.config("embedder", price={"input": 0}), **judge or {}),
            "metrics": [{"scorer": "ragas"}],
        }
        whole = {"name": "shop", "target": {"python": "app:answer"}, "serving": {"slips_every": 2}} | (config or {})
        files = {"app.py": APP, "cases.jsonl": cases, "smoke.jsonl": cases[:1]}
        return lay_out(whole | {"evaluation": evaluation | settings}, files)

    return write


def test_a_judge_that_fails_one_call_in_ten_gives_the_scores_of_a_clean_run(shop, llm):
    clean = evaluated(shop(10, judge={"model": "clean"})).scorecard.metrics
    dice, faults = random.Random(0), [error(429), error(500), CutOff('{"S1": [{"cl'), '{"S1": [{"claim": ', ""]
    llm.reply = lambda body: dice.choice(faults) if dice.random() < 0.1 else honest_judge(body)
    result = evaluated(shop(100))
    assert len(llm.chats) > 350 and result.gate.decision == "pass"
    for name, metric in result.scorecard.metrics.items():
        assert metric.errors <= 1 and metric.scored + metric.errors == 100
        assert metric.median == pytest.approx(clean[name].median, abs=0.01)
    assert clean["faithfulness"].median == 0.75


def test_the_manuals_example_runs_with_the_local_embedder_and_as_its_dry_run_says(shop, llm, monkeypatch):
    page, folder = (Path(__file__).parents[2] / "docs" / "providers.md").read_text(), shop(1)
    example = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    (folder / "ecosystem.yaml").write_text(example + "serving: {slips_every: 2}\n")
    monkeypatch.setenv("OPENAI_BASE_URL", llm.base_url)
    estimate = api.estimate(folder, replicates=1)
    scorecard = api.run(folder, replicates=1).scorecard
    assert (scorecard.metrics["ragas"].median, scorecard.metrics["tone"].median) == (1, 1)
    assert estimate.judge.calls == scorecard.usage["judge"].calls == 4 + 31


def test_unreadable_grades_are_errors_and_not_wrong_answers(shop, llm):
    llm.reply = lambda body: "gr@de" if texts_of(body)["answer"].endswith("pony.") else honest_judge(body)
    rubric = {"scorer": "rubric", "criteria": "Is right."}
    result = evaluated(shop(10, config={"serving": {"slips_every": 5}}, metrics=[rubric]))
    metric = result.scorecard.metrics["rubric"]
    assert (metric.median, metric.scored, metric.errors, result.gate.decision) == (1, 8, 2, "unmeasured")


def test_an_always_approving_judge_cannot_promote(shop, llm):
    def approve(body):
        reply = honest_judge(body)
        for claim in reply.get("claims", ()):
            claim.update(verdict="yes", evidence=texts_of(body)["C1"])
        return reply

    llm.reply, folder = approve, shop(gate="off")
    assert api.run(folder).scorecard.metrics["faithfulness"].median == 1
    promotion = api.promote(folder, override="we trust it")
    assert promotion.stage is None and "planted bad answers" in promotion.reasons[0]


def test_a_judge_that_changes_under_one_name_scores_both_sides_again(shop, llm):
    llm.revision, folder = "judge-january", shop()
    api.run(folder)
    assert api.promote(folder).stage == "prod"

    def harsher(body):
        return honest_judge(body) | ({"evasive": "yes"} if task_of(body) == "relevance" else {})

    llm.revision, llm.reply = "judge-june", harsher
    result = api.run(shop(config={"serving": {"slips_every": 2, "note": "the same answers"}}))
    relevance = result.comparison.metrics["answer_relevance"]
    assert result.scorecard.judge.revision == "judge-june"
    assert (relevance.baseline, relevance.challenger, result.comparison.regressions) == (0, 0, [])


def test_a_judge_that_changes_during_a_run_stops_it(shop, llm):
    def changing(body):
        llm.revision = "new" if len(llm.chats) > 5 else "old"
        return honest_judge(body)

    llm.reply, folder = changing, shop(5)
    assert "was old, and now new replies" in api.run(folder).headline
    assert api.run(folder).scorecard.judge.revision == "new"


def test_a_router_that_spreads_the_judge_over_two_models_has_no_revision(shop, llm):
    dice = random.Random(0)

    def routed(body):
        llm.revision = dice.choice(["one", "other"])
        return honest_judge(body)

    llm.reply = routed
    scorecard = evaluated(shop(30, concurrency=1)).scorecard
    assert (scorecard.judge.revision, scorecard.judge.passed, scorecard.metrics["ragas"].scored) == (None, True, 30)


def test_self_grading_is_noted_until_judge_model_names_another(shop, llm, monkeypatch):
    llm.reply = lambda body: honest_judge(body) if texts_of(body) else prompt_of(body)
    config = {"target": {"chat": llm.base_url}, "serving": {"model": "fake-judge"}}
    folder = shop(2, config=config, metrics=[{"scorer": "rubric", "criteria": "Is right."}])
    scorecard = evaluated(folder).scorecard
    assert scorecard.notes[0].kind == "self_graded" and scorecard.usage["target"].input_tokens
    monkeypatch.setenv("JUDGE_MODEL", "independent")
    scorecard = evaluated(folder, rescore=True).scorecard
    assert (scorecard.notes, scorecard.judge.revision) == ([], "independent")


def test_a_missing_key_is_found_before_the_target_is_called(shop, serve):
    service = serve(lambda _: {})
    with pytest.raises(BadInput, match=r"evaluation\.judge: The environment variable NOT_SET is not set"):
        api.run(shop(judge={"api_key_env": "NOT_SET"}, config={"target": {"http": service.url}}))
    assert not service.requests


def test_a_401_stops_the_run_at_once(shop, llm):
    llm.reply = lambda body: error(401, "Expired.") if len(llm.chats) > CHECK_CALLS else honest_judge(body)
    result = api.run(shop(200, concurrency=4))
    assert result.gate.exit_code == 3 and "HTTP 401" in result.headline
    assert len(llm.chats) <= CHECK_CALLS + 4


def test_max_cost_stops_a_run_unmeasured_and_the_same_command_goes_on(shop, llm):
    folder = shop(20, judge={"price": {"input": 100, "output": 100}}, max_cost=2, concurrency=2)
    estimate = api.estimate(folder)
    assert (estimate.target.calls, estimate.judge.calls, llm.requests) == (21, 60 + CHECK_CALLS, [])
    assert "above max_cost" in estimate.notes[-1]
    stopped = api.run(folder)
    assert stopped.gate.exit_code == 3 and "max_cost" in stopped.headline and len(llm.chats) < 60
    used = api.run(folder).scorecard.usage["judge"]
    assert len(llm.chats) == 60 + CHECK_CALLS + 1  # the second try asks again which model answers
    assert used.cost < api.estimate(folder).judge.cost < 2 * used.cost


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGINT])
def test_after_an_interruption_only_the_calls_in_flight_are_repeated(shop, llm, interruption):
    folder, over, held = shop(20, concurrency=4), threading.Event(), []
    all_held = threading.Barrier(4 + 1)

    def hang_after_thirty(body):
        if len(llm.chats) > 30 and not over.is_set():
            held.append(prompt_of(body))
            all_held.wait(60)
            over.wait(60)
        return honest_judge(body)

    llm.reply = hang_after_thirty
    # A background shell starts its jobs with SIGINT ignored.
    launch = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import eco_eval.__main__"
    with subprocess.Popen([sys.executable, "-c", launch, "run", folder]) as process:
        try:
            all_held.wait(120)
            process.send_signal(interruption)
            assert process.wait(30) != 0
        finally:
            over.set()
    assert evaluated(folder).scorecard.metrics["ragas"].scored == 20
    sent = Counter(map(prompt_of, llm.chats))
    assert [sent[prompt] for prompt in held] == [2] * 4 and sent.total() == 60 + 4 + CHECK_CALLS + 1


def test_no_secret_reaches_the_store_the_logs_dagster_or_mlflow(shop, llm, serve, home, monkeypatch, capfd, caplog):
    secrets = {"JUDGE_PASS": "judge-s3cret-0123456789", "SHOP_PASS": "shop-s3cret-0123456789"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)

    def echoing_shop(request):
        inputs, seen = request.json["inputs"], request.headers["Authorization"]
        output = {"answer": inputs["question"], "contexts": [inputs["question"]], "debug": seen}
        return Response({"bad token": seen}, 500) if inputs["number"] == 3 else output

    def echoing_judge(body):
        seen = llm.requests[-1].headers["Authorization"] or secrets["JUDGE_PASS"]
        if texts_of(body).get("answer") == fact(5):
            return error(400, f"bad key {seen}")
        return json.dumps(honest_judge(body)).replace("It is there.", seen)

    target = {"http": {"url": serve(echoing_shop).url, "headers": {"Authorization": "Bearer ${SHOP_PASS}"}}}
    folder = shop(32, judge={"api_key_env": "JUDGE_PASS"}, config={"target": target})
    llm.reply = lambda body: error(401, f"Incorrect key {secrets['JUDGE_PASS']}")
    shown = [api.run(folder)]
    llm.reply = echoing_judge
    shown += [api.run(folder), api.promote(folder)]
    assert shown[-1].stage == "prod"
    written = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    everything = written + f"{shown}{capfd.readouterr()}{caplog.text}".encode()
    assert b"[redacted]" in written and b"s3cret" not in everything
