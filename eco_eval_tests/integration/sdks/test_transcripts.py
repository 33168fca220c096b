"""The real SDKs write their messages, in environments of their own. What they wrote is left in .integration/."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from eco_eval.transcript.shapes import shape_of
from eco_eval_tests.integration.conftest import INSTALLED
from eco_eval_tests.traces import order_model
from eco_eval_tests.transcript.test_closed import assert_tells_of_the_order

HERE = Path(__file__).parent


def printed(*command):
    quiet = os.environ | {"LANGSMITH_TRACING": "false"}
    return json.loads(subprocess.run(command, env=quiet, check=True, stdout=subprocess.PIPE, timeout=300).stdout)


def test_what_each_sdk_writes_is_understood_in_full(serve):
    url = serve(order_model).url
    written = printed(INSTALLED / "sdks/bin/python", HERE / "transcripts.py", url)
    written |= printed("node", shutil.copy(HERE / "vercel.js", INSTALLED / "node"), url)
    assert [kind for kind in written.pop("types_of_parts") if not shape_of(kind)] == ["message"]
    lines = (json.dumps({"sdk": sdk, "messages": messages}) + "\n" for sdk, messages in written.items())
    (INSTALLED / "sdk_messages.jsonl").write_text("".join(lines))
    for sdk, messages in written.items():
        assert_tells_of_the_order(sdk, messages)
