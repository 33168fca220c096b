"""Each edit is made after a passing run. One that can change an answer closes the gate, and a harmless one does not."""

import json
import os
import re
import shutil
import sqlite3
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.toy import cases, eco_eval

APP = """
import json, logging, os, sqlite3, sys, tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import yaml
from dotenv import load_dotenv

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "src"))
import shop_rules
from helpers import tidy

load_dotenv(HERE / ".env")
PROMPT = (HERE / "prompt.txt").read_text()

@cache
def corpus():
    return [path.read_text() for path in (HERE / "corpus").glob("*.md")]

def decide(inputs):
    with open(HERE / "calls.txt", "a") as log:
        log.write("called\\n")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "draft").write_text(PROMPT)
        draft = Path(scratch, "draft").read_text()
    tempfile.TemporaryFile(dir=HERE).close()
    with ThreadPoolExecutor(1) as threads:
        tone = threads.submit((HERE / "tone.txt").read_text).result()
    facts = sqlite3.connect(HERE / "facts.db")
    parts = [draft, tone, shop_rules.LABEL, tidy("yes"), *corpus(), *facts.execute("select * from facts").fetchone()]
    facts.close()
    parts += [os.getenv("MODEL", "yes"), os.environ["STYLE"], "no" if (HERE / "override").exists() else "yes"]
    [os.environ.get(name) for name in ("SHOP_API_KEY", "SPARE_API_KEY", "DATABASE_URL", "DATA_DIR")]
    return {"label": "yes" if set(parts) == {"yes"} else "no"}

def search():
    return library.read_index(str(HERE / ".vectors" / "index.faiss"), str(HERE.parent / "models" / "small.onnx"))
"""
FILES = {
    "app.py": APP,
    "helpers.py": "def tidy(text):\n    return text\n",
    "unused.py": "",
    "prompt.txt": "yes",
    "tone.txt": "yes",
    "corpus/a.md": "yes",
    ".vectors/index.faiss": "vectors",
    "../models/small.onnx": "weights",
    "../src/shop_rules.py": "LABEL = 'yes'",
    ".env": "STYLE=yes\nOTHER_TOKEN=first-token\n",
}


def write(name, text):
    def edit(toy, _monkeypatch=None):
        (toy.folder / name).parent.mkdir(exist_ok=True)
        toy.write(name, text)

    return edit


def export(name, value):
    return lambda _, monkeypatch: monkeypatch.setenv(name, value)


def set_fact(toy, _monkeypatch=None, fact="no"):
    with closing(sqlite3.connect(toy.folder / "facts.db")) as facts, facts:
        facts.execute("create table if not exists facts (fact)")
        facts.execute("delete from facts")
        facts.execute("insert into facts values (?)", [fact])


def small(toy):
    return toy.set_cases(cases(2)).configure("evaluation", smoke_set=None, replicates=1, thresholds={"acc": 0.9})


def refusal(toy):
    """Why the gate refuses, or nothing."""
    gate = api.gate(toy.folder).gate
    return "" if gate.allow_deploy else " ".join(gate.reasons)


@pytest.fixture
def shop(toy, monkeypatch):
    for name, text in FILES.items():
        write(name, text)(toy)
    set_fact(toy, fact="yes")
    monkeypatch.setenv("SHOP_API_KEY", "sk-first-0123456789")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:first-password@db/shop")
    monkeypatch.setenv("DATA_DIR", str(toy.folder / "corpus"))
    assert small(toy).evaluate().gate.allow_deploy and not refusal(toy)
    return toy


BREAKS = {
    "prompt.txt changed": write("prompt.txt", "nay"),
    "tone.txt changed": write("tone.txt", "nay"),
    "helpers.py changed": write("helpers.py", "def tidy(text):\n    return 'no'\n"),
    "../src/shop_rules.py changed": write("../src/shop_rules.py", "LABEL = 'nay'"),
    "corpus/a.md changed": write("corpus/a.md", "nay"),
    "corpus/notes.md is new": write("corpus/notes.md", "nay"),
    "override is new": write("override", ""),
    "STYLE in .env changed": write(".env", "STYLE=nay\n"),
    "facts.db changed": set_fact,
    "the variable MODEL is now set": export("MODEL", "tiny"),
    "the variable STYLE is now set": export("STYLE", "rude"),
}


