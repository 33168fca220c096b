import random
from itertools import permutations

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample
from eco_eval.scorers.fields import Fields
from eco_eval.scorers.json_output import JsonMatch
from eco_eval.scorers.trajectory import Trajectory


@pytest.mark.parametrize(
    ("expected", "actual", "exact", "in_order", "any_order"),
    [
        (["a"], ["a", "a", "a"], 0, 1, 1),
        (["a", "b"], [{"name": "a"}, {"function": {"name": "b"}}], 1, 1, 1),
        (["a", "b"], ["a", "x", "b"], 0, 1, 1),
        (["a", "b"], ["b", "a"], 0, 0, 1),
        (["a", "a"], ["a"], 0, 0, 0),
        (["a", "b"], "ab", 0, 0, 0),
        ([], [], 1, 1, 1),
        ([], ["a"], 0, 0, 0),
    ],
)
def test_the_three_matchers(expected, actual, exact, in_order, any_order):
    sample = Sample(Case("c", {}, {"trajectory": expected}), {"trajectory": actual})
    scores = [Trajectory(id="t", match=match).score(sample).value for match in ("exact", "in-order", "any_order")]
    assert scores == [exact, in_order, any_order]


def test_trajectory_true_adds_the_metric_and_checks_the_cases(lay_out):
    def check(trajectory):
        evaluation = {"golden_set": "cases.jsonl", "trajectory": True, "metrics": [{"scorer": "categorical"}]}
        cases = [{"name": "a", "inputs": {"q": 1}, "expected": {"answer": "x", "trajectory": trajectory}}]
        config = {"name": "agent", "target": {"command": "cat"}, "evaluation": evaluation}
        return api.check(lay_out(config, {"cases.jsonl": cases}))

    assert check(["search"]).metrics == ["categorical", "trajectory"]
    with pytest.raises(BadInput, match="a list of tool names"):
        check([3])


def refund(order, amount=None):
    return {"name": "refund", "arguments": {"order": order} | ({} if amount is None else {"amount": amount})}


@pytest.mark.parametrize(
    ("made", "by_default"),
    [
        (["find", refund("A1", 5), "find", "thank"], 1),
        (["find", refund("A1", 5), refund("A1", 5)], 0),
        (["find", refund("A1", 500), refund("A1", 5)], 0),
        (["find", refund("A1", 500) | {"error": "too much"}, refund("A1", 5)], 1),
        (["find", {"name": "refund", "arguments": "{broken"}, refund("A1", 5)], 1),
    ],
)
def test_by_default_a_tool_whose_arguments_are_given_may_do_no_more(made, by_default):
    sample = Sample(Case("c", {}, {"trajectory": ["find", refund("A1", 5)]}), {"trajectory": made})
    score = Trajectory(id="t").score(sample)
    assert score.value == by_default and ("match: in_order" in score.reason) != by_default
    assert Trajectory(id="t", match="in_order").score(sample).value == 1


def transcript(*calls):
    """Each call is a name, its arguments as the model wrote them, and its result."""
    messages = []
    for name, arguments, result in calls:
        call = {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": result},
        ]
    return {"messages": messages}


def score(expected, output, **options):
    output = output if isinstance(output, dict) else {"trajectory": output}
    case = Case("c", {}, {} if expected is None else {"trajectory": expected})
    return Trajectory(id="t", **options).score(Sample(case, output))


