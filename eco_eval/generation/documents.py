"""Reads Markdown, text, HTML and PDF files as paragraphs."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from eco_eval.errors import BadInput
from eco_eval.files.location import list_location, read_location
from eco_eval.files.text import decode
from eco_eval.progress import track

MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_CORPUS_CHARACTERS = 50_000_000
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_NOT_CONTENT = "script, style, template, noscript, nav, svg, body > header, body > footer, [hidden], [role=navigation]"
_BLOCKS = "p, div, li, dt, dd, tr, pre, blockquote, section, article, title, caption, table, h1, h2, h3, h4, h5, h6"
_BREAK = "\u2029"


@dataclass(frozen=True)
class Document:
    """One file's paragraphs. `name` is its path within the folder of documents."""

    name: str
    paragraphs: list[str]


def read_documents(location: str) -> tuple[list[Document], dict[str, str]]:
    """The documents in a file or below a folder, and each file that was skipped, with the reason."""
    documents, skipped, characters = [], {}, 0
    files = list_location(location)
    with track("Reading documents", len(files)) as task:
        for file in files:
            name = file.removeprefix(location.rstrip("/")).lstrip("/") or PurePosixPath(file).name
            try:
                documents.append(document := _read(file, name))
                characters += sum(map(len, document.paragraphs))
            except BadInput as fault:
                skipped[name] = str(fault).removeprefix(f"{name}: ")
            if characters > MAX_CORPUS_CHARACTERS:
                raise BadInput(f"{location} holds over {MAX_CORPUS_CHARACTERS:,} characters. Name a folder inside it.")
            task.advance()
    if not documents:
        problem = f"{location} holds no document that can be read. Name a file or folder of {', '.join(_READERS)}."
        raise BadInput([problem, *(f"{name}: {reason}" for name, reason in skipped.items())])
    return documents, skipped


def _read(file: str, name: str) -> Document:
    if not (reader := _READERS.get(PurePosixPath(name).suffix.lower())):
        raise BadInput("not a Markdown, text, HTML or PDF file.")
    blocks = reader(read_location(file, MAX_DOCUMENT_BYTES), name)
    if not (paragraphs := [" ".join(block.split()) for block in blocks if block.strip()]):
        raise BadInput("holds no text. If it is a scan, run OCR on it first.")
    return Document(name, paragraphs)


def _paragraphs(text: str) -> list[str]:
    return re.split(r"\n\s*\n", text)


def _text(content: bytes, name: str) -> Iterator[str]:
    yield from _paragraphs(decode(content, name))


def _markdown(content: bytes, name: str) -> Iterator[str]:
    """The marks stay, so that a quote is found both in the file and in what a retriever makes of it."""
    from markdown_it import MarkdownIt

    text = _FRONT_MATTER.sub("", re.sub(r"\r\n?", "\n", decode(content, name)))
    lines, in_table = text.split("\n"), False
    for token in MarkdownIt().enable("table").parse(text):
        if token.type in ("table_open", "table_close"):
            in_table = token.type == "table_open"
        elif token.type == "tr_open" and token.map:
            yield lines[token.map[0]]
        elif token.type == "html_block":
            yield from _html(token.content.encode(), name)
        elif not in_table:
            yield token.content


def _html(content: bytes, name: str) -> Iterator[str]:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(content, "html.parser")
    for element in page.select(_NOT_CONTENT):
        element.extract()
    for element in page.select("br, td, th"):
        element.append(" ")
    for element in page.select(_BLOCKS):
        element.insert(0, _BREAK)
        element.append(_BREAK)
    yield from page.get_text().split(_BREAK)


def _pdf(content: bytes, name: str) -> Iterator[str]:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        pages = [page.extract_text() for page in PdfReader(io.BytesIO(content)).pages]
    except Exception as error:  # a damaged file makes pypdf raise errors of many kinds
        raise BadInput(f"cannot be read as a PDF ({error}). Save it again, with no password.") from error
    for page in pages:
        yield from _paragraphs(page.encode(errors="replace").decode())


_READERS: dict[str, Callable[[bytes, str], Iterator[str]]] = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], _markdown),
    **dict.fromkeys([".txt", ".rst"], _text),
    **dict.fromkeys([".html", ".htm"], _html),
    ".pdf": _pdf,
}