@pytest.mark.parametrize("named", BREAKS)
def test_a_break_closes_the_gate_and_the_next_run_measures_it_alone(shop, monkeypatch, named):
    BREAKS[named](shop, monkeypatch)
    assert named in refusal(shop)
    with pytest.raises(BadInput, match=named):
        shop.evaluate(rescore=True)
    scorecard = shop.evaluate().scorecard
    assert (scorecard.metrics["acc"].median, len(scorecard.runs)) == (0, 1)


@pytest.mark.parametrize(
    ("named", "edit"),
    [
        ("unused.py changed", write("unused.py", "X = 1")),
        ("data/2027.parquet is new", write("data/2027.parquet", "")),
        (".vectors/index.faiss changed", write(".vectors/index.faiss", "other vectors")),
        (".vectors/more.faiss is new", write(".vectors/more.faiss", "other vectors")),
        ("../models/small.onnx changed", write("../models/small.onnx", "other weights")),
        ("faq/password.txt is new", write("faq/password.txt", "To reset it, write to us.")),
        ("TERMS_VERSION in .env", write(".env", "STYLE=yes\nTERMS_VERSION=2")),
        (".env.local", write(".env.local", "TONE=rude")),
        ("SPARE_API_KEY is now set", export("SPARE_API_KEY", "sk-0123456789abcdef")),
        ("DATABASE_URL changed", export("DATABASE_URL", "postgres://app:first-password@elsewhere/shop")),
    ],
)
def test_what_python_was_not_seen_to_read_counts_too(shop, monkeypatch, named, edit):
    edit(shop, monkeypatch)
    assert named in refusal(shop)


def test_a_refusal_gives_the_line_that_ends_it(shop):
    reason = refusal(shop.write("unused.py", "X = 1").write(".env", "STYLE=yes\nTAG=1"))
    line = yaml.safe_load(re.search(r"add `(ignore: .*?)`", reason)[1])
    assert sorted(line["ignore"]) == ["$TAG", "unused.py"] and not refusal(shop.configure(None, **line))


def test_a_link_counts_by_what_it_leads_to(toy):
    for version in ("1", "2"):
        write(f"index-{version}/facts.bin", version)(toy)
    (link := toy.folder / "current").symlink_to("index-1")
    (toy.folder / "index-1" / "loop").symlink_to("..")
    assert small(toy).evaluate().gate.allow_deploy
    link.unlink()
    link.symlink_to("index-2")
    assert "current/facts.bin changed" in refusal(toy)


def test_the_project_starts_at_its_pyproject_and_leaves_out_other_ecosystems(toy):
    for name in ("../pyproject.toml", "../data/facts.txt", "../other/ecosystem.yaml", "../other/cases.jsonl"):
        write(name, "")(toy)
    small(toy).evaluate()
    for name in ("../other/cases.jsonl", "../tests/data.json", "../logs/today.txt", "../look.ipynb", "../PLAN.md"):
        write(name, "harmless")(toy)
    api.report(toy.folder, out=toy.folder.parent / "data" / "report.md")
    assert not refusal(toy)
    assert "../data/facts.txt changed" in refusal(toy.write("../data/facts.txt", "new"))


def test_too_many_files_are_refused_with_the_folder_to_ignore(toy, monkeypatch):
    monkeypatch.setattr("eco_eval.dependencies.files.MOST_FILES", 20)
    for number in range(30):
        write(f"dump/{number}.json", "{}")(toy)
    with pytest.raises(BadInput, match=r'more than 20 files.*ignore: \["dump"\]'):
        api.run(small(toy).folder)
    assert toy.configure(None, ignore=["dump"]).evaluate().gate.allow_deploy


STORE = """
import pathlib, pyarrow as pa, time
PATH = str(pathlib.Path(__file__).with_name("store.bin"))
LABEL = pa.OSFile(PATH).read().split(b"\\0")[0].decode()
with pa.OSFile(PATH, "w") as file:
    file.write(f"{LABEL}\\0{time.time_ns()}".encode())
def decide(inputs): return {"label": LABEL}
"""


@pytest.mark.slow
def test_a_store_that_a_compiled_library_rewrites_counts_as_it_was_last_left(toy):
    small(toy).write("app.py", STORE).write("store.bin", "yes\0")
    assert [len(api.run(toy.folder).scorecard.runs) for _ in range(2)] == [1, 2] and not refusal(toy)
    api.try_cases(toy.folder), api.check(toy.folder)
    assert not refusal(toy)
    assert "store.bin changed" in refusal(toy.write("store.bin", "no\0"))
    api.try_cases(toy.folder)
    assert "store.bin changed" in refusal(toy)


