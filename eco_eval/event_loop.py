"""The event loop on which users' async functions run."""

import threading
from collections.abc import Awaitable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


@cache
def event_loop() -> "AbstractEventLoop":
    """One loop for the process, since async clients belong to the loop that first used them."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def wait_for(awaitable: Awaitable[Any]) -> Any:
    """Its result, for a thread that is not async itself."""
    import asyncio

    return asyncio.run_coroutine_threadsafe(asyncio.wait_for(awaitable, None), event_loop()).result()
