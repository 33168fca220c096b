"""The real SDKs write their messages, in environments of their own. What they wrote is left in .integration/."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from eco_eval.providers.billing import bill_output
from eco_eval.transcript import skim_messages
from eco_eval.transcript.shapes import Result, shape_of
from eco_eval.workers import worker
from eco_eval_tests.integration.conftest import INSTALLED
from eco_eval_tests.providers.test_cost import AT_LIST, MINI, OPENAI
from eco_eval_tests.traces import order_model
from eco_eval_tests.transcript.test_closed import assert_tells_of_the_order

HERE = Path(__file__).parent
FLAGS_AND_NUMBERS = ("async_", "approve", "max_output_length", "interrupted_at_ms")


def printed(*command):
    quiet = os.environ | {"LANGSMITH_TRACING": "false"}
    return json.loads(subprocess.run(command, env=quiet, check=True, stdout=subprocess.PIPE, timeout=300).stdout)


def priced_model(request):
    reply = order_model(request)
    return reply | {"model": MINI, "usage": OPENAI | {"total_tokens": 1020}} if isinstance(reply, dict) else reply


def test_what_each_sdk_writes_is_understood_in_full(serve):
    url = serve(priced_model).url
    written = printed(INSTALLED / "sdks/bin/python", HERE / "transcripts.py", url, worker.__file__)
    costs = [bill_output(written.pop("agents_output"), {"model": MINI})]
    costs += [bill_output({"messages": written[sdk]}, {}) for sdk in ("langchain", "langchain_dumpd", "pydantic_ai")]
    assert [used.known_cost for used in costs] == pytest.approx([2 * AT_LIST] * 4)
    written |= printed("node", shutil.copy(HERE / "vercel.js", INSTALLED / "node"), url)
    for kind, keys in written.pop("types_of_parts").items():
        part = {key: 1 if key in FLAGS_AND_NUMBERS else "x" for key in keys} | {"type": kind}
        call = {"type": "function_call", "call_id": "x", "name": "x"}
        content = [call, part] if isinstance(shape_of(kind), Result) else [part]
        assert kind == "message" or skim_messages([{"role": "assistant", "content": content}]).unread == "", kind
    lines = (json.dumps({"sdk": sdk, "messages": messages}) + "\n" for sdk, messages in written.items())
    (INSTALLED / "sdk_messages.jsonl").write_text("".join(lines))
    for sdk, messages in written.items():
        assert_tells_of_the_order(sdk, messages)