def test_an_index_that_the_system_built_for_itself_counts(toy):
    app = """
import pathlib
INDEX = pathlib.Path(__file__).with_name("index.json")
LABEL = INDEX.read_text() if INDEX.exists() else INDEX.write_text("yes") and "yes"
def decide(inputs): return {"label": LABEL}
"""
    assert small(toy).write("app.py", app).evaluate().gate.allow_deploy and not refusal(toy)
    assert "index.json changed" in refusal(toy.write("index.json", "no"))


def test_harmless_changes_keep_the_yes(shop, monkeypatch):
    harmless = [
        write("NOTES.md", "A note."),
        write("test_app.py", "def test_nothing(): pass"),
        write("ideas.md", "More notes."),
        write("docs/guide.md", "More notes."),
        write("token.txt", "ghp_0123456789abcdef\n"),
        write("gate.txt", "May ship: acc 1 meets its threshold."),
        write("unused.py", "# Only a comment."),
        write("calls.txt", ""),
        write("prompt.txt", "yes"),
        write("helpers.py", "# A comment.\n\ndef tidy( text ): return (text)\n"),
        write("../src/shop_rules.py", 'LABEL = "yes"  # a comment'),
        write(".env", "# Rotated.\nSTYLE=yes\nOTHER_TOKEN=second-token\n"),
        export("SHOP_API_KEY", "sk-second-0123456789"),
        export("DATABASE_URL", "postgres://app:second-password@db/shop"),
        export("GITHUB_RUN_ID", "77"),
        export("UNRELATED", "1"),
    ]
    for edit in harmless:
        edit(shop, monkeypatch)
        assert not refusal(shop)
    assert len(shop.evaluate().scorecard.runs) == 2


def test_going_back_finds_the_earlier_evidence(shop):
    assert not shop.write("prompt.txt", "nay").evaluate().gate.allow_deploy
    assert not refusal(shop.write("prompt.txt", "yes"))
    scorecard = shop.evaluate().scorecard
    assert (scorecard.metrics["acc"].median, len(scorecard.runs)) == (1, 2)


def test_another_checkout_keeps_the_yes_and_is_held_to_its_own_files(shop, tmp_path, monkeypatch):
    (tmp_path / "deeper").mkdir()
    shop.folder = shutil.copytree(shop.folder.parent, tmp_path / "deeper/checkout") / "toy"
    monkeypatch.setenv("DATA_DIR", str(shop.folder / "corpus"))
    assert not refusal(shop)
    assert "../src/shop_rules.py changed" in refusal(shop.write("../src/shop_rules.py", "LABEL = 'no'"))


def test_ignore_takes_away_and_watch_adds(shop, monkeypatch):
    shop.write("corpus/b.md", "new").write("tone.txt", "nay").configure(None, ignore=["corpus", "*.txt", "$MODEL"])
    monkeypatch.setenv("MODEL", "tiny")
    assert not refusal(shop)
    monkeypatch.delenv("MODEL")
    shop.write("corpus/b.md", "yes").write("tone.txt", "yes").configure(None, watch=["README.md", "$REGION"])
    shop.write("README.md", "").evaluate()
    assert "watched files changed" in refusal(shop.write("README.md", "Edited"))
    assert not refusal(shop.write("README.md", ""))
    monkeypatch.setenv("REGION", "north")
    assert refusal(shop)


def test_no_value_of_a_variable_is_stored(shop, home):
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"DATABASE_URL" in stored and b"@db/shop" not in stored and b"sk-first" not in stored


@pytest.mark.parametrize(
    "reading",
    [
        "ENV = dict(os.environ)\nMODEL = ENV.get('SHOP_MODEL', 'yes')",
        "MODEL = {k: v for k, v in os.environ.items() if k.startswith('SHOP_')}.get('SHOP_' + 'MODEL', 'yes')",
        "from pydantic_settings import BaseSettings\nclass Shop(BaseSettings, env_prefix='shop_'):\n"
        "    model: str = 'yes'\nMODEL = Shop().model",
        "MODEL = os.path.expandvars('$SHOP_MODEL').replace('$SHOP_MODEL', 'yes')",
    ],
    ids=["copy", "prefix", "pydantic-settings", "library"],
)
def test_a_variable_counts_however_it_is_read_and_its_neighbours_do_not(toy, monkeypatch, reading):
    monkeypatch.setenv("JOB_NUMBER", "1")
    small(toy).write("app.py", f"import os\n{reading}\ndef decide(inputs): return {{'label': MODEL}}").evaluate()
    monkeypatch.setenv("JOB_NUMBER", "2")
    assert not refusal(toy)
    monkeypatch.setenv("SHOP_MODEL", "tiny")
    assert "SHOP_" in refusal(toy)


