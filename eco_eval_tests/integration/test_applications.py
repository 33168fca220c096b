"""A week with each of three real applications. Each has an environment of its own, in which eco_eval is not installed.

Only the model is a fake: it repeats the facts that it is given, unless its prompt tells it to be vague.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from eco_eval_tests.checkouts import git
from eco_eval_tests.integration.conftest import INSTALLED
from eco_eval_tests.toy import eco_eval

PRODUCTS = [first + second for first in ("road", "city", "trail", "cargo") for second in "abcdef"]
SERVICE = {"url": "http://127.0.0.1:{port}/ask", "start": "npm run serve -- --port {port}"}
APPLICATIONS = {
    "rag": ({"python": "app:answer"}, "python app.py build", "python app.py"),
    "agent": ({"python": "app:answer"}, "python tools.py build", "python app.py"),
    "service": ({"http": SERVICE}, "npm run build", "node app.js"),
}
"""The target, the command that builds the index, and the command that asks a question."""
FIRST_KEY, SECOND_KEY = "sk-first-0123456789abcdef", "sk-second-0123456789abcdef"


def model(request):
    system, question, *rest = (message.get("content") for message in request.json["messages"])
    message = {"role": "assistant", "content": "It depends." if "vague" in system else [question, *rest][-1]}
    if "tools" in request.json and not rest:
        arguments = json.dumps({"product": re.search(r"the (\w+) ", question)[1]})
        message["tool_calls"] = [
            {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": arguments}}
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": "shop", "choices": [choice]}


class Application:
    def __init__(self, kind, root, model_url):
        self.root, self.model_url = shutil.copytree(Path(__file__).parent / "applications" / kind, root), model_url
        target, self.build, self.ask = APPLICATIONS[kind]
        if kind == "service":
            shutil.copytree(INSTALLED / kind / "node_modules", root / "node_modules", symlinks=True)
        else:
            (root / ".venv").symlink_to(INSTALLED / kind)
        rows = [
            {
                "name": name,
                "inputs": {"question": f"How long is the {name} warranty?"},
                "expected": {"answer": f" {n} months"},
            }
            for n, name in enumerate(PRODUCTS, 12)
        ]
        metrics = [{"id": "right", "scorer": "contains"}]
        evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": metrics, "thresholds": {"right": 0.5}}
        self.config = {"name": "shop", "target": target, "evaluation": evaluation}
        self.write("evals/shop/ecosystem.yaml", yaml.safe_dump(self.config))
        self.write("evals/shop/cases.jsonl", "\n".join(map(json.dumps, rows)))
        self.write(".gitignore", "index\n.env\n.venv\nnode_modules\n__pycache__\n*.log\n")
        self.write("prompt.txt", "Answer from the facts.").set_key(FIRST_KEY).write_corpus(wrong=0).shell(self.build)
        for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "First"]):
            git(root, *step)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)
        return self

    def set_key(self, key):
        return self.write(".env", f"OPENAI_BASE_URL={self.model_url}/v1\nOPENAI_API_KEY={key}\n")

    def write_corpus(self, wrong):
        facts = (
            f"The {name} warranty is {999 if n < 12 + wrong else n} months." for n, name in enumerate(PRODUCTS, 12)
        )
        return self.write("corpus/warranty.md", "\n".join(facts))

    def shell(self, command):
        variables = os.environ | {"PATH": f"{self.root}/.venv/bin:{os.environ['PATH']}"}
        return subprocess.check_output(command, shell=True, cwd=self.root, env=variables, text=True)

    def says(self, command, *options, code):
        done = eco_eval(command, "evals/shop", *options, cwd=self.root)
        assert done.returncode == code, done.stdout + done.stderr
        return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize("kind", APPLICATIONS)
def test_a_week(kind, tmp_path, serve, home, monkeypatch):
    for name, value in {"LANGSMITH_TRACING": "false", "npm_config_update_notifier": "false"}.items():
        monkeypatch.setenv(name, value)
    server = serve(model)
    app = Application(kind, tmp_path / "shop", server.url)
    assert "May ship: right 1.000 " in app.says("run", code=0)

    # Using it, trying it and working around it change nothing.
    assert "13 months" in app.shell(f"{app.ask} 'How long is the roadb warranty?'")
    app.says("try", "--case", "roada", code=0)
    app.write("tests/test_shop.py", "").write("NOTES.md", "Ideas").write("look.ipynb", "{}").write("debug.log", "x")
    app.set_key(SECOND_KEY).root = shutil.move(app.root, tmp_path / "elsewhere")
    app.says("gate", code=0)

    assert "prompt.txt changed" in app.write("prompt.txt", "Be vague.").says("gate", code=1)
    assert "right is 0" in app.says("run", code=1)
    app.write("prompt.txt", "Answer from the facts.").says("gate", code=0)

    # The index is rebuilt with wrong facts, though the corpus is put back. Then it is deleted.
    app.write_corpus(wrong=24).shell(app.build)
    assert "index/" in app.write_corpus(wrong=0).says("gate", code=1)
    shutil.rmtree(app.root / "index")
    assert "is gone" in app.says("gate", code=1)

    # A pull request spoils a third of the corpus, and CI builds its index.
    git(app.root, "switch", "-c", "change")
    app.write_corpus(wrong=8).shell(app.build)
    assert "git does not hold: ../../index" in app.says("run", "--baseline", "git:main", code=2)
    app.write("evals/shop/ecosystem.yaml", yaml.safe_dump(app.config | {"setup": app.build}))
    assert "regressed against the baseline, by 0.333" in app.says("run", "--baseline", "git:main", code=1)
    server.requests.clear()
    app.write_corpus(wrong=0).shell(app.build)
    app.says("run", "--baseline", "git:main", code=0)
    assert len(server.requests) == len(PRODUCTS) * (2 if kind == "agent" else 1)

    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert FIRST_KEY.encode() not in stored and SECOND_KEY.encode() not in stored
