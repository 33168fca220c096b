"""What can be learned from a Python file without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

import msgspec

from eco_eval.store.digest import digest

NATIVE_FILE = re.compile(
    r"[^\n\0]{1,200}\.(ann|arrow|bin|csv|db|duckdb|faiss|feather|gguf|h5|hdf5|index|model|onnx|parquet|pdf|safetensors"
    r"|tsv|xml)"
)
"""The kinds of file that compiled libraries open by themselves, where no hook can see it."""
_VARIABLE_NAME = re.compile(r"^([A-Z][A-Z\d_]+)$|\$\{?([A-Z][A-Z\d_]+)")
_FOLDER_NAME = re.compile(r"[\w./-]{1,80}")


class FileFacts(msgspec.Struct, omit_defaults=True):
    """A Python file's meaning, and the outside things that it names."""

    digest: str
    """Comments and layout do not change it. Docstrings do, since a tool's docstring is part of a prompt."""
    imports: list[str] = []
    """Dotted names. A relative one starts with its dots, and `from a import b` gives both `a` and `a.b`."""
    words: list[str] = []
    """Texts that could name an environment variable. One that could be a prefix ends in `*`."""
    settings: list[str] = []
    """The variables behind the fields of its pydantic-settings classes."""
    native_files: list[str] = []
    folders: list[str] = []
    """Texts that could be the folder of one of those files."""
    has_query: bool = False
    """Whether it holds SQL that reads."""


def read_source(content: bytes) -> FileFacts:
    """A file that does not parse is known by its bytes alone."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
    except (SyntaxError, ValueError, RecursionError):
        return FileFacts(digest(content))
    nodes = list(ast.walk(tree))
    texts = sorted({node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)})
    words = {whole or inside for text in texts for whole, inside in _VARIABLE_NAME.findall(text)}
    native_files = [text for text in texts if NATIVE_FILE.fullmatch(text)]
    return FileFacts(
        digest("\n".join(map(_spelling, nodes)).encode()),
        sorted({name for node in nodes for name in _imports(node)}),
        sorted(f"{word}*" if word.endswith("_") else word for word in words),
        sorted({name for node in nodes for name in _settings(node)}),
        native_files,
        [text for text in texts if _FOLDER_NAME.fullmatch(text)] if native_files else [],
        any(re.search(r"\bselect\b", text, re.IGNORECASE) for text in texts),
    )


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
