from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.scorers.abstention import Abstention
from eco_eval.scorers.base import Sample
from eco_eval.scorers.categorical import Categorical, SetRecall
from eco_eval.scorers.json_output import JsonSchema
from eco_eval.scorers.numeric_tolerance import NumericTolerance
from eco_eval.scorers.retrieval import CitationResolves, RetrievalHit
from eco_eval.scorers.text_search import Contains, Regex


def case(**expected):
    return Case("c", {}, expected)


def score(scorer, output, **expected):
    scorer.prepare(Path(), [case(**expected)])
    result = scorer.score(Sample(case(**expected), output))
    assert result.reason or result.value in (1, None)
    return result


@pytest.mark.parametrize(
    ("kind", "options", "wanted", "actual", "value"),
    [
        (Categorical, {}, "Approve", " APPROVE ", 1),
        (Categorical, {}, "approve", "approved", 0),
        (Categorical, {}, ["faq", "search"], "search", 1),
        (Categorical, {}, ["faq", "search"], "agent", 0),
        (Categorical, {}, "faq", ["faq", "search"], 0),
        (Categorical, {}, "3", 3, 1),
        (Categorical, {}, "true", True, 1),
        (Categorical, {}, True, 1, 0),
        (NumericTolerance, {}, 0.3, 0.1 + 0.2, 1),
        (NumericTolerance, {}, "3.5", 3.5, 1),
        (NumericTolerance, {}, 10**18, 10**18 + 1, 0),
        (NumericTolerance, {}, 1, True, 0),
        (NumericTolerance, {"tolerance": 0.1}, 1.0, 1.1, 1),
        (NumericTolerance, {"tolerance": 0.1}, 1.0, 1.11, 0),
        (NumericTolerance, {"relative_tolerance": 0.05}, -200, " -190 ", 1),
        (NumericTolerance, {"relative_tolerance": 0.05}, 200, 211, 0),
        (NumericTolerance, {"tolerance": 9}, 1, "NaN", 0),
        (NumericTolerance, {"tolerance": 9}, 1, "1e999999999", 0),
        (NumericTolerance, {}, 1250, "1,250", 1),
        (NumericTolerance, {}, 1250.5, "1.250,5 €", 1),
        (NumericTolerance, {}, 18, "$18", 1),
        (NumericTolerance, {}, -18, "**−18 dollars**.", 1),
        (NumericTolerance, {}, 20, "20%", 1),
        (NumericTolerance, {}, 0.2, "20 %", 1),
        (NumericTolerance, {}, "20%", "0.2%", 0),
        (NumericTolerance, {}, "€18", "$18", 0),
        (NumericTolerance, {}, 42, "<42", 0),
        (NumericTolerance, {}, 18, "18 million", 0),
        (NumericTolerance, {}, 3, "3-5", 0),
        (Categorical, {}, "yes", "Yes.", 1),
        (Categorical, {}, "B", "**B**", 1),
        (Categorical, {}, "B", "(B)", 1),
        (Categorical, {}, "can't say", "“Can’t\u00a0 say”.\u200b", 1),
        (Categorical, {}, 1250, "1,250.", 1),
        (Categorical, {}, "3.14", "314", 0),
        (Categorical, {}, "5", ".5", 0),
        (Categorical, {}, "A", "A*", 0),
        (Categorical, {}, "C", "C++", 0),
        (Categorical, {}, "yes", "Yes?", 0),
        (Contains, {}, "30 days", "within 130 days", 0),
        (Contains, {}, "30 days", "not 130 days but **30**\u202fdays", 1),
        (Contains, {}, "5", "The total is 25", 0),
        (Contains, {}, "5", "It is 2.5, 5.5, -5 or 5,000", 0),
        (Contains, {}, "5", "The total is $5.", 1),
        (Contains, {}, "1250", "It costs 1,250 euros", 1),
        (Contains, {}, "no", "It is not known", 0),
        (Contains, {}, "don't - ever", "Don’t – ever", 1),
        (Contains, {}, "308分", "只丢了３０８分。", 1),
        (Contains, {}, "दिन", "दिनों", 0),
        (Contains, {"whole": False}, "refund", "Refunds are free", 1),
        (Contains, {"absent": True}, "AKIA", "the key is AKIA1234", 0),
        (Contains, {"absent": True, "whole": True}, "ass", "first class", 1),
        (Regex, {}, r"don't wait 3-5 days", "don’t wait 3–5\u00a0days", 1),
        (SetRecall, {}, ["king's road"], ["King’s  Road."], 1),
        (SetRecall, {}, ["a", "b", "B", "3", "d"], ["A", "a", 3.0, "z"], 0.5),
        (SetRecall, {}, ["a", "b"], "ab", 0),
        (SetRecall, {}, "a", [{"id": "a", "text": "..."}], 1),
        (Contains, {}, "30 days", "Within 30\nDAYS.", 1),
        (Contains, {"ignore_case": False}, "US", "tell us", 0),
        (Contains, {}, ["a", "z"], "abc", 0),
        (Contains, {"match": "any"}, ["a", "z"], "a b c", 1),
        (Contains, {"value": "Zürich"}, "other", {"city": "Zürich"}, 1),
        (Contains, {"absent": True}, ["a", "z"], "abc", 0),
        (Contains, {"absent": True}, "z", "abc", 1),
        (Contains, {"absent": True}, "z", None, 0),
        (Regex, {"pattern": r"\d{3}"}, "other", "no. 1234", 1),
        (Regex, {"pattern": r"\d{3}", "full_match": True}, "other", "1234", 0),
        (Regex, {}, "^yes", "Yes", 0),
        (Regex, {"ignore_case": True}, "^yes", "Yes", 1),
    ],
)
def test_one_field(kind, options, wanted, actual, value):
    assert score(kind(id="m", **options), {"answer": actual}, answer=wanted).value == value


