"""Lets another process follow a step's progress."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from eco_eval.errors import StoreError
from eco_eval.progress import Task, listening
from eco_eval.store import Store

SECONDS_BETWEEN_WRITES = 0.5


def progress_in_store(store: Store, key: str) -> AbstractContextManager[None]:
    """Keep the task under way at `key`, once it has lasted long enough to be worth showing."""

    @contextmanager
    def listener(task: Task) -> Iterator[None]:
        over = threading.Event()

        def publish() -> None:
            while not over.wait(SECONDS_BETWEEN_WRITES):
                with suppress(StoreError):  # the step itself will meet and report a broken store
                    store.save(key, task)

        threading.Thread(target=publish, daemon=True).start()
        try:
            yield
        finally:
            over.set()

    return listening(listener)
