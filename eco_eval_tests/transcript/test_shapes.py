import pytest

from eco_eval.transcript import UnreadableMessages, read_messages, with_answer_and_trajectory

ARGUMENTS, WRITTEN = {"order": "A1"}, '{"order": "A1"}'
USER, REPLY = {"role": "user", "content": "Refund A1"}, {"role": "assistant", "content": "It failed."}
LANGCHAIN = [
    {"type": "human", "content": "Refund A1", "id": "m1"},
    {
        "type": "ai",
        "content": [{"type": "tool_use", "id": "c", "name": "refund", "input": ARGUMENTS}],
        "tool_calls": [{"name": "refund", "args": ARGUMENTS, "id": "c", "type": "tool_call"}],
    },
    {"type": "tool", "content": "No such order", "tool_call_id": "c", "id": "m3", "status": "error"},
    {"type": "ai", "content": "It failed.", "tool_calls": []},
]


def asks(*calls):
    listed = [{"id": id, "type": "function", "function": {"name": n, "arguments": a}} for id, n, a in calls]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def answers(id, content, **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def blocks(role, *content, key="content"):
    return {"role": role, key: list(content)}


SHAPES = {
    "openai": [USER, asks(("c", "refund", WRITTEN)), answers("c", "No such order", is_error=True), REPLY],
    "responses": [
        blocks("user", {"type": "input_text", "text": "Refund A1"}),
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "refund", "arguments": WRITTEN},
        {"type": "function_call_output", "call_id": "c", "output": "No such order", "status": "failed"},
        {"type": "message", **blocks("assistant", {"type": "output_text", "text": "It failed."})},
    ],
    "anthropic": [
        USER,
        blocks(
            "assistant",
            {"type": "thinking", "thinking": "Hm"},
            {"type": "tool_use", "id": "c", "name": "refund", "input": ARGUMENTS},
        ),
        blocks(
            "user",
            {
                "type": "tool_result",
                "tool_use_id": "c",
                "is_error": True,
                "content": [{"type": "text", "text": "No such order"}],
            },
        ),
        REPLY,
    ],
    "bedrock": [
        blocks("user", {"text": "Refund A1"}),
        blocks("assistant", {"toolUse": {"toolUseId": "c", "name": "refund", "input": ARGUMENTS}}),
        blocks("user", {"toolResult": {"toolUseId": "c", "status": "error", "content": [{"text": "No such order"}]}}),
        blocks("assistant", {"reasoningContent": {"reasoningText": {"text": "Hm"}}}, {"text": "It failed."}),
    ],
    "gemini": [
        blocks("user", {"text": "Refund A1"}, key="parts"),
        blocks(
            "model",
            {"text": "Hm", "thought": True},
            {"functionCall": {"name": "refund", "args": ARGUMENTS}},
            key="parts",
        ),
        blocks("user", {"functionResponse": {"name": "refund", "response": {"error": "No such order"}}}, key="parts"),
        blocks("model", {"text": "It failed."}, key="parts"),
    ],
    "langchain": LANGCHAIN,
    "langchain to_dict": [{"type": message["type"], "data": message} for message in LANGCHAIN],
    "langchain dumpd": [{"lc": 1, "type": "constructor", "id": ["x"], "kwargs": message} for message in LANGCHAIN],
    "opentelemetry": [
        blocks("user", {"type": "text", "content": "Refund A1"}, key="parts"),
        blocks("assistant", {"type": "tool_call", "id": "c", "name": "refund", "arguments": ARGUMENTS}, key="parts"),
        blocks("tool", {"type": "tool_call_response", "id": "c", "response": "No such order", "error": 1}, key="parts"),
        REPLY,
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_transcript(shape):
    transcript = read_messages(SHAPES[shape])
    said = [(message.role, message.text) for message in transcript.messages]
    assert said == [("user", "Refund A1"), ("assistant", ""), ("assistant", "It failed.")]
    [call] = transcript.calls
    assert (call.name, call.arguments, call.result, call.failed) == ("refund", ARGUMENTS, "No such order", True)
    assert read_messages(transcript.as_chat_messages()).as_chat_messages() == transcript.as_chat_messages()


def test_results_find_their_calls_out_of_order_and_when_an_id_is_used_again():
    messages = [asks(("1", "lost", "")), asks(("2", "a", ""), ("1", "b", "")), answers("1", "B"), answers("2", "A")]
    assert [(call.name, call.result) for call in read_messages(messages).calls] == [
        ("lost", None),
        ("a", "A"),
        ("b", "B"),
    ]


def test_arguments_that_are_not_json_spoil_that_call_alone():
    broken, listed, sound = read_messages([asks(("1", "a", '{"x": '), ("2", "b", "[1]"), ("3", "c", ""))]).calls
    assert "not valid JSON" in broken.fault
    assert "not a JSON object" in listed.fault
    assert (sound.fault, sound.arguments) == ("", {})


def test_a_message_that_is_not_understood_is_never_skipped():
    with pytest.raises(UnreadableMessages, match=r"message 2: .* needs a role"):
        read_messages([USER, {"speaker": "bot", "did": "delete_all"}])


def test_the_answer_and_trajectory_follow_from_messages_unless_the_output_has_its_own():
    output = with_answer_and_trajectory({"messages": SHAPES["anthropic"]})
    assert (output["answer"], output["trajectory"]) == ("It failed.", ["refund"])
    assert with_answer_and_trajectory({"messages": SHAPES["openai"], "answer": "Own"})["answer"] == "Own"
    assert with_answer_and_trajectory({"messages": ["a warning"]}) == {"messages": ["a warning"]}
