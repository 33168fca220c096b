"""Starts an ecosystem from one of the examples."""

import os
import re
import unicodedata
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.yaml_file import with_value
from eco_eval.spec.ecosystem import CONFIG_FILE

EXAMPLES = files("eco_eval.examples")
JUDGES = {
    "OPENAI_API_KEY": "{model: gpt-4.1}",
    "ANTHROPIC_API_KEY": "{provider: anthropic, model: claude-sonnet-4-6}",
    "GOOGLE_API_KEY": "{provider: google, model: gemini-3.5-flash}",
    "GEMINI_API_KEY": "{provider: google, model: gemini-3.5-flash}",
}


class Started(msgspec.Struct):
    """A new ecosystem, and the files that were written in its folder."""

    ecosystem: str
    example: str
    folder: str
    files: list[str]


def init(folder: str | Path, *, example: str = "starter", name: str | None = None) -> Started:
    """Copy an example into `folder`, named `name` or after the folder. No file is ever overwritten."""
    if example not in example_names():
        raise BadInput(f"There is no example {example!r}. Choose from: {', '.join(example_names())}.")
    folder = Path(folder).expanduser()
    name = _as_name(name or folder.resolve().name) or example
    contents = dict(_contents(EXAMPLES / example))
    config = _with_judge_offered(with_value(contents[CONFIG_FILE].decode(), ["name"], name))
    contents[CONFIG_FILE] = config.encode()
    if taken := [file for file in contents if os.path.lexists(folder / file)]:
        raise BadInput(f"{folder} already has {', '.join(taken)}, so nothing was written. Name a new folder.")
    try:
        for file, content in contents.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            with (folder / file).open("xb") as written:
                written.write(content)
    except OSError as error:
        raise BadInput(f"Cannot write {error.filename or folder}: {error.strerror}. Name another folder.") from error
    return Started(name, example, str(folder), sorted(contents))


def example_names() -> list[str]:
    return sorted(example.name for example in EXAMPLES.iterdir() if (example / CONFIG_FILE).is_file())


def _with_judge_offered(config: str) -> str:
    """Offer an LLM judge for a key that is set. It stays a comment, so that nothing is sent to a provider unasked."""
    if not (key := next((name for name in JUDGES if os.environ.get(name, "").strip()), None)):
        return config
    offer = (
        f"  # {key} is set. An LLM judge sees more than the keyless one, and is sent your cases and outputs.\n"
        f"  # judge: {JUDGES[key]}\n"
    )
    # The keyless judge is the default. Were it named too, removing the `#` would give the key twice.
    return config.replace("  judge: {model: local}\n", "").replace("  metrics:\n", f"{offer}  metrics:\n", 1)


def _contents(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_file():
            yield prefix + entry.name, entry.read_bytes()
        elif not entry.name.startswith((".", "__pycache__")):
            yield from _contents(entry, f"{prefix}{entry.name}/")


def _as_name(text: str) -> str:
    """`Crédit bot` gives `Credit-bot`. Empty when nothing of it can be used."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+", "-", letters).strip("_.-")[:64]
