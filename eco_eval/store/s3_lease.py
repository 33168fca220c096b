"""A lock on S3. Its holder keeps rewriting an object, and others take the lock over once that stops."""

import random
import threading
import time
import uuid
from contextlib import suppress

from eco_eval.errors import StoreError
from eco_eval.store.s3_bucket import Bucket

LEASE_SECONDS = 15.0
RENEWALS_PER_LEASE = 5
LONGEST_PAUSE = 1.0
_FREE = b" free"


class Lease:
    """One hold on a lock.

    Every write is conditional on the last ETag. Each waiter times for itself how long the object has not changed, so
    the machines' clocks need not agree.
    """

    def __init__(self, bucket: Bucket, key: str) -> None:
        self._bucket = bucket
        self._key = key
        self._holder = uuid.uuid4().hex.encode()
        self._etag: str | None = None
        self._turn = threading.Lock()
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> "Lease":
        self._acquire()
        self._renewer.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        # A lock that cannot be released frees itself.
        with self._turn, suppress(StoreError):
            self._replace(self._holder + _FREE)
        if self._etag is None and failure is None:
            raise self._lost()

    def renew(self) -> None:
        """Start a full lease from now, or raise if another holder has taken over."""
        with self._turn:
            if not self._released.is_set():
                self._replace(self._claim())
            if self._etag is None:
                raise self._lost()

    def _acquire(self) -> None:
        watched, since, pause = None, time.monotonic(), 0.02
        while True:
            found = self._bucket.find(self._key)
            if (etag := found.etag if found else None) != watched:
                watched, since = etag, time.monotonic()
            if found is None or found.content.endswith(_FREE) or time.monotonic() - since > LEASE_SECONDS:
                self._etag = self._bucket.swap(self._key, claim := self._claim(), etag)
                if self._etag:
                    break
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, LONGEST_PAUSE)
        if self._bucket.put_if(self._key, claim, None):
            raise StoreError(
                f"Cannot lock {self._bucket.url(self._key)}: this server ignores conditional writes. Upgrade it."
            )

    def _replace(self, content: bytes) -> None:
        while self._etag and not (written := self._bucket.put_if(self._key, content, self._etag)):
            # An earlier write of ours may have got through unanswered.
            found = self._bucket.find(self._key)
            self._etag = found.etag if found and found.content.startswith(self._holder) else None
        self._etag = self._etag and written

    def _claim(self) -> bytes:
        """New each time, because an ETag is a hash of the content."""
        return self._holder + b" " + uuid.uuid4().hex.encode()

    def _keep_renewing(self) -> None:
        while self._etag and not self._released.wait(LEASE_SECONDS / RENEWALS_PER_LEASE):
            with suppress(StoreError):
                self.renew()

    def _lost(self) -> StoreError:
        return StoreError(
            f"Lost the lock {self._bucket.url(self._key)}: it was not renewed for {LEASE_SECONDS:g} s, "
            "and another process took over. Run the command again."
        )