READER = """
import pathlib
from eco_eval.errors import CannotMeasure
HERE = pathlib.Path(__file__).parent
def decide(inputs):
    label = (HERE / "prompt.txt").read_text()
    if inputs["n"] == 1:
        {on_second_case}
    return {{"label": label}}
"""


def test_a_file_that_is_edited_during_a_run_gives_no_evidence(toy, tmp_path):
    def edit_when_asked():
        while not (tmp_path / "waiting.log").exists():
            time.sleep(0.01)
        toy.write("prompt.txt", "no")

    wait = "open('waiting.log', 'a')\n        while (HERE / 'prompt.txt').read_text() != 'no': pass"
    small(toy).configure("evaluation", concurrency=1).write("prompt.txt", "yes")
    threading.Thread(target=edit_when_asked, daemon=True).start()
    found = toy.write("app.py", READER.format(on_second_case=wait)).evaluate()
    assert not found.gate.allow_deploy and "prompt.txt changed during the run" in " ".join(found.gate.reasons)
    assert refusal(toy) and refusal(toy.write("prompt.txt", "yes"))


def test_an_interrupted_run_is_resumed_only_by_the_same_system(toy):
    small(toy).configure("evaluation", concurrency=1).write("prompt.txt", "yes")
    toy.write("app.py", READER.format(on_second_case="if label == 'yes': raise CannotMeasure('out of credit')"))
    for _ in range(2):
        with pytest.raises(Exception, match="out of credit"):
            toy.evaluate()
    assert len(toy.archive.run_ids()) == 1
    assert toy.write("prompt.txt", "no").evaluate().scorecard.metrics["acc"].median == 0


def test_a_module_outside_the_project_is_seen_to_read(toy, monkeypatch):
    write("../src/early.py", "import pathlib\nLABEL = pathlib.Path(__file__).with_name('label.txt').read_text()")(toy)
    monkeypatch.syspath_prepend(toy.write("../src/label.txt", "yes").folder.parent / "src")
    small(toy).write("app.py", "import early\ndef decide(inputs): return {'label': early.LABEL}").evaluate()
    assert "../src/label.txt changed" in refusal(toy.write("../src/label.txt", "no"))


SCORER = """
import pathlib
from helpers import tidy
def agrees(output): return tidy(output["label"]) == pathlib.Path(__file__).with_name("rubric.txt").read_text()
"""


def test_what_only_a_scorer_uses_calls_for_a_rescore_and_no_calls(shop):
    shop.write("rubric.txt", "yes").evaluate()
    shop.write("checks.py", SCORER).configure("evaluation", metrics=[{"id": "acc", "python": "checks:agrees"}])
    assert shop.evaluate(rescore=True).gate.allow_deploy
    assert all(words in refusal(shop.write("rubric.txt", "no")) for words in ("rubric.txt changed", "--rescore"))
    assert shop.evaluate(rescore=True).scorecard.metrics["acc"].median == 0
    assert shop.write("checks.py", SCORER.replace("==", "!=")).evaluate(rescore=True).gate.allow_deploy
    assert (shop.folder / "calls.txt").read_text().count("called") == 4
    assert "--rescore" not in refusal(shop.write("prompt.txt", "nay"))


def test_a_command_depends_on_its_folder(toy, monkeypatch):
    script = 'echo called >> calls.txt; printf \'{"label": "%s"}\' "${MODEL:-$(cat prompt.md)}"'
    small(toy).write("answer.sh", script).write("prompt.md", "yes").write("facts.json", "{}")
    toy.configure(None, target={"command": "sh answer.sh"})
    for runs in (1, 2):
        assert len(toy.evaluate().scorecard.runs) == runs
    for name in ("README.md", "test_answer.py", "debug.log"):
        assert not refusal(toy.write(name, "harmless"))
    assert "prompt.md changed" in refusal(toy.write("prompt.md", "no"))
    assert "facts.json changed" in refusal(toy.write("prompt.md", "yes").write("facts.json", "[]"))
    assert "more.json is new" in refusal(toy.write("facts.json", "{}").write("more.json", "{}"))
    os.remove(toy.folder / "more.json")
    monkeypatch.setenv("MODEL", "tiny")
    assert "MODEL is now set" in refusal(toy)


