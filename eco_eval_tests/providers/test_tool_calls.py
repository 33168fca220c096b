import pytest

from eco_eval.providers.chat import open_chat
from eco_eval.providers.messages import RequestedCall, without_reasoning
from eco_eval.spec.models import ModelConfig
from eco_eval_tests.fakes.server import Response

ASK = {"role": "user", "content": "Refund A1 and A2"}
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "", "parameters": SCHEMA}}]
THOUGHT = {"reasoningContent": {"reasoningText": {"text": "Both.", "signature": "signed"}}}
USES = [{"toolUse": {"toolUseId": order, "name": "refund", "input": {"order": order}}} for order in ("A1", "A2")]


def results_of(reply):
    return [{"role": "tool", "tool_call_id": call.id, "content": "done"} for call in reply.tool_calls]


@pytest.fixture
def bedrock(serve, session):
    """botocore checks each request against its own model of the service before sending it."""
    message = {"role": "assistant", "content": [THOUGHT, *USES]}
    server = serve(lambda _: {"output": {"message": message}, "usage": {"inputTokens": 3, "outputTokens": 1}})

    def ask(messages, **parameters):
        config = ModelConfig(model="nova", provider="bedrock", base_url=server.url, parameters=parameters)
        return open_chat(config, session, "target").complete(messages), server.requests[-1].json

    return ask


def test_openai_tool_calls_are_whole_and_go_back_with_their_signatures(llm, chat):
    signed = {"id": "a", "function": {"name": "refund", "arguments": '{"order": '}, "extra_content": {"google": 1}}
    loose = {"function": {"name": "refund", "arguments": {"order": "A2"}}}
    llm.reply = lambda _: Response({"choices": [{"message": {"content": None, "tool_calls": [signed, loose]}}]})
    model = chat()
    reply = model.complete([ASK], tools=TOOLS)
    assert reply.tool_calls[0] == RequestedCall("a", "refund", '{"order": ')
    assert reply.tool_calls[1].id and reply.tool_calls[1].arguments == '{"order":"A2"}'
    model.complete([ASK, reply.message, *results_of(reply)], tools=TOOLS)
    assert llm.chats[1]["tools"] == TOOLS
    assert llm.chats[1]["messages"][1]["tool_calls"][0] == signed | {"type": "function"}


def test_bedrock_takes_tools_calls_and_results(bedrock):
    reply, sent = bedrock([ASK], tools=TOOLS, tool_choice="required", stop="END")
    assert reply.tool_calls[0] == RequestedCall("A1", "refund", '{"order": "A1"}')
    spec = {"name": "refund", "inputSchema": {"json": SCHEMA}}
    assert sent["toolConfig"] == {"tools": [{"toolSpec": spec}], "toolChoice": {"any": {}}}
    assert sent["inferenceConfig"] == {"stopSequences": ["END"]} and "additionalModelRequestFields" not in sent
    _, sent = bedrock([ASK, reply.message, *results_of(reply)], tools=TOOLS)
    results = [{"toolResult": {"toolUseId": order, "content": [{"text": "done"}]}} for order in ("A1", "A2")]
    assert sent["messages"][1:] == [
        {"role": "assistant", "content": [THOUGHT, *USES]},
        {"role": "user", "content": results},
    ]


def test_bedrock_is_told_of_earlier_calls_in_words_when_no_tool_is_offered(bedrock):
    reply, _ = bedrock([ASK], tools=TOOLS)
    _, sent = bedrock([ASK, reply.message, *results_of(reply), ASK], tools=TOOLS, tool_choice="none")
    assert "toolConfig" not in sent and [list(block) for block in sent["messages"][2]["content"]] == [["text"]] * 3


def test_bedrock_is_asked_for_json_in_words_and_the_reader_is_told(bedrock, session):
    _, sent = bedrock([ASK], response_format={"type": "json_object"})
    assert "JSON" in sent["system"][0]["text"] and "json_object" in str(session.meter.usage["target"].notes)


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
