"""The demo: a list of chapters, each of which changes an example and reports what eco_eval made of it."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from eco_eval.api.demo_story import production, release
from eco_eval.api.demo_story.chapter import Chapter
from eco_eval.api.demo_story.workspace import DemoFolder, open_workspace

CHAPTERS: list[Callable[[DemoFolder], Chapter]] = [
    release.broken_corpus,
    release.unmeasured,
    release.weak,
    release.fair,
    release.good,
    release.lucky_lead,
    release.real_gain,
    release.grounded_but_wrong,
    release.unsupported_claim,
    production.new_topic,
    production.back_to_the_golden_set,
]


class Demo(msgspec.Struct):
    """The story, and where to look at what it left."""

    ecosystem: str
    """The support example's name in the store and the registry."""
    folder: str
    home: str
    ignored: list[str]
    """Variables that were set, and that the demo did not follow."""
    earlier: str | None
    """Where the previous demo's files went."""
    chapters: list[Chapter]


def demo(folder: str | Path = "eco-eval-demo", *, on_chapter: Callable[[Chapter], object] | None = None) -> Demo:
    """Lay out the examples in `folder` and play the story. It sets variables in `os.environ` while it runs."""
    chapters = []
    with open_workspace(Path(folder).expanduser()) as workspace:
        for play in CHAPTERS:
            chapters.append(play(workspace))
            if on_chapter:
                on_chapter(chapters[-1])
    earlier = str(workspace.earlier) if workspace.earlier else None
    return Demo(workspace.name, str(workspace.folder), str(workspace.home), workspace.ignored, earlier, chapters)