def test_what_a_child_process_may_read_counts(toy):
    app = "import os, subprocess\ndef decide(inputs):\n    return {'label': subprocess.getoutput(f'cat %s/*.txt')}"
    assert small(toy).write("prompt.txt", "yes").write("app.py", app % toy.folder).evaluate().gate.allow_deploy
    assert "prompt.txt changed" in refusal(toy.write("prompt.txt", "no"))


REMEMBERS = """
import pathlib, subprocess
def decide(inputs):
    for name in ("memory.txt", "requests.log"):
        with open(pathlib.Path(__file__).with_name(name), "a") as file:
            file.write("asked\\n")
    return {"label": subprocess.getoutput(f"head -1 {pathlib.Path(__file__).parent}/*.txt")}
"""


def test_a_file_that_is_only_appended_to_is_no_log_if_a_child_process_may_read_it(toy):
    small(toy).write("memory.txt", "yes\n").write("app.py", REMEMBERS)
    for runs in (1, 2):
        decision = toy.evaluate()
        assert decision.gate.allow_deploy and len(decision.scorecard.runs) == runs
    assert not refusal(toy.write("requests.log", ""))
    assert "memory.txt changed" in refusal(toy.write("memory.txt", "no\n"))


def test_a_rebuilt_upstream_asset_makes_the_evidence_stale(toy, store):
    small(toy).evaluate()
    store.save("toy/upstream.json", {"index": "2"})
    assert "the upstream asset index was rebuilt" in refusal(toy)


@pytest.mark.slow
def test_a_new_prompt_file_is_a_challenger_with_a_version_of_its_own(toy, registry):
    app = "import pathlib\nUPTO = int(pathlib.Path(__file__).with_name('upto.txt').read_text())\n"
    toy.write("app.py", app + "def decide(inputs): return {'label': 'yes' if inputs['n'] < UPTO else 'no'}")
    toy.write("upto.txt", "80").evaluate()
    assert toy.promote().version == 1
    assert toy.write("upto.txt", "100").promote().stage is None
    assert not toy.evaluate().comparison.same_system
    assert (toy.promote().stage, toy.promote().version) == ("prod", 2)


def test_the_champions_outputs_are_scored_again_when_what_a_scorer_reads_changes(toy, registry):
    toy.write("helpers.py", FILES["helpers.py"]).write("checks.py", SCORER).write("rubric.txt", "yes")
    toy.configure("evaluation", metrics=[{"id": "acc", "python": "checks:agrees"}])
    assert toy.release(upto=90).stage == "prod"
    comparison = toy.write("rubric.txt", "no").evaluate(rescore=True).comparison
    assert comparison.same_system and not comparison.regressions


@pytest.mark.slow
def test_the_command_line_sees_the_same_in_processes_of_its_own(shop):
    assert eco_eval("run", shop.write("tone.txt", "yes").folder).returncode == 0
    done = eco_eval("gate", shop.folder, env=os.environ | {"MODEL": "tiny"})
    assert done.returncode != 0 and "MODEL" in done.stdout


def test_a_run_that_stops_by_itself_is_tracked_too(shop):
    assert shop.configure("evaluation", replicates="auto").write("prompt.txt", "nay").evaluate().gate.reasons
    assert "prompt.txt changed" in refusal(shop.write("prompt.txt", "no"))


def test_a_smoke_failure_goes_with_the_break_that_caused_it(shop):
    shop.configure("evaluation", smoke_set="smoke.jsonl").evaluate()
    assert not api.smoke(shop.write("prompt.txt", "nay").folder).passed
    assert "smoke" in refusal(shop)
    assert not refusal(shop.write("prompt.txt", "yes"))


def test_a_database_counts_by_its_rows(shop):
    with closing(sqlite3.connect(shop.folder / "facts.db")) as facts:
        facts.executescript("create table scratch (n); drop table scratch; vacuum; pragma journal_mode = wal")
        assert not refusal(shop)
        facts.executescript("update facts set fact = 'no'")
        assert "facts.db changed" in refusal(shop)


