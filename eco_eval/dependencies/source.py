"""What can be learned from a program's text without running it."""

import ast
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from itertools import filterfalse

import msgspec

from eco_eval.secrets import looks_generated
from eco_eval.store.digest import digest

SCRIPT = re.compile(
    r"\.(py|sh|bash|[cm]?[jt]sx?|rb|go|rs|java|kt|cs|php|pl|r|lua)$|[/\\]([^./\\]+|package\.json)$", re.IGNORECASE
)
_VARIABLE_NAME = re.compile(r"^([A-Z][A-Z\d_]+)$|\$\{?([A-Z][A-Z\d_]+)")
_VARIABLE_IN_A_SCRIPT = re.compile(r"""(?:\$\{?|\benv\.|["'])([A-Z][A-Z\d_]+)\b|\{([\w\s,=:"']+)\} *= *process\.env""")
_PATH = re.compile(r"(?:\w+:///(?=[./\w]))?((?:\w:\\|~)?[\w./\\-]{2,200})")
_parsing = threading.Lock()
"""In Python 3.11, `ast.parse` can fail when two threads are in it."""


class FileFacts(msgspec.Struct, omit_defaults=True, gc=False):
    """A file's hash, and the outside things that it names if it is a program."""

    digest: str
    """In Python, comments and layout do not change it. Docstrings do, since a tool's docstring is part of a prompt."""
    is_text: bool = True
    is_database: bool = False
    is_result: bool = False
    """Whether eco_eval wrote it: a report, a baseline or a decision."""
    imports: tuple[str, ...] = ()
    """Dotted names. A relative one starts with its dots, and `from a import b` gives both `a` and `a.b`."""
    variables: tuple[str, ...] = ()
    """Texts that could name an environment variable. One that could be a prefix ends in `*`."""
    paths: tuple[str, ...] = ()
    """Texts that could be a path."""
    joined: tuple[str, ...] = ()
    """Paths that it joins to some folder, as in `ROOT / "data" / "index.faiss"`."""


def read_python(content: bytes) -> FileFacts:
    """A file that does not parse is known by its bytes alone."""
    try:
        with _parsing, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
    except (SyntaxError, ValueError, RecursionError):
        return read_script(content, digest(content))
    nodes = list(ast.walk(tree))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    words = {whole or inside for text in texts for whole, inside in _VARIABLE_NAME.findall(text)}
    words = set(filterfalse(looks_generated, words))
    inner = {id(node.left) for node in nodes if isinstance(node, ast.BinOp)}
    return FileFacts(
        digest("\n".join(map(_spelling, nodes)).encode()),
        imports=_in_order(name for node in nodes for name in _imports(node)),
        variables=_in_order([*(re.sub("_$", "_*", word) for word in words), *(x for n in nodes for x in _settings(n))]),
        paths=_surely_paths(texts),
        joined=paths_among(_joined(node) for node in nodes if id(node) not in inner),
    )


def read_script(content: bytes, hashed: str) -> FileFacts:
    """A program in any other language."""
    text = content.decode(errors="replace")
    named = (name or " ".join(group) for name, *group in _VARIABLE_IN_A_SCRIPT.findall(text))
    return FileFacts(
        hashed,
        variables=_in_order(filterfalse(looks_generated, re.findall(r"\b[A-Z][A-Z\d_]+\b", " ".join(named)))),
        paths=_surely_paths(
            re.findall(r"""(?<=["'`\s=])[^"'`\s=;)]{2,200}(?=["'`])|(?<=\s)[.~/][^"'`\s;)]{2,200}""", text)
        ),
    )


def read_package_json(content: bytes, hashed: str) -> FileFacts:
    """Its scripts name files. Its dependencies may be links to other packages of the same workspace."""
    try:
        package = msgspec.json.decode(content, type=_Package)
    except msgspec.DecodeError:
        return FileFacts(hashed)
    commands = [command for name, command in package.scripts.items() if not re.search("test|lint|format", name)]
    needed = [
        *(f"node_modules/{name}" for name in package.dependencies),
        "package-lock.json",
        "pnpm-lock.yaml",
        "yarn.lock",
    ]
    words = re.split(r"[\s='\"]+", " ".join(commands))
    return FileFacts(
        hashed, variables=read_script(content, "").variables, paths=paths_among(words), joined=tuple(needed)
    )


class _Package(msgspec.Struct):
    scripts: dict[str, str] = {}
    dependencies: dict[str, str] = {}


def paths_among(texts: Iterable[str]) -> tuple[str, ...]:
    return _in_order(match[1] for match in map(_PATH.fullmatch, texts) if match)


def _surely_paths(texts: Iterable[str]) -> tuple[str, ...]:
    """These are cached, so a key or a password that was typed into the code must not be among them."""
    return tuple(
        text
        for text in paths_among(texts)
        if text[0] in "./~"
        or text in ("docs", "notes")
        or (re.search(r"/|\.[a-z]+$", text) and not looks_generated(text))
    )


def _in_order(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(texts)))


def _joined(node: ast.AST) -> str:
    match node:
        case ast.BinOp(left, ast.Div(), ast.Constant(str(name))):
            return f"{_joined(left)}/{name}".lstrip("/")
        case ast.Call(ast.Attribute(attr="join" | "joinpath") | ast.Name("Path"), [_, _, *_] as parts):
            return "/".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
    return ""


def _spelling(node: ast.AST) -> str:
    """Unlike `ast.dump`, it leaves out empty fields, which differ between versions of Python."""
    parts = [type(node).__name__]
    for name, value in ast.iter_fields(node):
        if value is not None and value != []:
            items = value if isinstance(value, list) else [value]
            parts += [name, *("." if isinstance(item, ast.AST) else ascii(item) for item in items)]
    return " ".join(parts)


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield (origin := "." * node.level + (node.module or ""))
        yield from (f"{origin}.{alias.name}" if node.module else origin + alias.name for alias in node.names)


def _settings(node: ast.AST) -> Iterator[str]:
    """pydantic-settings copies the whole environment, so which variables it takes shows only in the class."""
    if isinstance(node, ast.ClassDef) and any(ast.unparse(base).endswith("Settings") for base in node.bases):
        options = re.findall(r"(env_prefix|alias) ?= ?'(\w*)'", ast.unparse(node))
        prefix = next((text for option, text in options if option == "env_prefix"), "")
        yield from (text.upper() for option, text in options if option == "alias")
        for field in node.body:
            if isinstance(field, ast.AnnAssign):
                name = (prefix + ast.unparse(field.target)).upper()
                yield from (name, f"{name}__*")
