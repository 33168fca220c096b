"""What a run depended on, as it is stored with the run."""

from collections.abc import Iterable, Iterator

import msgspec

from eco_eval.dependencies.trail import Kind

UNSTEADY = "unsteady"
"""The state of something that changed while the run was using it. No present state is equal to it."""
OUTPUT = "output"
"""The state of a file that the run only wrote, such as a log. It is listed so that it is not taken for a new file."""


class Dependency(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that a run used."""

    kind: Kind
    name: str
    """A path starts from the ecosystem's folder, unless it lies outside the project."""
    state: str
    """A hash, a version, or the names in a listing with one on each line."""
    scoring: bool = False
    """Whether only Python scorers used it, so that a change calls for new scores and no new outputs."""
    rewritten: bool = False
    """Whether the run itself wrote it. Its state is then the one that the run left."""


class Dependencies:
    """The sum of what all the processes of a run noted, oldest first. A run of release 0.1 has none at all."""

    def __init__(self, noted: Iterable[Dependency] = ()) -> None:
        self._by_key: dict[tuple[Kind, str], Dependency] = {}
        for dependency in noted:
            self.add(dependency)

    def __iter__(self) -> Iterator[Dependency]:
        return iter(self._by_key.values())

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def add(self, new: Dependency) -> bool:
        """Add what a process noted, and say whether that was new."""
        old = self._by_key.get(key := (new.kind, new.name))
        if old:
            rewritten = old.rewritten or new.rewritten
            state = new.state if rewritten or new.state == old.state else UNSTEADY
            if old.state == OUTPUT:
                state = OUTPUT
            new = Dependency(new.kind, new.name, state, old.scoring and new.scoring, rewritten)
        self._by_key[key] = new
        return new != old

    def of_system(self) -> "Dependencies":
        """Those that can change an output."""
        return Dependencies(each for each in self if not each.scoring)

    def without_rewritten(self) -> "Dependencies":
        """Those that running the system again leaves as they are."""
        return Dependencies(msgspec.structs.replace(each, state=OUTPUT) if each.rewritten else each for each in self)

    def outputs(self) -> set[str]:
        """The names of the files that the run wrote."""
        return {each.name for each in self if each.rewritten}

    def find(self, like: Dependency) -> Dependency | None:
        return self._by_key.get((like.kind, like.name))