@pytest.mark.parametrize(
    ("expected", "made", "options", "reason"),
    [
        ([refund("A1", 98)], [{"name": "refund", "args": {"amount": 98.0, "order": "A1", "note": "x"}}], {}, ""),
        ([refund("A1", 98)], [refund("A1", 980)], {"match": "exact"}, "call 1, refund: amount is 980, expected 98"),
        ([refund("A1", 1)], [refund("A1", True)], {}, "amount is true, expected 1"),
        ([refund("A1")], [refund("A1", 98)], {"arguments": "exact"}, "amount is 98, and was not expected"),
        ([refund("A1")], [refund("A999")], {"arguments": "ignore"}, ""),
        ([refund("A1")], ["refund"], {}, "the output gives no arguments"),
        ([refund("A1"), refund("A1", 5)], [refund("A1", 5), refund("A1", 6)], {"match": "unordered"}, ""),
        (["refund", refund("A1")], [refund("A1"), refund("B2")], {"match": "any_order"}, ""),
        (["refund"], [refund("A1"), refund("B2")], {"match": "unordered"}, '"B2"}), which was not expected'),
        (["find", "refund"], ["refund", "find"], {}, "refund: it was called before find"),
        (["find", "refund"], ["refund", "search"], {"match": "exact", "tools": ["ref*"]}, ""),
        (["find"], ["find", "refund"], {"tools": ["ref*"]}, "called refund, which was not expected"),
        (["find"], ["find", "delete_all"], {"tools": ["find"], "forbidden": ["delete_*"]}, "which is forbidden"),
        (["pay"], ["find"], {"match": "ignore", "forbidden": "delete_*"}, ""),
        (None, ["find"], {"forbidden": "delete_*"}, ""),
        (None, {"answer": "Done"}, {"forbidden": "delete_*"}, "the output has no messages or trajectory"),
        (["refund"], transcript(("refund", '{"order": ', "ok")), {}, "its arguments are not valid JSON"),
        (["refund"], transcript(("refund", "{}", "Error: no")), {"failed_when": "^Error"}, 'failed: "Error: no"'),
        ([], transcript(("refund", "{}", "Error: no")), {"failed_when": "^Error"}, ""),
        ([], transcript(("drop", "{}", "Error")), {"failed_when": "^Error", "forbidden": ["drop"]}, "forbidden"),
        ([refund("A1")], transcript(("refund", '{"order": "A1"}', "ok")) | {"trajectory": ["refund"]}, {}, ""),
        ([], {"messages": [{"did": "refund"}]}, {}, "cannot be read: message 1"),
    ],
)
def test_the_reason_points_at_the_first_difference(expected, made, options, reason):
    found = score(expected, made, **options)
    assert found.value == (0 if reason else 1)
    assert reason in found.reason


def test_unordered_calls_match_whenever_any_pairing_does():
    rng = random.Random(0)

    def call(keys):
        return {"name": "f", "arguments": {key: rng.randrange(2) for key in keys}}

    for _ in range(300):
        expected, made = [call(rng.sample("ab", rng.randrange(3))) for _ in range(4)], [call("ab") for _ in range(4)]
        possible = any(
            all(
                one["arguments"].items() <= other["arguments"].items()
                for one, other in zip(expected, order, strict=True)
            )
            for order in permutations(made)
        )
        assert score(expected, made, match="unordered").value == possible


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        ({"name": "refund", "argumnets": {"order": "A1"}}, "unknown key 'argumnets'"),
        ({"arguments": {}}, "has no name"),
        ({"name": "refund", "arguments": "order=A1"}, "not valid JSON"),
        ({"name": "refund", "args": ["A1"]}, "not a JSON object"),
        ("delete_all", "also forbidden"),
    ],
)
def test_a_malformed_expected_call_is_a_fault(call, fault):
    [found] = Trajectory(id="t", forbidden=["delete_*"]).case_faults(Case("c", {}, {"trajectory": ["find", call]}))
    assert str(found).startswith("call 2 of expected.trajectory") and fault in str(found)


def test_a_slip_in_tools_cannot_make_every_case_pass(tmp_path):
    with pytest.raises(BadInput, match="Did you mean refund"):
        Trajectory(id="t", tools=["refunds"]).prepare(tmp_path, [Case("c", {}, {"trajectory": ["refund"]})])


@pytest.mark.parametrize(
    ("state", "expected", "match", "reason"),
    [
        ({"b": {"paid": 0.1 + 0.2, "by": "card"}, "a": 1}, {"a": 1.0, "b": {"paid": 0.3}}, "subset", ""),
        ('```json\n{"a": 1, "b": 2}\n```', {"a": 1}, "subset", ""),
        ({"a": 1, "b": 2}, {"a": 1}, "exact", "state.b is 2, and was not expected"),
        ({"r": [{"n": 5}, {"n": 5}]}, {"r": [{"n": 5}]}, "subset", 'state.r[1] is {"n":5}, and was not expected'),
        ({"a": "7"}, {"a": 7, "b": None}, "subset", 'state.a is "7", expected 7; state.b is missing, expected null'),
        ({"id": 10**17 + 1}, {"id": 10**17}, "subset", f"state.id is {10**17 + 1}, expected {10**17}"),
    ],
)
def test_json_match_gives_a_diff(state, expected, match, reason):
    found = JsonMatch(id="j", field="state", match=match).score(
        Sample(Case("c", {}, {"state": expected}), {"state": state})
    )
    assert (found.value, found.reason) == (0 if reason else 1, reason)


def test_tool_results_are_the_contexts_of_an_output_that_has_no_others():
    output = transcript(("find", "{}", '{"total": 98}'))
    assert [passage.text for passage in Fields().contexts(output)] == ['{"total": 98}']
    assert [passage.text for passage in Fields().contexts(output | {"contexts": ["Own"]})] == ["Own"]
