"""Prints one exchange as each real SDK writes it: `python transcripts.py MODEL_URL WORKER_FILE`."""

import dataclasses
import runpy
import sys

URL, to_json = sys.argv[1], runpy.run_path(sys.argv[2])["to_json"]
QUESTION, RESULT, ANSWER = "Where is order 7?", "Order 7 was shipped on Monday.", "It was shipped on Monday."
USER, ARGUMENTS = {"role": "user", "content": QUESTION}, {"order": "7"}


def find_order(order: str) -> str:
    """Look an order up."""
    return RESULT


def openai_chat():
    import openai

    create = openai.OpenAI(base_url=URL, api_key="none").chat.completions.create
    asks = create(model="small", messages=[USER]).choices[0].message
    messages = [USER, asks, {"role": "tool", "tool_call_id": asks.tool_calls[0].id, "content": RESULT}]
    return [*messages, create(model="small", messages=messages).choices[0].message]


def openai_responses():
    from openai.types import responses as r

    text = r.ResponseOutputText(type="output_text", text=ANSWER, annotations=[])
    return [
        USER,
        r.ResponseReasoningItem(type="reasoning", id="r", summary=[{"type": "summary_text", "text": "Hm"}]),
        r.ResponseFunctionToolCall(type="function_call", call_id="c", name="find_order", arguments='{"order": "7"}'),
        r.ResponseFunctionToolCallOutputItem(
            type="function_call_output", id="o", call_id="c", output=RESULT, status="completed"
        ),
        r.ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=[text]),
    ]


def agents_output():
    import agents

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("small", agents.AsyncOpenAI(base_url=URL, api_key="none"))
    agent = agents.Agent(name="shop", model=model, tools=[agents.function_tool(find_order)])
    result = agents.Runner.run_sync(agent, QUESTION)
    return {"messages": result.to_input_list(), "usage": result.context_wrapper.usage}


def openai_agents():
    return agents_output()["messages"]


def anthropic_replies():
    from anthropic.types import Message

    def reply(*content):
        usage = {"input_tokens": 1, "output_tokens": 1}
        return Message(id="m", type="message", role="assistant", model="small", usage=usage, content=content)

    cited = {"type": "char_location", "cited_text": RESULT, "document_index": 0}
    cited |= {"start_char_index": 0, "end_char_index": 30}
    return (
        reply(
            {"type": "thinking", "thinking": "Hm", "signature": "s"},
            {"type": "tool_use", "id": "c", "name": "find_order", "input": ARGUMENTS},
        ),
        reply(
            {"type": "text", "text": "It was "},
            {"type": "text", "text": "shipped on Monday", "citations": [cited]},
            {"type": "text", "text": "."},
        ),
    )


def anthropic():
    asks, answers = anthropic_replies()
    result = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": RESULT}]}
    return [USER, asks, {"role": "user", "content": [result]}, answers]


def gemini():
    from google.genai.types import Content, FunctionCall, Part

    asks = Part(function_call=FunctionCall(name="find_order", args=ARGUMENTS), thought_signature=b"\xff\x00")
    return [
        Content(role="user", parts=[Part(text=QUESTION)]),
        Content(role="model", parts=[Part(text="Hm", thought=True), asks]),
        Content(role="user", parts=[Part.from_function_response(name="find_order", response={"result": RESULT})]),
        Content(role="model", parts=[Part(text=ANSWER)]),
    ]


def gemini_rest():
    return [content.model_dump(mode="json", by_alias=True, exclude_none=True) for content in gemini()]


def langchain():
    from langchain_core.messages import HumanMessage
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    model, messages = ChatOpenAI(base_url=URL, api_key="none", model="small"), [HumanMessage(QUESTION)]
    messages += [asks := model.invoke(messages), tool(find_order).invoke(asks.tool_calls[0])]
    return [*messages, model.invoke(messages)]


def langchain_to_dict():
    from langchain_core.messages import messages_to_dict

    return messages_to_dict(langchain())


def langchain_dumpd():
    from langchain_core.load import dumpd

    return dumpd(langchain())


def langchain_anthropic():
    from langchain_anthropic import ChatAnthropic
    from langchain_core.messages import HumanMessage, ToolMessage

    model = ChatAnthropic(model="small", api_key="none", base_url=URL)
    asks, answers = (model._format_output(reply).generations[0].message for reply in anthropic_replies())
    return [HumanMessage(QUESTION), asks, ToolMessage(RESULT, tool_call_id="c"), answers]


def langchain_blocks():
    return [each.model_copy(update={"content": each.content_blocks}) for each in langchain_anthropic()]


def pydantic_ai():
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("small", provider=OpenAIProvider(base_url=URL, api_key="none"))
    return Agent(model, tools=[find_order], system_prompt="Be brief.").run_sync(QUESTION).all_messages()


def pydantic_ai_structured():
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    @dataclasses.dataclass
    class Status:
        said: str

    model = TestModel(custom_output_args={"said": ANSWER})
    return Agent(model, tools=[find_order], output_type=Status).run_sync(QUESTION).all_messages()


def ag_ui():
    from ag_ui import core

    call = core.ToolCall(id="c", function=core.FunctionCall(name="find_order", arguments='{"order": "7"}'))
    return [
        core.UserMessage(id="1", content=QUESTION),
        core.ReasoningMessage(id="2", content="Hm"),
        core.AssistantMessage(id="3", tool_calls=[call]),
        core.ActivityMessage(id="4", activity_type="progress", content={"step": "looking"}),
        core.ToolMessage(id="5", tool_call_id="c", content=RESULT),
        core.AssistantMessage(id="6", content=ANSWER),
    ]


def ag_ui_on_the_wire():
    return [message.model_dump(by_alias=True, exclude_none=True) for message in ag_ui()]


def types_of_parts():
    """Every type of item and block that the SDKs define, each with its keys."""
    import typing

    from anthropic.types.beta import BetaContentBlock
    from openai.types.responses import ResponseOutputItem
    from pydantic_ai.messages import ModelRequestPart, ModelResponsePart

    def members(union):
        if typing.get_origin(union := getattr(union, "__value__", union)) is typing.Annotated:
            return members(typing.get_args(union)[0])
        return [each for arm in typing.get_args(union) for each in members(arm)] or [union]

    found = {}
    for model in members(ResponseOutputItem) + members(BetaContentBlock):
        found[typing.get_args(model.model_fields["type"].annotation)[0]] = list(model.model_fields)
    for part in members(ModelRequestPart) + members(ModelResponsePart):
        found[part.part_kind] = [field.name for field in dataclasses.fields(part)]
    return found


WRITERS = [openai_chat, openai_responses, openai_agents, anthropic, gemini, gemini_rest, ag_ui, ag_ui_on_the_wire]
WRITERS += [langchain, langchain_to_dict, langchain_dumpd, langchain_anthropic, langchain_blocks]
WRITERS += [pydantic_ai, pydantic_ai_structured, types_of_parts, agents_output]
print(to_json({write.__name__: write() for write in WRITERS}))
