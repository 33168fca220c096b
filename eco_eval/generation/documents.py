"""Reads Markdown, text, HTML and PDF files as paragraphs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.location import decode, list_location, read_location
from eco_eval.progress import track

MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_CORPUS_CHARACTERS = 50_000_000
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_NOT_CONTENT = "template, noscript, nav, svg, body > header, body > footer, [hidden], [role=navigation]"
_STRUCK_OUT = "del, s, strike, [style*=line-through]"
_BROKEN_WORD = re.compile(r"(?<!\w)(\w*)\x02(\w*)")
"""PDFium puts this character in place of a hyphen that ends a line."""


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
    from inscriptis import get_text

    page = BeautifulSoup(content, "lxml")
    for element in page.select(f"{_NOT_CONTENT}, {_STRUCK_OUT}"):
        element.extract()
    yield from _paragraphs(get_text(str(page), _layout()))


@cache
def _layout() -> Any:
    """As a browser lays a page out, but with a paragraph for each item or row, and a mark before a raised figure."""
    from inscriptis.css_profiles import STRICT_CSS_PROFILE
    from inscriptis.html_properties import Display
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.html_element import HtmlElement
    from inscriptis.model.tag import CustomHtmlTagHandlerMapping

    blocks = [tag for tag, style in STRICT_CSS_PROFILE.items() if style.display == Display.block]
    css = STRICT_CSS_PROFILE | {
        tag: HtmlElement(display=Display.block, margin_before=1, margin_after=1)
        for tag in (*blocks, "tr", "dt", "dd", "section", "summary", "caption")
    }
    css |= {tag: HtmlElement(prefix=" ", suffix=" ") for tag in ("td", "th", "button", "option")}
    plain = {tag: lambda *_: None for tag in ("table", "tr", "td", "th", "ul", "ol", "li")}
    handlers = CustomHtmlTagHandlerMapping(plain, plain)
    return ParserConfig(css | {"sup": HtmlElement(prefix="^")}, custom_html_tag_handler_mapping=handlers)


def _pdf(content: bytes, name: str) -> Iterator[str]:
    from pypdfium2 import PdfDocument, PdfiumError

    try:
        with PdfDocument(content) as document:
            text = "\n\n".join(page.get_textpage().get_text_bounded() for page in document)
    except PdfiumError as error:
        raise BadInput(f"cannot be read as a PDF ({error}). Save it again, with no password.") from error
    unbroken = _BROKEN_WORD.sub(" ", text).lower()
    words = {*re.findall(r"\w+", unbroken), *re.findall(r"(?<!\w)(?=(\w+-\w+))", unbroken)}

    def mended(word: re.Match[str]) -> str:
        """The hyphen stays before a capital or a figure, or if the rest of the document shows a compound."""
        joined, hyphenated = word[1] + word[2], f"{word[1]}-{word[2]}"
        is_two_words = {word[1].lower(), word[2]} <= words and joined.lower() not in words
        return hyphenated if is_two_words or hyphenated.lower() in words or not word[2].islower() else joined

    yield from _paragraphs(_BROKEN_WORD.sub(mended, text))


_READERS: dict[str, Callable[[bytes, str], Iterator[str]]] = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], _markdown),
    **dict.fromkeys([".txt", ".rst"], _text),
    **dict.fromkeys([".html", ".htm"], _html),
    ".pdf": _pdf,
}
