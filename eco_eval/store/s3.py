"""A store under an S3 prefix."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from eco_eval.store.base import Append, Store, check_key
from eco_eval.store.s3_bucket import Bucket, Connect, connect_with_boto3, split_url
from eco_eval.store.s3_journal import PartWriter
from eco_eval.store.s3_lease import Lease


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
