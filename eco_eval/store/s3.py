"""A store under an S3 prefix. S3 can neither append nor lock, so journals and locks are built on whole objects."""

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from eco_eval.errors import StoreError
from eco_eval.store.base import Append, Store, check_key
from eco_eval.store.s3_bucket import Bucket, Connect, connect_with_boto3, split_url

FLUSH_SECONDS = 1.0
PART_BYTES = 8 * 2**20
LEASE_SECONDS = 15.0
RENEWALS_PER_LEASE = 5
LONGEST_PAUSE = 1.0
_FREE = b" free"


class S3Store(Store):
    """Keeps each key as an object below the URL's path. Names that start with a dot are never listed."""

    def __init__(self, url: str, connect: Connect = connect_with_boto3) -> None:
        self.url = url.rstrip("/")
        bucket, path = split_url(url)
        self._bucket = Bucket(bucket, connect)
        self._root = f"{path.rstrip('/')}/" if path.strip("/") else ""
        self._leases: list[Lease] = []

    def read(self, key: str) -> bytes:
        return self._bucket.get(self._object(key)).content

    def write(self, key: str, content: bytes) -> None:
        self._confirm_locks()
        self._bucket.put(self._object(key), content)

    def exists(self, key: str) -> bool:
        return self._bucket.exists(self._object(key))

    def versions(self, prefix: str) -> dict[str, str]:
        folder = self._folder(prefix)
        return {
            key.removeprefix(self._root): etag
            for key, etag in sorted(self._bucket.etags(folder).items())
            # Consoles mark a folder with an empty object whose name ends in a slash.
            if not key.endswith("/") and "/." not in "/" + key.removeprefix(folder)
        }

    def delete(self, key_or_prefix: str) -> None:
        keys = list(self._bucket.etags(self._folder(key_or_prefix)))
        if key_or_prefix and self.exists(key_or_prefix):
            keys.append(self._object(key_or_prefix))
        self._confirm_locks()
        self._bucket.delete(keys)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with Lease(self._bucket, self._object(f".locks/{name}.lock")) as lease:
            self._leases.append(lease)
            try:
                yield
            finally:
                self._leases.remove(lease)

    def _segment(self, key: str, header: bytes) -> AbstractContextManager[Append]:
        return PartWriter(self.write, key, header)

    def _confirm_locks(self) -> None:
        """A holder that was paused, or cut off, may have been replaced: it must not write."""
        for lease in list(self._leases):
            lease.renew()

    def _object(self, key: str) -> str:
        return self._root + check_key(key)

    def _folder(self, prefix: str) -> str:
        return self._object(prefix) + "/" if prefix else self._root


class PartWriter:
    """Uploads a journal's new lines as a numbered part every second, which is all that a killed process can lose."""

    def __init__(self, write: Callable[[str, bytes], None], key: str, header: bytes) -> None:
        self._write = write
        self._stem = key.removesuffix(".jsonl")
        self._header = header
        self._parts = 0
        self._pending = bytearray()
        self._failure: StoreError | None = None
        self._adding, self._uploading = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self._flusher = threading.Thread(target=self._keep_flushing, daemon=True)

    def __enter__(self) -> Append:
        self._flusher.start()
        return self._append

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._closed.set()
        self._flusher.join()
        self._flush()
        if self._failure and failure is None:
            raise self._failure

    def _append(self, lines: bytes) -> None:
        with self._adding:
            if self._closed.is_set():
                raise StoreError(f"Cannot write {self._stem}: the journal is closed.")
            self._pending += lines
        if len(self._pending) > PART_BYTES:
            self._flush()
        if self._failure:
            raise self._failure

    def _keep_flushing(self) -> None:
        while not self._closed.wait(FLUSH_SECONDS) and not self._failure:
            self._flush()

    def _flush(self) -> None:
        with self._uploading:
            lines = bytes(self._pending)
            if not lines:
                return
            self._parts += 1
            try:
                self._write(f"{self._stem}.{self._parts:08}.jsonl", self._header + lines)
            except StoreError as error:
                # The lines stay pending, and go to the same part if closing gets another chance.
                self._failure, self._parts = error, self._parts - 1
                return
            with self._adding:
                del self._pending[: len(lines)]


class Lease:
    """One hold on a lock. Its holder keeps rewriting an object, and others take the lock over once that stops.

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
