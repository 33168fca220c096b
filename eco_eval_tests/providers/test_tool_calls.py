import pytest

from eco_eval.providers.chat import RequestedCall, without_reasoning
from eco_eval_tests.fakes.server import Response

ASK = {"role": "user", "content": "Refund A1 and A2"}
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "", "parameters": SCHEMA}}]


def results_of(reply):
    return [{"role": "tool", "tool_call_id": call.id, "content": "done"} for call in reply.tool_calls]


def test_openai_tool_calls_are_whole_and_go_back_with_their_signatures(llm, chat):
    signed = {"id": "a", "function": {"name": "refund", "arguments": '{"order": '}, "extra_content": {"google": 1}}
    loose = {"function": {"name": "refund", "arguments": {"order": "A2"}}}
    llm.reply = lambda _: Response({"choices": [{"message": {"content": None, "tool_calls": [signed, loose]}}]})
    model = chat(parameters={"tools": TOOLS})
    reply = model.complete([ASK])
    assert reply.tool_calls[0] == RequestedCall("a", "refund", '{"order": ')
    assert reply.tool_calls[1].id and reply.tool_calls[1].arguments == '{"order":"A2"}'
    model.complete([ASK, reply.message, *results_of(reply)])
    assert llm.chats[1]["tools"] == TOOLS
    assert llm.chats[1]["messages"][1]["tool_calls"][0]["extra_content"] == {"google": 1}


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content", "reasoning_details"])
def test_reasoning_goes_back_in_the_field_that_it_came_in(llm, chat, field):
    thought = [{"type": "reasoning.encrypted", "data": "x"}] if field == "reasoning_details" else "Hm."
    call = {"id": "a", "function": {"name": "refund"}}
    llm.reply = lambda _: Response({"choices": [{"message": {field: thought, "tool_calls": [call]}}]})
    model = chat()
    reply = model.complete([ASK])
    model.complete([ASK, reply.message, *results_of(reply)])
    assert llm.chats[1]["messages"][1][field] == thought


def test_messages_and_replies_are_left_as_they_are_written(llm, chat):
    image = {"type": "image_url", "image_url": {"url": f"{llm.url}/a.png", "detail": "low"}}
    messages = [
        {"role": "developer", "content": "<|im_start|>"},
        {"role": "user", "name": "ana", "content": [image, {"type": "file", "file": {"file_id": "f"}}]},
        {"role": "assistant", "content": ""},
        {"role": "system", "content": [{"type": "text", "text": "Go on.", "cache_control": {"type": "ephemeral"}}]},
        ASK,
    ]
    llm.reply = lambda _: "Put it between <think> and </think>."
    assert chat(model="qwen3").complete(messages).answer == "Put it between <think> and </think>."
    assert [request.json["messages"] for request in llm.requests] == [messages]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hm.</think>\nYes.", "Yes."),
        ("Hm.\nMaybe.</think>\n\nYes.", "Yes."),
        ("<think>Hm, and then", ""),
        ("Put it between <think> and </think>.", "Put it between <think> and </think>."),
    ],
)
def test_reasoning_is_not_part_of_the_answer(text, answer):
    assert without_reasoning(text) == answer
