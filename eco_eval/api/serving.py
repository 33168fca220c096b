"""What an application calls to follow promotions and rollbacks. It needs the store alone: no MLflow, no Dagster."""

import copy
import logging
import time
from typing import Any

from eco_eval.errors import BadInput, EcoEvalError, NotPromoted
from eco_eval.promotion.ledger import STAGES, Release, read_ledger
from eco_eval.store.project import Project


def config(name: str, stage: str = "prod") -> dict[str, Any]:
    """The serving config of the version that is in this stage now."""
    return _holder(name, stage).serving


def _holder(name: str, stage: str) -> Release:
    if stage not in STAGES:
        raise BadInput(f"There is no stage {stage!r}. Choose from: {', '.join(STAGES)}.")
    store = Project.named(name).store
    if not (release := read_ledger(store, name).holder(stage)):
        missing = "no champion" if stage == "prod" else f"nothing in {stage}"
        raise NotPromoted(f"{name} has {missing} yet, in {store.url}.")
    return release


class LiveConfig:
    """Follows the promoted serving config from inside an application.

    Call `get()` in a request handler. The config is cached, and the last one is kept while the store is down.
    """

    def __init__(self, name: str, stage: str = "prod", refresh_seconds: float = 10) -> None:
        self._name, self._stage, self._refresh_seconds = name, stage, refresh_seconds
        self._held, self._read_at = _holder(name, stage), time.monotonic()

    def get(self) -> dict[str, Any]:
        if time.monotonic() - self._read_at >= self._refresh_seconds:
            self._read_at = time.monotonic()
            try:
                self._held = _holder(self._name, self._stage)
            except EcoEvalError as error:
                logging.getLogger("eco_eval").warning("Keeping the last serving config: %s", error)
        return copy.deepcopy(self._held.serving)

    @property
    def release(self) -> str:
        """The model version whose config `get` last gave. Record it with each request, to compare releases."""
        return str(self._held.version)