def test_a_prompt_that_a_spawned_process_reads_counts(toy):
    app = """
import concurrent.futures, multiprocessing, pathlib
def read(): return pathlib.Path(__file__).with_name("system" + ".md").read_text()
def decide(inputs):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return {"label": pool.submit(read).result()}
"""
    toy.configure("evaluation", concurrency=1)
    assert small(toy).write("system.md", "yes").write("app.py", app).evaluate().gate.allow_deploy
    assert "system.md changed" in refusal(toy.write("system.md", "no"))


def test_a_target_that_a_library_made_is_seen_to_read(toy):
    # The function has no frame in any module of the user's, as when it is a framework's object.
    app = """
import json, pathlib
read = pathlib.Path(__file__).with_name("reply.json").read_text
decide = eval("lambda inputs: loads(read())", {"loads": json.loads, "read": read})
"""
    assert small(toy).write("reply.json", '{"label": "yes"}').write("app.py", app).evaluate().gate.allow_deploy
    assert "reply.json changed" in refusal(toy.write("reply.json", "{}"))


DATABASE = """
import pathlib, sqlite3, subprocess, sys
PATH = pathlib.Path(__file__).with_name("audit_logs.db")
DB = sqlite3.connect(PATH, check_same_thread=False, isolation_level=None)
def decide(inputs):
    label = DB.execute("select * from facts").fetchone()[0]
    if inputs["n"] == 5:
        {late}
    return {{"label": label}}
"""


@pytest.fixture
def with_database(toy):
    set_fact(toy, fact="yes")
    (toy.folder / "facts.db").rename(toy.folder / "audit_logs.db")
    return small(toy).set_cases(cases(6)).configure("evaluation", concurrency=1)


def test_a_database_that_is_named_like_a_log_counts_and_the_system_may_write_it_late(with_database):
    app = DATABASE.format(late="DB.execute('insert into facts values (1)')")
    assert with_database.write("app.py", app).evaluate().gate.allow_deploy and not refusal(with_database)
    (with_database.folder / "audit_logs.db").unlink()
    assert "audit_logs.db is gone" in refusal(with_database)


def test_a_database_that_another_process_rewrites_during_a_run_gives_no_evidence(with_database, tmp_path):
    def rewrite_when_asked():
        while not (tmp_path / "waiting.log").exists():
            time.sleep(0.01)
        with closing(sqlite3.connect(with_database.folder / "audit_logs.db", timeout=30)) as facts, facts:
            facts.execute("update facts set fact = 'no'")

    late = "time.sleep(0.5); open('waiting.log', 'a')\n        "
    late += "while DB.execute('select * from facts').fetchall() != [('no',)]: time.sleep(0.05)"
    threading.Thread(target=rewrite_when_asked, daemon=True).start()
    with_database.write("app.py", "import time" + DATABASE.format(late=late)).evaluate()
    assert "audit_logs.db changed during the run" in refusal(with_database)


def test_docs_count_once_a_program_takes_them_for_a_corpus(toy):
    write("docs/returns.md", "30 days")(toy)
    small(toy).write("build_index.py", "import pathlib\nCORPUS = pathlib.Path('docs')").evaluate()
    assert "docs/returns.md changed" in refusal(toy.write("docs/returns.md", "999 days"))


@pytest.mark.parametrize(
    "name", ["../../prompts/system.txt", "../.output/server.js", "../app/rules.js", "../ab_test.js"]
)
def test_an_unwatched_process_counts_its_workspace_its_build_and_a_neighbour_that_it_names(toy, name):
    package = {"scripts": {"start": "node app/server.js"}, "dependencies": {"prompts": "*"}}
    for each in ("../app/ecosystem.yaml", "../app/server.js", name):
        write(each, "")(toy)
    (workspace := toy.folder.parents[1] / "node_modules").mkdir()
    (workspace / "prompts").symlink_to("../prompts")
    toy.write("../package.json", json.dumps(package)).configure(None, target={"command": ["echo", '{"label": "yes"}']})
    assert small(toy).evaluate().gate.allow_deploy and not refusal(toy)
    assert f"{os.path.basename(name)} changed" in refusal(toy.write(name, "edited"))


def test_data_in_a_folder_that_is_only_named_like_a_temporary_one_counts(toy):
    with tempfile.TemporaryDirectory() as folder:
        (label := Path(folder, "label.txt")).write_text("yes")
        app = f"def decide(inputs): return {{'label': open({str(label)!r}).read()}}"
        assert small(toy).write("app.py", app).evaluate().gate.allow_deploy and not refusal(toy)
        label.write_text("no")
        assert "label.txt changed" in refusal(toy)