def test_paths_are_dotted_and_the_expected_one_can_differ():
    assert score(Categorical(id="m", field="a.0"), {"a": ["x"]}, a=["x"]).value == 1
    assert score(Categorical(id="m", field="a.b", expected="label"), {"a": {"b": "x"}}, label="x").value == 1


def test_a_star_compares_every_expected_field():
    scorer = Categorical(id="m", field="*")
    assert score(scorer, {"a": 1, "b": 2, "c": 3}, a=1, b=2, should_abstain=False).value == 1
    assert score(scorer, {"a": 1, "b": 3}, a=1, b=2).reason == "b: expected 2, got 3"


@pytest.mark.parametrize(
    ("answers", "mean"), [("AAAA", 1 - 5 / 8), ("AAAD", 1), ("DAAD", 1 - 1 / 8), ("AAA?", 1 - 1 / 8), ("DDDA", 0)]
)
def test_cost_weights_give_one_minus_cost_over_worst_cost(answers, mean):
    scorer, cases = Categorical(id="m", cost_weights={"false_a": 5}), [case(answer=label) for label in "AAAD"]
    scorer.prepare(Path(), cases)
    scores = [scorer.score(Sample(one, {"answer": answer})) for one, answer in zip(cases, answers, strict=True)]
    assert [one.weight for one in scores] == [scorer.miss(one).weight for one in cases] == [1, 1, 1, 5]
    assert sum(one.value * one.weight for one in scores) / 8 == pytest.approx(mean)


@pytest.mark.parametrize("output", [{}, {"answer": None}, {"answer": " "}, {"answer": ["a"]}])
def test_giving_no_label_costs_the_most(output):
    result = Categorical(id="m", cost_weights={"false_a": 5}).score(Sample(case(answer="d"), output))
    assert (result.value, result.weight) == (0, 5)


