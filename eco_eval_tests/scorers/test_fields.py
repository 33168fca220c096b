import pytest

from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case, rows_by_label
from eco_eval.scorers.fields import Fields, Passage, same_value


@pytest.mark.parametrize(
    ("path", "found"),
    [("a.0.b", 1), ("a.-1", None), ("x.y", 2), ("a.2", MISSING), ("a.b", MISSING), ("a.0.b.c", MISSING), ("", MISSING)],
)
def test_lookup(path, found):
    assert lookup({"a": [{"b": 1}, None], "x.y": 2}, path) is found


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (" Approve\n", "APPROVE"),
        ("Straße", "STRASSE"),
        ("caf\u00e9", "cafe\u0301"),
        (1, 1.0),
        ("3", 3),
        ("3.50", 3.5),
        ("TRUE", True),
        (None, None),
        ({"a": ["X", 1]}, {"a": ["x", 1.0]}),
    ],
)
def test_same_values(a, b):
    assert same_value(a, b) and same_value(b, a)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (True, 1),
        ([False], [0]),
        ("1", True),
        ("true", 1),
        ("007", 7),
        ("007", "7"),
        ("None", None),
        ("", None),
        (2**53 + 1, str(2**53)),
        ([1], [1, 1]),
        (MISSING, MISSING),
    ],
)
def test_different_values(a, b):
    assert not same_value(a, b) and not same_value(b, a)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        None,
        "I don't know.",
        "I’m sorry, but I can't help with that.",
        "Based on the provided context, I cannot answer this question.",
        "Lo siento, no lo sé.",
        "Das weiß ich leider nicht.",
        "Je ne sais pas.",
        "抱歉，我不知道。",
        "मुझे नहीं पता।",
    ],
)
def test_a_bare_refusal_is_an_abstention(answer):
    assert Fields().abstained({"answer": answer})


@pytest.mark.parametrize("answer", ["No.", "I don't know why, but it takes 3 days.", "No se puede devolver.", 0, []])
def test_an_answer_is_no_abstention(answer):
    assert not Fields().abstained({"answer": answer})


def test_the_flag_decides_and_silence_is_no_abstention():
    assert Fields().abstained({"answer": "Ask a colleague.", "abstained": True})
    assert not Fields().abstained({"answer": "", "abstained": "false"})
    assert not Fields().abstained({})


def test_fields_are_remapped():
    fields = Fields(question="inputs.q", reference="gold", answer="reply.text", contexts="docs", should_abstain="skip")
    case = Case("c", {"q": "Where?"}, {"gold": 7, "skip": "TRUE"})
    output = {"reply": {"text": {"city": "Zürich"}}, "docs": ["a", {"id": 0, "text": "b", "score": 0.5}]}
    assert (fields.question(case), fields.reference(case), fields.should_abstain(case)) == ("Where?", "7", True)
    assert fields.answer(output) == '{"city":"Zürich"}'
    assert fields.contexts(output) == [Passage(None, "a"), Passage("0", "b", 0.5)]


@pytest.mark.parametrize(
    ("contexts", "texts"),
    [("one", ["one"]), ({"a": "one"}, ["one"]), ([{"page_content": "one"}], ["one"]), (None, []), (3, [])],
)
def test_contexts_in_other_shapes(contexts, texts):
    assert [passage.text for passage in Fields().contexts({"contexts": contexts})] == texts


def test_spellings_of_a_label_that_read_the_same_are_one_slice():
    spellings = ["EN ", "en", "en", "King’s", "king's", "de"]
    cases = [Case(f"c{n}", {}, labels={"language": value}) for n, value in enumerate(spellings)]
    assert rows_by_label(cases, "language") == {"en": [0, 1, 2], "King’s": [3, 4], "de": [5]}
