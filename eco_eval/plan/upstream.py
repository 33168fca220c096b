"""The versions of the Dagster assets that an ecosystem depends on, such as an index that lives in a database."""

from collections.abc import Callable

from eco_eval.store import Store


def upstream_versions(store: Store, name: str) -> dict[str, str]:
    """By asset key. Empty unless the ecosystem is in a Dagster project that gives it `deps`."""
    return store.find(_key(name), dict[str, str]) or {}


def save_upstream_versions(store: Store, name: str, look_up: Callable[[], dict[str, str]]) -> None:
    """They are looked up again under the lock, so that a slow writer cannot bring an older version back."""
    if look_up() != upstream_versions(store, name):
        with store.lock(f"{name}/upstream"):
            store.save(_key(name), look_up())


def _key(name: str) -> str:
    return f"{name}/upstream.json"