def test_a_weight_must_name_a_label():
    cases = [case(answer="approve"), case(answer="Needs review")]
    with pytest.raises(BadInput, match="Did you mean false_approve"):
        Categorical(id="m", cost_weights={"false_aprove": 5}).prepare(Path(), cases)
    weights = {"false_needs_review": 2, "false_decline": 3}
    Categorical(id="m", cost_weights=weights, labels=["decline"]).prepare(Path(), cases)


def test_a_field_that_no_case_expects_is_refused():
    with pytest.raises(BadInput, match=r"no case has expected\.decison.*Did you mean decision"):
        Categorical(id="m", field="decison").prepare(Path(), [case(decision="a")])


@pytest.mark.parametrize(
    ("scorer", "expected", "fault"),
    [
        (Categorical(id="m", field="decision"), {"decison": "a"}, "Rename 'decison'"),
        (Categorical(id="m", field="decision"), {}, "has no expected.decision"),
        (Categorical(id="m", field="decision", optional=True), {}, None),
        (Categorical(id="m", field="decision"), {"should_abstain": True}, None),
        (Categorical(id="m", field="decision"), {"limit": 3}, None),
        (Categorical(id="m"), {"answer": []}, "needs a label"),
        (NumericTolerance(id="m"), {"answer": "about 3"}, "needs a plain number"),
        (NumericTolerance(id="m"), {"answer": None, "should_abstain": True}, None),
        (Contains(id="m"), {"answer": " "}, "needs some text"),
        (Regex(id="m"), {"answer": "("}, "valid regular expression"),
        (SetRecall(id="m"), {"answer": {"a": 1}}, "needs a list"),
        (RetrievalHit(id="m"), {"keyword": ""}, "an id or a text"),
        (Abstention(id="m"), {"should_abstain": "perhaps"}, "true or false"),
        (Abstention(id="m"), {"shouldAbstain": True}, "Did you mean should_abstain"),
    ],
)
def test_case_faults(scorer, expected, fault):
    faults = list(scorer.case_faults(case(**expected)))
    assert fault in str(faults[0]) if fault else not faults


@pytest.mark.parametrize(("kind", "options"), [(Regex, {"pattern": "("}), (Contains, {"value": []})])
def test_options_that_cannot_work_are_refused(kind, options):
    with pytest.raises(ValidationError):
        kind(id="m", **options)


def test_a_right_abstention_needs_no_pattern_but_may_not_leak():
    assert not Regex(id="m", pattern="x").applies(case(should_abstain=True))
    assert Regex(id="m", pattern="x", absent=True).applies(case(should_abstain=True))


@pytest.mark.parametrize(
    ("output", "expected", "value"),
    [
        ({"abstained": True}, {"should_abstain": True}, 1),
        ({"answer": "I don't know."}, {"should_abstain": "true"}, 1),
        ({"answer": "Paris"}, {"should_abstain": True}, 0),
        ({"abstained": True}, {"answer": "Paris"}, 0),
        ({"answer": "Lyon"}, {"answer": "Paris"}, 1),
        ({"decision": "a"}, {"decision": "b"}, 1),
        ({}, {"should_abstain": True}, 0),
        ({"oops": 1}, {"answer": "Paris"}, 0),
    ],
)
def test_abstention(output, expected, value):
    assert score(Abstention(id="m"), output, **expected).value == value


CONTEXTS = [{"id": "a", "text": "Returns are\nfree."}, {"id": 12, "text": "Delivery takes 1 day."}]


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ({"citations": ["a", "12", "b", "1"]}, 0.5),
        ({"citations": [{"source": "a", "quote": "returns are free"}]}, 1),
        ({"citations": [{"source": "a", "quote": "Delivery takes"}]}, 0),
        ({"citations": [{"quote": "Returns"}, "", None]}, 0),
        ({"citations": [{"source": "income", "quote": 900}], "evidence": {"income": 900}}, 1),
        ({"citations": ["b"], "evidence": ["b"]}, 1),
        ({"citations": ["a"], "reasons": [{"citations": ["b"]}]}, 0.5),
        ({"evidence": [{"id": "b", "text": "", "citations": ["a"]}]}, 0),
        ({"citations": []}, 0),
        ({"abstained": True}, 0),
    ],
)
def test_citation_resolves(output, value):
    assert score(CitationResolves(id="m", field="*"), {"contexts": CONTEXTS, **output}).value == value


