"""Replies for the `llm` fixture, with every field that agent frameworks insist on."""

from eco_eval_tests.fakes.server import Response


def asking(*calls):
    """Each call is a name, and its arguments as the model writes them."""
    listed = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls)
    ]
    return _completion({"content": None, "tool_calls": listed}, "tool_calls")


def saying(text):
    return _completion({"content": text}, "stop")


def _completion(message, ending):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": ending}
    usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}
    return Response({"id": "r", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage})
