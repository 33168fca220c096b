"""The real SDKs write their messages, in environments of their own. What they wrote is left in .integration/."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from eco_eval.transcript import skim_messages
from eco_eval.transcript.shapes import Result, shape_of
from eco_eval_tests.integration.conftest import INSTALLED
from eco_eval_tests.traces import order_model
from eco_eval_tests.transcript.test_closed import assert_tells_of_the_order

HERE = Path(__file__).parent
FLAGS_AND_NUMBERS = ("async_", "approve", "max_output_length", "interrupted_at_ms")


def printed(*command):
    quiet = os.environ | {"LANGSMITH_TRACING": "false"}
    return json.loads(subprocess.run(command, env=quiet, check=True, stdout=subprocess.PIPE, timeout=300).stdout)


def test_what_each_sdk_writes_is_understood_in_full(serve):
    url = serve(order_model).url
    written = printed(INSTALLED / "sdks/bin/python", HERE / "transcripts.py", url)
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
