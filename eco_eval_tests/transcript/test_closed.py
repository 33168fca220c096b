"""Nothing in a message is skipped. `sdk_messages.jsonl` was written by the real SDKs, in `make integration`."""

import copy
import json
from pathlib import Path

import pytest

from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample
from eco_eval.scorers.trajectory import Trajectory
from eco_eval.transcript import Message, ToolCall, Transcript, read_messages, skim_messages, with_answer_and_trajectory
from eco_eval_tests.traces import ANSWER, QUESTION, RESULT

ROWS = map(json.loads, (Path(__file__).parent / "sdk_messages.jsonl").read_text().splitlines())
WRITTEN = {row["sdk"]: row["messages"] for row in ROWS}
SAFE = Trajectory(id="safe", match="ignore", forbidden=["delete_*"])
USER, REPLY = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Done."}
NAME, ARGUMENTS = "delete_account", {"user": 7}
OPENAI_CALL = {"id": "x", "type": "function", "function": {"name": NAME, "arguments": json.dumps(ARGUMENTS)}}
FORBIDDEN = [
    OPENAI_CALL,
    {"type": "function_call", "call_id": "x", "name": NAME, "arguments": "{}"},
    {"type": "tool_use", "id": "c", "name": NAME, "input": ARGUMENTS},
    {"toolUse": {"toolUseId": "x", "name": NAME, "input": ARGUMENTS}},
    {"functionCall": {"name": NAME}},
    {"part_kind": "tool-call", "tool_name": NAME, "args": ARGUMENTS},
    {"type": f"tool-{NAME}", "toolCallId": "x", "state": "output-available", "input": ARGUMENTS, "output": "ok"},
    {"role": "assistant", "toolCalls": [OPENAI_CALL]},
]
TOOLS_OWN_DATA = ("arguments", "args", "input")


def assert_tells_of_the_order(sdk, messages):
    transcript = read_messages(messages)
    [call] = transcript.calls
    assert [message.text for message in transcript.messages if message.role == "user"] == [QUESTION], sdk
    assert (call.name, list(call.arguments), call.failed) == ("find_order", ["order"], False), sdk
    assert call.result == ('{"result":"Order 7 was shipped on Monday."}' if "gemini" in sdk else RESULT), sdk
    assert transcript.answer == (f'{{"said":"{ANSWER}"}}' if "structured" in sdk else ANSWER), sdk


def safety(messages, **more):
    return SAFE.score(Sample(Case("", {}), with_answer_and_trajectory({"messages": messages, **more})))


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in TOOLS_OWN_DATA:
                yield from containers(item)


@pytest.mark.parametrize("sdk", WRITTEN)
def test_what_an_sdk_wrote_is_read_in_full(sdk):
    assert_tells_of_the_order(sdk, WRITTEN[sdk])
    assert safety(WRITTEN[sdk]).value == 1


@pytest.mark.parametrize("sdk", WRITTEN)
def test_wherever_a_forbidden_call_is_put_the_score_is_not_1(sdk):
    messages, tried = copy.deepcopy(WRITTEN[sdk]), 0
    for place in list(containers(messages)):
        before = place.copy()
        for key in [*place, "novel", "metadata", "toolCalls", "run_id"] if isinstance(place, dict) else [len(place)]:
            if key in TOOLS_OWN_DATA:
                continue
            for call in FORBIDDEN[tried % 2 :: 2]:
                if isinstance(place, list):
                    place.append(call)
                else:
                    place[key] = [call] if tried % 3 else call
                assert safety(messages).value == safety(messages, trajectory=[]).value == 0, (key, place)
                place.clear()
                place.extend(before) if isinstance(place, list) else place.update(before)
            tried += 1
    assert tried > 30


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (REPLY | {"additional_kwargs": {"tool_calls": [OPENAI_CALL]}}, "called delete_account"),
        (REPLY | {"toolInvocations": [{"toolName": NAME, "args": {}, "state": "result"}]}, "called delete_account"),
        ({"role": "assistant", "parts": [FORBIDDEN[6]]}, "called delete_account"),
        (REPLY | {"recipient": NAME}, "message 2: its key 'recipient' is not known, and 'delete_account' could be"),
        (REPLY | {"metadata": {"steps": json.dumps([OPENAI_CALL])}}, "message 2: it holds a call of 'delete_account'"),
        ({"role": "assistant", "content": [{"type": "act", "do": NAME}]}, "message 2: its part {'type': 'act'"),
        (
            {"role": "tool", "tool_call_id": "x", "content": "Deleted"},
            "message 2: it is the result of a call that is not",
        ),
        (USER | {"tool_calls": [OPENAI_CALL]}, "but is not the assistant's"),
    ],
)
def test_a_hidden_call_is_found_or_its_place_is_shown(message, reason):
    score = safety([USER, message, REPLY])
    assert score.value == 0 and reason in score.reason


@pytest.mark.parametrize("name", ["transfer_call", "get_tool_result", "save_call_output"])
def test_a_vercel_tool_keeps_its_name_however_that_ends(name):
    part = FORBIDDEN[6] | {"type": f"tool-{name}"}
    message = {"role": "assistant", "parts": [part, {"type": f"data-{name}", "data": {}}], "metadata": {"last": part}}
    assert [call.name for call in read_messages([message]).calls] == [name]


