import json

import pytest
from msgspec.structs import replace

from eco_eval.errors import BadInput
from eco_eval.golden.case import Case, Conversation, GoldenSet, Turn
from eco_eval.golden.read import parse_golden_set, read_golden_set
from eco_eval.golden.write import edit_golden_set
from eco_eval.store.digest import digest

SCRIPTED = Case("a", {}, conversation=Conversation([Turn("I am Ada"), Turn("Who am I?", {"answer": "Ada"})]))
SIMULATED = Case("b", {"shop": "x"}, {"trajectory": ["refund"]}, {}, Conversation([], "A refund", "curt", 8))


def test_a_golden_set_without_conversations_keeps_its_version():
    as_released = [{"name": "a", "inputs": {"q": 1}, "expected": {}, "labels": {}}]
    assert GoldenSet([Case("a", {"q": 1})]).version == digest(as_released)


def test_an_edited_expectation_changes_the_test_but_not_what_is_asked():
    edited = replace(SCRIPTED, conversation=Conversation([Turn("I am Ada"), Turn("Who am I?", {"answer": "Eve"})]))
    reworded = replace(SCRIPTED, conversation=Conversation([Turn("I am Eve"), Turn("Who am I?", {"answer": "Ada"})]))
    assert edited.asked == SCRIPTED.asked != reworded.asked
    assert edited.test != SCRIPTED.test


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cases.jsonl", '{"name": "plain", "inputs": {"question": "Hi"}}\n'),
        ("cases.json", '[{"name": "plain", "inputs": {"question": "Hi"}}]'),
        ("cases.yaml", "- name: plain\n  inputs: {question: Hi}\n"),
        ("cases.csv", "name,question\nplain,Hi\n"),
    ],
)
def test_conversations_are_written_and_read_back_in_every_format(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    edit_golden_set(str(path), None, lambda cases: [*cases, SCRIPTED, SIMULATED])
    edit_golden_set(str(path), None, lambda cases: [replace(case, labels={"seen": "yes"}) for case in cases])
    assert [case.test for case in read_golden_set(str(path)).cases[1:]] == [SCRIPTED.test, SIMULATED.test]


@pytest.mark.parametrize(
    ("conversation", "fault"),
    [
        ({"turns": [{"user": "Hi"}, {"usr": "Bye"}]}, "turn 2: unknown key 'usr'. Did you mean user?"),
        ({"turns": [{"user": " "}]}, "turn 1: needs the text"),
        ({"turns": [{"role": "user", "content": "Hi"}]}, "turn 1: a turn holds only what the user says"),
        ({"turns": [{"user": "Hi", "expected": "Ada"}]}, "turn 1: expected should be a group of fields"),
        ({"turns": "Hi"}, "turns should be a list"),
        ({"turns": []}, "needs turns or a goal"),
        ({"goal": "A refund", "max_turns": 0}, "from 1 to 200"),
        ({"turns": ["Hi"], "persona": "curt"}, "needs a goal"),
        (["Hi"], "should be a group of fields"),
    ],
)
def test_a_malformed_conversation_is_refused_with_its_case_and_turn(conversation, fault):
    with pytest.raises(BadInput) as refusal:
        parse_golden_set(json.dumps({"name": "a", "conversation": conversation}).encode(), "cases.jsonl")
    assert "cases.jsonl:1: case 'a': " in str(refusal.value)
    assert fault in str(refusal.value)
