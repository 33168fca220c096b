"""What a run depended on, as it is stored with the run."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

UNSTEADY = "unsteady"
"""The state of something that changed while the run was using it. No present state is equal to it."""
EDITED = "edited"
"""Like `UNSTEADY`, unless the change turns out to be the system's own write."""
OUTPUT = "output"
"""The state of a log. It is listed so that it is not taken for a new file."""
OPEN = "open"
"""The state of a file that does not count for now. Any later state takes its place."""
TREES = ("tree", "unseen tree")
"""The kinds that say that a new file below a folder counts. In an unseen one, which no worker watched, notes do too."""


class Dependency(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that a run used."""

    kind: str
    """A `file`, the `settings` of a .env file, the `names` in a folder, a tree, `variable`, `package` or `upstream`."""
    name: str
    """A path starts from the ecosystem's folder, unless it lies outside the checkout."""
    state: str
    """A hash, a version, or a list with one item on each line."""
    scoring: bool = False
    """Whether only Python scorers used it, so that a change calls for new scores and no new outputs."""
    rewritten: bool = False
    """Whether the system itself wrote it. Its state is then the one that the system left."""
    idle: bool = False
    """Whether it counts only for being in the project. Had the system read it, its worker would have seen that."""


class Dependencies:
    """The sum of what all the processes of a run noted, oldest first."""

    def __init__(self, noted: Iterable[Dependency] = ()) -> None:
        self._by_key: dict[tuple[str, str], Dependency] = {}
        for dependency in noted:
            self.add(dependency)

    def __iter__(self) -> Iterator[Dependency]:
        return iter(self._by_key.values())

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def add(self, new: Dependency) -> bool:
        """Add what a process noted, and say whether that was new."""
        if old := self._by_key.get(key := (new.kind, new.name)):
            rewritten, users = old.rewritten or new.rewritten, [each for each in (old, new) if not each.idle]
            is_steady = new.state == old.state or old.state == OPEN or (rewritten and old.state != UNSTEADY)
            state = OUTPUT if old.state == OUTPUT and new.idle else new.state if is_steady else UNSTEADY
            if EDITED in (old.state, new.state) and old.state != UNSTEADY and not rewritten:
                state = EDITED
            scoring = bool(users) and all(each.scoring for each in users)
            new = Dependency(new.kind, new.name, state, scoring, rewritten, not users)
        self._by_key[key] = new
        return new != old

    @property
    def has_project(self) -> bool:
        """Releases before 0.3 recorded only what they saw being read."""
        return any(each.kind in TREES for each in self)

    def of_system(self) -> "Dependencies":
        """Those that can change an output."""
        files = (replace(each, state=OPEN, scoring=False, idle=True) if each.scoring else each for each in self)
        return Dependencies(each for each in files if each.kind == "file" or each.state != OPEN)

    def without_rewritten(self) -> "Dependencies":
        """Those that running the system again leaves as they are."""
        return Dependencies(replace(each, state=OUTPUT) if each.rewritten else each for each in self)

    def find(self, kind: str, name: str) -> Dependency | None:
        return self._by_key.get((kind, name))