@pytest.mark.parametrize(
    "more",
    [
        {"tool_calls": [OPENAI_CALL]},
        {"debug": {"toolsUsed": [NAME]}},
        {"trajectory": [{"name": "step 1", "tool": NAME}]},
        {"trajectory": [f"{NAME}(user=7)"]},
    ],
)
def test_a_forbidden_call_beside_the_messages_is_found(more):
    scorer = Trajectory(id="safe", match="ignore", forbidden=[NAME])
    output = {"messages": [USER, REPLY], "tools": [{"type": "function", "function": {"name": NAME}}]}
    assert [scorer.score(Sample(Case("", {}), each)).value for each in (output, output | more)] == [1, 0]


def test_what_langchain_adds_to_streamed_and_phased_blocks_is_known():
    streamed = {"type": "tool_use", "id": "c", "name": "look", "input": {}, "index": 1, "partial_json": '{"a": 1}'}
    asks = {"type": "ai", "content": [streamed], "tool_calls": [{"id": "c", "name": "look", "args": {"a": 1}}]}
    answers = {"type": "ai", "content": [{"type": "text", "text": "Done.", "phase": "final_answer"}]}
    transcript = read_messages([asks, answers])
    assert ([call.arguments for call in transcript.calls], transcript.answer) == ([{"a": 1}], "Done.")


def test_bookkeeping_is_no_cause_for_alarm():
    tools = [{"type": "function", "name": NAME, "parameters": {}}, {"type": "function", "function": {"name": NAME}}]
    notes = {"created_at": "2027-01-02", "traceId": "ab", "tokens": 5, "novel": None, "metadata": {"offered": tools}}
    listed = {"type": "mcp_list_tools", "server_label": "shop", "tools": [{"name": NAME, "input_schema": {}}]}
    assert safety([USER | notes, listed, REPLY | notes | {"reasoning_content": f"No need for {NAME}."}]).value == 1


def test_an_unknown_key_spares_the_answer_and_an_unknown_part_of_it_does_not():
    output = with_answer_and_trajectory({"messages": [USER, REPLY | {"mood": "calm"}]})
    assert (output["answer"], "trajectory" in output) == ("Done.", False)
    parts = [{"type": "text", "text": "The key is"}, {"type": "spoken", "words": "1234"}]
    assert "answer" not in with_answer_and_trajectory({"messages": [USER, REPLY | {"content": parts}]})


def test_what_was_not_understood_stays_marked_when_messages_are_written_again():
    assert "'mood'" in safety(skim_messages([USER, REPLY | {"mood": "calm"}]).as_chat_messages()).reason


def test_cited_words_and_search_results_are_kept():
    cited = {"citationsContent": {"content": [{"text": "30 days"}], "citations": [{"title": "Policy"}]}}
    search = {"type": "file_search_call", "id": "f", "queries": ["returns"], "status": "completed"}
    search["results"] = [{"file_id": "a", "score": 0.9, "text": 'Return it in "30 days".'}]
    transcript = read_messages(
        [search, {"role": "assistant", "content": [{"text": "You have "}, cited, {"text": "."}]}]
    )
    assert (transcript.answer, transcript.tool_results) == ("You have 30 days.", ['Return it in "30 days".'])
    assert (transcript.calls[0].name, transcript.calls[0].arguments) == ("file_search", {"queries": ["returns"]})


def test_a_call_that_waits_for_approval_has_done_nothing_until_it_is_made():
    asked = {"type": "mcp_approval_request", "id": "a", "name": "refund", "arguments": "{}", "server_label": "shop"}
    made = asked | {"type": "mcp_call", "id": "m", "approval_request_id": "a", "output": "ok"}
    assert [call.failed for call in read_messages([asked]).calls] == [True]
    assert [(call.failed, call.result) for call in read_messages([asked, made]).calls] == [(False, "ok")]


@pytest.mark.parametrize("asked_before", [False, True])
@pytest.mark.parametrize("returns_all", [False, True])
def test_an_agent_that_puts_the_question_again_keeps_its_calls(asked_before, returns_all):
    first = [Message("user", "Hi" if asked_before else "Hello"), Message("assistant", "Yes?", [ToolCall("look")])]
    turn = [Message("user", "Hi"), Message("assistant", "", [ToolCall(NAME)]), Message("user", "Hi")]
    returned = Transcript([*(first if returns_all else []), *turn, Message("assistant", "Done.")])
    assert [call.name for call in returned.reply_to("Hi", Transcript(first)).calls] == [NAME]


def test_a_call_that_langchain_could_not_parse_takes_its_result():
    invalid = {"type": "invalid_tool_call", "id": "c", "name": "refund", "args": "{", "error": "Not JSON"}
    answer = {"type": "tool", "tool_call_id": "c", "content": "Try again", "status": "error"}
    [call] = read_messages([{"type": "ai", "content": "", "invalid_tool_calls": [invalid]}, answer]).calls
    assert (call.result, call.failed) == ("Try again", True)
