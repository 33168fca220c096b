"""The manual's examples run, and every config, command, option, name and link in it exists.

Each check first makes sure that it found something to check, so that a change of style cannot turn it off.
"""

import ast
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer
import yaml

from eco_eval import api
from eco_eval.cli.main import app
from eco_eval.golden.case import Case
from eco_eval.plan.compile import compile_scorer, compile_target
from eco_eval.scorers.base import Sample
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval_tests.manual import PAGES, ROOT, blocks

CLI = typer.main.get_command(app)
CURRENT_PAGES = [page for page in PAGES if page.name != "CHANGELOG.md"]
OPTION = r"(?<![\w-])--[a-z-]+"
KEYS_OF_OTHER_TOOLS = {"apiVersion", "attributes", "jobs", "resources", "steps", "run", "uses"}


def examples(language):
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page, language))
    ]


def spans(page):
    """The code between backticks, outside the fenced blocks."""
    return re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL).replace("\\|", "|"))


def check_config(keys, folder):
    """A page shows a whole ecosystem.yaml, some of its keys, some of its `evaluation` block, or some metrics."""
    if isinstance(keys, list) or "scorer" in keys:
        keys = {"metrics": keys if isinstance(keys, list) else [keys]}
    if keys.keys() <= EvaluationConfig.model_fields.keys():
        keys = {"evaluation": keys}
    needed = {"golden_set": "cases.jsonl", "metrics": [{"scorer": "ragas"}]}
    keys = {"name": "example", **keys, "evaluation": needed | keys.get("evaluation", {})}
    if "monitoring" in keys:
        keys["monitoring"].setdefault("traffic", "traffic")
    for name in re.findall(r'\{"file": "(.*?)"\}', json.dumps(keys, default=str)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("text")
    ecosystem = load_ecosystem(folder, yaml.safe_dump(keys))
    assert not ecosystem.config.target or compile_target(ecosystem)
    for entry in ecosystem.config.evaluation.metrics:
        assert compile_scorer(ecosystem, entry, [])


@pytest.mark.parametrize("block", examples("yaml"))
def test_a_yaml_example_is_a_valid_config(block, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", block):
        monkeypatch.setenv(variable, "value")
    keys = yaml.safe_load(block)
    first = keys[0] if isinstance(keys, list) else keys
    if "expected" in first or "conversation" in first:
        assert first.keys() <= set(Case.__struct_fields__)
    elif not first.keys() & KEYS_OF_OTHER_TOOLS:
        check_config(keys, tmp_path)


def test_every_metric_in_a_sentence_or_table_is_valid(tmp_path):
    entries = [span for page in PAGES for span in spans(page) if re.fullmatch(r"\{[^…]*\bscorer: [^…]*\}", span)]
    assert len(entries) > 5
    for entry in entries:
        check_config([yaml.safe_load(entry)], tmp_path)


@pytest.mark.parametrize("block", examples("json"))
def test_a_json_example_is_json_or_json_lines(block):
    rest = block.strip()
    while rest:
        rest = rest[json.JSONDecoder().raw_decode(rest)[1] :].strip()


def options_of(command):
    return {"--help"} | {name for option in command.params for name in (*option.opts, *option.secondary_opts)}


def commands_below(group):
    for name, command in getattr(group, "commands", {}).items():
        yield name, command
        yield from ((f"{name} {below}", each) for below, each in commands_below(command))


def command_lines(page):
    """What follows `eco-eval` anywhere in code, and code in a sentence that starts with a command and has options."""
    scripts = [block.replace("\\\n", " ") for language in ("sh", "yaml", "console") for block in blocks(page, language)]
    for text in (*scripts, *spans(page)):
        yield from re.findall(r"(?<![\w/-])eco-eval +([a-z-].*?)(?: \| [a-z]|[\n&;>)`]|$)", re.sub("#.*", "", text))
    yield from (span for span in spans(page) if span.split()[0] in CLI.commands and " --" in span)


def test_every_command_in_the_manual_exists_and_has_the_options_shown():
    lines, faults = [(page.name, line) for page in CURRENT_PAGES for line in command_lines(page)], []
    assert len(lines) > 50
    for page, line in lines:
        command, words = CLI, line.split()
        while words and hasattr(command, "commands") and words[0][0] != "-":
            command = command.commands.get(words.pop(0))
        if command is None or set(re.findall(OPTION, line)) - options_of(command):
            faults.append((page, line))
    assert faults == []


def test_every_option_named_alone_exists():
    known = options_of(CLI).union(*(options_of(command) for _, command in commands_below(CLI)))
    known |= {found for path in (ROOT / "benchmarks").glob("*.py") for found in re.findall(OPTION, path.read_text())}
    ours = [page for page in CURRENT_PAGES if page.name != "coming-from.md"]
    named = {(page.name, found[0]) for page in ours for span in spans(page) if (found := re.match(OPTION, span))}
    assert named
    assert [(page, option) for page, option in named if option not in known] == []


def test_every_command_config_key_and_function_is_in_the_manual():
    text = "".join(page.read_text() for page in CURRENT_PAGES)
    schema = api.schema()
    names = {key for model in (schema, *schema["$defs"].values()) for key in model.get("properties", ())}
    names |= {word for name, _ in commands_below(CLI) for word in name.split()}
    missing = (names | set(api.__all__)) - set(re.findall(r"\w+", text))
    assert not missing, f"The manual does not mention {sorted(missing)}"


def test_every_option_is_explained_by_the_help_that_the_manual_points_to():
    assert "`eco-eval COMMAND --help` explains every option" in (ROOT / "docs" / "commands.md").read_text()
    options = [(name, option) for name, command in commands_below(CLI) for option in command.params]
    assert len(options) > 50
    assert [(name, option.name) for name, option in options if not option.help or option.hidden] == []


def test_every_variable_of_ours_in_the_manual_is_read_somewhere():
    folders = ("eco_eval", "eco_eval_tests", "benchmarks")
    source = "".join(path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.py"))
    named = set(re.findall(r"ECO_EVAL_[A-Z_]+", "".join(page.read_text() for page in CURRENT_PAGES)))
    assert named and {name for name in named if name not in source} == set()


@pytest.mark.parametrize("block", examples("python"))
def test_a_python_example_calls_what_exists_with_arguments_that_it_takes(block):
    nodes, ours = list(ast.walk(ast.parse(block))), {"eco_eval": "eco_eval", "api": "eco_eval.api"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("eco_eval"):
            ours |= {name.asname or name.name: f"{node.module}.{name.name}" for name in node.names}
    assert all(map(resolve_name, ours.values()))
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if (path := re.fullmatch(r"(\w+)([\w.]*)", ast.unparse(call.func))) and path[1] in ours:
            keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}
            inspect.signature(resolve_name(ours[path[1]] + path[2])).bind_partial(*call.args, **keywords)


def test_links_lead_somewhere():
    links = [
        (page, *link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    broken = []
    for page, path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append((page.name, path, anchor))
    assert broken == []
    assert {(page.parent / path).resolve() for page, path, _ in links} >= set(PAGES[2:]), "no link leads to a page"


def test_the_architecture_names_every_package_and_no_file_that_is_gone():
    named = {span for span in spans(ROOT / "docs/architecture.md") if re.fullmatch(r"[\w/]+(/|\.pyi?)", span)}
    package = ROOT / "eco_eval"
    gone = [name for name in named if not any(ROOT.glob(f"eco_eval*/**/{name}")) and not (ROOT / name).exists()]
    assert gone == []
    assert {f"{path.parent.name}/" for path in package.glob("*/__init__.py")} - named == set()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def follow(page):
    """Does what a guide says, in order, and gives the number of commands that it ran.

    A block is written to the file that the sentence before it names. A command must exit 0 unless its comment
    says "exits N", and must print whatever its comment has in quotes.
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    author = {
        f"GIT_{role}_{part}": "reader@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    variables, commands = os.environ | author | {"PATH": path, "COLUMNS": "200"}, 0
    for sentence, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if named := re.search(r"(Save\s+\w+\s+as|Add\s+this\s+to)\s+`(\S+)`:\s+$", sentence):
            Path(named[2]).parent.mkdir(exist_ok=True)
            with open(named[2], "w" if named[1].startswith("Save") else "a") as file:
                file.write(block)
        elif language == "python" and "eco_eval" in block:
            exec(block, {})
        elif language == "sh":
            for line in block.splitlines():
                done = subprocess.run(["bash", "-c", line], env=variables, capture_output=True, text=True)
                printed, comment = " ".join((done.stdout + done.stderr).split()), line.partition("  # ")[2]
                exits = re.search(r"exits (\d)", comment)
                assert done.returncode == (int(exits[1]) if exits else 0), f"{line}\n{printed}"
                assert all(words in printed for words in re.findall(r'"(.*?)"', comment)), f"{line}\n{printed}"
                commands += 1
    return commands


@pytest.mark.journey
@pytest.mark.parametrize("page", sorted((ROOT / "docs" / "guides").glob("*.md")), ids=lambda page: page.stem)
def test_a_guide_can_be_followed(page, request, monkeypatch):
    if page.stem == "release":
        request.getfixturevalue("registry")
    Path("project").mkdir()
    monkeypatch.chdir("project")
    assert follow(page) >= 3


@pytest.mark.slow
def test_the_python_api(registry, capsys):
    for block in blocks("docs/commands.md", "python"):
        exec(block, {})
        assert capsys.readouterr().out.startswith("May ship")
    assert api.config("credit")["max_risk"] == 4


def test_a_new_scorer():
    exec(blocks("docs/architecture.md", "python")[0], names := {})
    scorer = names["Brevity"](id="brief", most_words=2)
    assert [scorer.score(Sample(Case("c", {}), {"answer": text})).value for text in ("a b", "a b c")] == [1, 0]
