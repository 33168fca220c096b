"""What a reviewer finds on a model version in MLflow."""

import json
import os
import pwd
import subprocess

import pytest

from eco_eval import api
from eco_eval.promotion.changes import without_credentials
from eco_eval.promotion.ledger import Move
from eco_eval_tests.promotion.registry import files, mlflow, version
from eco_eval_tests.toy import APP

WINNING_APP = APP.replace('n < serving["upto"]', 'n < serving["upto"] + 17').replace('"first", 0', '"first", 1')


def commit(folder):
    for command in ("init -q", "add -A", "-c user.name=Ada -c user.email=ada@example.com commit -qm Change"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


def test_a_version_that_won_by_its_code_says_so_and_names_its_cases(toy, registry, monkeypatch):
    reading = '\nos.environ.get("REGION")\n'
    commit(toy.write("app.py", APP + reading).folder)
    toy.release(upto=80)
    monkeypatch.setenv("REGION", "north-by-northwest")
    commit(toy.write("app.py", f"{WINNING_APP}{reading}import jsonschema\n").folder)
    toy.evaluate()
    assert api.promote(toy.folder).stage == "prod"

    shown, evidence = version(2), files(2)
    text = shown.description.replace("\\", "")
    assert text.startswith("Promoted to prod") and "+0.160 against the champion (95%" in text
    for line in ("file app.py changed", "variable REGION added", "1 broken: c000", "17 fixed: c080, c081"):
        assert f"- {line}" in text, text
    assert "- package jsonschema added (" in evidence["review.md"]
    assert shown.tags["commit"] in text and version(1).tags["commit"] in text
    assert "\n+import jsonschema" in evidence["changes.txt"] and "north-by" not in str(evidence)
    assert set(shown.tags) == {"verdict", "candidate", "evaluation", "quality", "golden_version", "commit"}

    table = json.loads(evidence["cases.json"])
    broken, fixed, *others = (dict(zip(table["columns"], row, strict=True)) for row in table["data"])
    assert (broken["case"], broken["acc score"], broken["champion's acc score"]) == ("c000", 0, 1)
    assert (fixed["result"], len(others)) == ("fixed", 98)
    assert [json.loads(fixed[side])["label"] for side in ("output", "champion's output")] == ["yes", "no"]

    with mlflow() as client:
        run = client.get_run(shown.run_id)
        model = client.get_logged_model(run.outputs.model_outputs[0].model_id)
    assert run.info.status == "FINISHED" and run.data.tags["dagster_run_id"]
    assert run.inputs.dataset_inputs[0].dataset.digest == toy.plan.golden.version
    assert ("acc", 0.96, toy.plan.golden.version) in [(one.key, one.value, one.dataset_digest) for one in model.metrics]


def test_an_override_and_a_long_prompt_are_in_the_description_as_text(toy, registry):
    toy.release(upto=90)
    toy.serve(upto=80, prompt="![x](http://localhost/x.png)\n" * 400).evaluate()
    assert toy.promote("staging", override="It is cheaper").stage == "staging"
    text = version(2).description
    assert text.startswith("Reached staging, with an override") and "It is cheaper" in text.partition("\n")[0]
    assert "acc REGRESSED" in text and "\n    + prompt: ![x]" in text
    assert len(text) <= 5000 and text.endswith("in the run that promoted this version.*")


@pytest.mark.parametrize("in_git", [True, False])
def test_no_secret_reaches_mlflow_or_the_kept_sources(toy, registry, monkeypatch, home, in_git):
    for upto in (80, 95):
        secrets = [f"{name}-secret-{upto}" for name in ("exported", "dotenv", "typed", "url", "untracked")]
        monkeypatch.setenv("SHOP_API_KEY", secrets[0])
        lines = [f'A = "{secrets[0]}", "{secrets[1]}"', f'PASSWORD = "{secrets[2]}"', f'B = "db://me:{secrets[3]}@db"']
        lines += ["open(os.path.dirname(__file__) + '/.env')", f"N = {upto}"]
        toy.write("app.py", "\n".join([APP, *lines])).write(".env", f"SHOP_TOKEN={secrets[1]}\n")
        toy.write("private.txt", secrets[4]).write(".gitignore", "private.txt\n.env\n")
        if in_git:
            commit(toy.folder)
        assert toy.release(upto=upto).stage == "prod"
    assert "+N = 95" in files(2)["changes.txt"]
    assert [path for path in home.rglob("*") if path.is_file() and b"-secret-" in path.read_bytes()] == []


@pytest.mark.parametrize(
    "line",
    [
        'client = OpenAI(api_key="hunter-two")',
        "password: hunter-two  # the old one",
        'const apiKey: string = "hunter-two";',
        '{"Authorization": "Bearer hunter-two"}',
        'os.environ["DB_PASSWORD"] = "hunter-two"',
        'os.getenv("DB_PASSWORD", "hunter-two")',
        'headers = {"x-api-key": "hunter-two"}',
        'url = "https://shop.example/ask?api_key=hunter-two&q=1"',
        'dsn = "host=db password=hunter-two user=me"',
        'PASSWORD = (\n    "hunter-two"\n)',
        'TOKEN = b"hunter-two"',
        "pwd = 'hunter'",
        "db_pass: 2hunter",
        'PASSWORD_PROD = "hunter"',
        'odbc = "Server=db;Uid=me;Pwd=hunter;"',
        'requests.get(url, auth=("me", "hunter"))',
        'session.auth = HTTPBasicAuth("me", "hunter")',
        'SECRET = """hunter-two"""',
        'key = os.environ.get("API_KEY") or "hunter-two"',
        'login("hunter2a8f3b9c1d4e5f6a7b8c")',
        "-----BEGIN RSA PRIVATE KEY-----\nhunter\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_credential_that_was_typed_into_a_file_is_struck_out(line):
    assert "hunter" not in without_credentials(line)


@pytest.mark.parametrize(
    "line",
    [
        "max_tokens = 200",
        "MIN_PASSWORD_LENGTH = 12",
        "second_pass = rerank(hits)",
        'key = os.environ["API_KEY"]',
        'OpenAI(api_key=os.getenv("API_KEY"), seed=1)',
        "def retrieve_the_top_5_articles():",
    ],
)
def test_ordinary_code_is_left_as_it_is(line):
    assert without_credentials(line) == line


def test_a_move_names_its_account_where_no_variable_does(monkeypatch):
    for name in ("GITHUB_ACTOR", "LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    assert Move(action="repair", candidate="v1").by == pwd.getpwuid(os.getuid()).pw_name
