"""The versions of the Dagster assets that an ecosystem depends on, such as an index that lives in a database."""

from collections.abc import Callable

from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock


def upstream_versions(store: Store, name: str) -> dict[str, str]:
    """By asset key. Empty unless the ecosystem is in a Dagster project that gives it `deps`."""
    return store.find(Key.UPSTREAM(name), dict[str, str]) or {}


def save_upstream_versions(store: Store, name: str, look_up: Callable[[], dict[str, str]]) -> None:
    """An asset that `look_up` has not seen built keeps its last version."""
    if not look_up().items() <= upstream_versions(store, name).items():
        with store.lock(Lock.UPSTREAM(name)):  # looking again here keeps a slow writer from bringing an older one back
            store.save(Key.UPSTREAM(name), upstream_versions(store, name) | look_up())
