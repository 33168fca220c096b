import json
import os

import pytest
import yaml

from eco_eval import api
from eco_eval_tests.fakes.llm import llm  # noqa: F401
from eco_eval_tests.toy import system_of

pytestmark = pytest.mark.journey


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One folder for all, so that the classifier is fitted once. The multilingual model would take far longer."""
    api.init(folder := tmp_path_factory.mktemp("router"), example="router")
    config = yaml.safe_load((folder / "ecosystem.yaml").read_text())
    config["serving"]["embeddings"], config["evaluation"]["replicates"] = "english", 1
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder


@pytest.fixture(scope="module")
def route(folder):
    with system_of(folder) as call:
        yield lambda query, run_mode="headless", **overrides: call({"query": query}, run_mode, **overrides)


def test_embeddings_earn_their_place_and_the_gate_opens(folder):
    report = api.routing(folder)
    words, embeddings = (mode.slices["archetype"]["one task"].median for mode in report.modes.values())
    assert embeddings > words + 0.05
    assert report.modes["embeddings"].model_share == 0
    assert api.run(folder).gate.decision == "pass"


def test_its_prompt_search_finds_a_real_gain_without_a_key(folder, route, monkeypatch):
    proposal = api.optimize(folder)
    for name in [name for name in os.environ if name.startswith("KMP_")]:
        monkeypatch.delenv(name)  # as in a process that has not imported scikit-learn
    assert api.optimize(folder).id == proposal.id
    assert proposal.recommended and len({attempt.prompt for attempt in proposal.attempts}) > 3
    measured = [attempt.score * attempt.cases for attempt in proposal.attempts if attempt.cases]
    assert measured == pytest.approx([round(right) for right in measured])
    assert route("my Threadbox is awful", prompt=proposal.prompt) == {"lane": "care", "layer": "hints"}
    assert route("my parcel", prompt="Words that point to escalation: parcel")["lane"] != "escalation"


def test_no_case_is_a_training_turn(folder):
    turns = {text for texts in yaml.safe_load((folder / "turns.yaml").read_text()).values() for text in texts}
    cases = (json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines())
    assert not turns & {case["inputs"]["query"] for case in cases}


def test_it_reaches_its_target_on_public_turns_that_it_was_not_written_from(route, public_data):
    rows = [json.loads(line) for line in (public_data / "routing_shop.jsonl").read_text().splitlines()]
    routed = [
        (route(row["query"])["lane"], [row["intended_lane"], *row["tags"]]) for n, row in enumerate(rows) if n % 3
    ]
    assert sum(lane in acceptable for lane, acceptable in routed) / len(routed) >= 0.86
    assert all(lane in acceptable for lane, acceptable in routed if lane == "escalation")


@pytest.mark.parametrize(
    "query",
    [
        "Are you a real person?",
        "am I talking to a human",
        "I don’t want to talk to an agent, where is my parcel",
        "a gift for my manager",
        "do you sell a human hair wig",
        "I was talking to someone about your coats",
    ],
)
def test_naming_a_person_is_not_asking_for_one(route, query):
    assert route(query)["lane"] != "escalation"


@pytest.mark.parametrize(
    ("reply", "layer"), [("Care.", "tie_break"), ("defer", "classifier"), ("escalation", "classifier")]
)
def test_the_tie_break_is_one_call_and_may_defer(route, llm, reply, layer):  # noqa: F811
    llm.reply = lambda body: reply
    tie_break = llm.config("small", price={"input": 1, "output": 1})
    output = route("where is my order", tie_break=tie_break, tie_margin=1.1)
    assert (output["lane"], output["layer"], len(llm.chats)) == ("care", layer, 1)
    assert output["usage"]["cost"] > 0


def test_the_tie_break_is_spared_clear_turns_and_the_smoke_gate(route, llm):  # noqa: F811
    assert "usage" not in route("where is my order", tie_break=llm.config())
    assert "usage" not in route("where is my order", "offline", tie_break=llm.config(), tie_margin=1.1)
    assert not llm.chats