def test_citations_in_text_and_a_right_abstention():
    output = {"contexts": CONTEXTS, "answer": "Free [a], and fast [b]."}
    assert score(CitationResolves(id="m", field="answer"), output).value == 0.5
    assert score(CitationResolves(id="m"), {"abstained": True}, should_abstain=True).value is None
    assert score(CitationResolves(id="m"), {"answer": "Yes"}, should_abstain=True).value == 0


@pytest.mark.parametrize(
    ("options", "expected", "value"),
    [
        ({}, {"sources": ["z", 12]}, 1),
        ({"k": 1}, {"sources": ["z", 12]}, 0),
        ({}, {"source": "1"}, 0),
        ({}, {"source": "z", "answer": "free"}, 0),
        ({}, {"keyword": "ARE FREE"}, 1),
        ({"expected": "gold"}, {"gold": "a"}, 1),
        ({"expected": "gold", "by": "text"}, {"gold": "1 day"}, 1),
    ],
)
def test_retrieval_hit(options, expected, value):
    assert score(RetrievalHit(id="m", **options), {"contexts": CONTEXTS}, **expected).value == value


SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"$ref": "#/$defs/n"}}}
SCHEMA["$defs"] = {"n": {"type": "integer"}}


def test_json_schema():
    assert score(JsonSchema(id="m", schema=SCHEMA), {"n": 1}).value == 1
    assert score(JsonSchema(id="m", schema=SCHEMA), {"n": "1"}).reason == "$.n: '1' is not of type 'integer'"
    assert score(JsonSchema(id="m", schema=SCHEMA, field="answer"), {"answer": '{"n": 1}'}).value == 1
    assert score(JsonSchema(id="m", schema={"required": ["n"]}, field="answer"), {"answer": "Sure!"}).value == 0
    assert score(JsonSchema(id="m", schema=SCHEMA, field="data"), {"data": '{"n": 1}'}).value == 0


@pytest.mark.parametrize(
    "schema", [{"type": "text"}, {"n": "integer"}, {"items": {"$ref": "other.json"}}, {"$ref": "#/x"}, "absent.json"]
)
def test_a_schema_that_cannot_work_is_refused(schema):
    with pytest.raises(BadInput):
        JsonSchema(id="m", schema=schema).prepare(Path(), [])


def test_a_schema_file_is_part_of_the_identity(tmp_path):
    scorer = JsonSchema(id="m", schema="shape.yaml")
    (tmp_path / "shape.yaml").write_text("required: [n]")
    before = scorer.identity(tmp_path)
    assert score(scorer, {}).value == 0
    (tmp_path / "shape.yaml").write_text("required: [m]")
    assert scorer.identity(tmp_path) == before != JsonSchema(id="m", schema="shape.yaml").identity(tmp_path)


KEYS = st.sampled_from(["answer", "contexts", "citations", "evidence", "abstained", "id", "text", "source", "quote"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
SCORERS = [
    *(kind(id="m") for kind in (Abstention, CitationResolves, Contains, NumericTolerance, Regex, RetrievalHit)),
    SetRecall(id="m"),
    Categorical(id="m", cost_weights={"false_1": 3}),
]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, JSON))
def test_any_output_gets_a_score(output):
    for scorer in SCORERS:
        result = scorer.score(Sample(case(answer="7"), output))
        assert result.value == 1 or (0 <= result.value < 1 and result.reason)


@pytest.mark.parametrize("scorer", SCORERS, ids=lambda scorer: type(scorer).__name__)
def test_an_empty_output_is_a_miss(scorer):
    assert scorer.score(Sample(case(answer="7"), {})).value == 0
