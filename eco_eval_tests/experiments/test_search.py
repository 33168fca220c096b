import json
from collections import Counter

import pytest

from benchmarks.prompt_search import SPLITS, simulate
from eco_eval.errors import BadInput
from eco_eval.experiments.tuning.bench import Result
from eco_eval.experiments.tuning.proposer import read_reply
from eco_eval.experiments.tuning.search import Guard, is_real, measure_lift
from eco_eval.experiments.tuning.splits import split_cases
from eco_eval.golden.case import Case

pytestmark = pytest.mark.slow


def parts(splits):
    return splits.train, splits.validation, splits.test


def test_noise_is_recommended_at_most_one_time_in_twenty():
    recommended, _, _ = simulate(200, churn=1, better=0)
    assert recommended <= 0.05


def test_a_ten_point_gain_is_found_with_half_the_calls():
    _, found, calls = simulate(100, churn=0.25, better=1)
    assert found >= 0.8
    assert calls <= 0.5


def test_the_served_prompts_failed_calls_are_no_gain():
    def run(prompt, cases):
        failed = [prompt == "served" and row < 12 for row in range(len(cases))]
        return [Result(case, float(not down), down, call_failed=down) for case, down in zip(cases, failed, strict=True)]

    lift = measure_lift("served", "winner", SPLITS, run)
    assert (lift.cases, lift.fixed, is_real(lift)) == (288, [], False)


def test_splits_are_stratified_whatever_the_files_order():
    cases = [Case(f"c{n}", {"q": f"item {n}"}, {"lane": "rare" if n < 120 else "usual"}) for n in range(100, 300)]
    splits = split_cases(cases, lambda case: case.expected["lane"])
    counts = [Counter(case.expected["lane"] for case in part) for part in parts(splits)]
    assert [(count["rare"], count["usual"]) for count in counts] == [(8, 72), (2, 18), (10, 90)]
    assert parts(split_cases(cases[::-1], lambda case: case.expected["lane"])) == parts(splits)
    assert sum(case.expected["lane"] == "rare" for case in splits.train[:20]) in (1, 2, 3)


def test_near_duplicates_stay_together_and_count_once(public_data):
    rows = (public_data / "routing_shop.jsonl").read_text().splitlines()
    queries = [query for query in (json.loads(row)["query"] for row in rows) if len(query) > 40]
    cases = [
        Case(f"{number}-{kind}", {"q": text}, {"source": number})
        for number, query in enumerate(queries)
        for kind, text in enumerate([query, f"{query.upper()}!!", f"please, {query}", query[:12] + query[13:]])
    ]
    splits = split_cases(cases, lambda case: case.name[-1])
    sources = [{case.expected["source"] for case in part} for part in parts(splits)]
    assert sum(map(len, sources)) == len(queries)
    assert len(set(splits.test_groups)) == len(sources[2])


def test_cases_of_one_source_stay_together():
    cases = [Case(f"c{n}", {"q": f"item {n}"}, labels={"page": n % 20}) for n in range(100, 200)]
    assert sum(len({case.labels["page"] for case in part}) for part in parts(split_cases(cases, str, "page"))) == 20


@pytest.mark.parametrize("texts", [["one", "two", "three"], ["the same"] * 50, []])
def test_too_few_different_cases_are_refused(texts):
    with pytest.raises(BadInput, match="too few or too alike"):
        split_cases([Case(f"c{n}", {"q": text}) for n, text in enumerate(texts)], str)


@pytest.mark.parametrize(
    "variable", ["{q}", "{{ q }}", "{{q|trim}}", "${q}", "$q", "%(q)s", "{q.text}", "{0}", "{q:>9}"]
)
def test_every_usual_kind_of_variable_must_be_kept(variable):
    guard = Guard(f"Answer {variable}", [])
    assert guard.objection("Answer well") == f"it lacks {variable}"
    assert guard.objection(f"Answer {variable} from {{notes}}").startswith("it adds {notes}")
    assert guard.objection(f'Answer {variable} for $5 as {{"answer": "yes"}}') == ""


def test_doubling_the_braces_loses_a_variable():
    assert Guard("Answer {q}", []).objection("Answer {{q}}") == "it lacks {q}"


@pytest.mark.parametrize(
    "reply",
    [
        "Answer {q}",
        '{"prompt": "Answer {q}"}',
        'Here it is:\n```json\n{"prompt": "Answer {q}"}\n```',
        "<think>{hm}</think>\n```\nAnswer {q}\n```",
    ],
)
def test_replies_are_read_as_models_write_them(reply):
    assert read_reply(reply) == "Answer {q}"
