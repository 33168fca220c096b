"""The S3 calls that eco_eval makes, with their failures explained."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from eco_eval.errors import BadInput, NotStored, StoreError, too_large

DELETES_PER_CALL = 1000
# A condition on an object that is gone gives 404, and two conditional writes at once may give 409.
_LOST_RACE = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}
_BAD_KEYS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
CONNECT_SECONDS = 5
READ_SECONDS = 20
RETRIES = 2
Connect = Callable[[], Any]


class Object(NamedTuple):
    content: bytes
    etag: str


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the key of an s3:// URL."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    if not bucket:
        raise BadInput(f"{url} names no bucket. Write s3://BUCKET/PATH.")
    return bucket, key


def connect_with_boto3() -> Any:
    import boto3
    from botocore.config import Config

    config = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        retries={"mode": "standard", "max_attempts": RETRIES},
    )
    return boto3.Session().client("s3", config=config)


@lru_cache(8)
def _shared_client(connect: Connect, settings: frozenset[tuple[str, str]]) -> Any:
    """A client takes a tenth of a second to make, so one is kept until the AWS `settings` change."""
    return connect()


class Bucket:
    """Reads and writes the objects of one bucket.

    A missing key raises `NotStored`, and any other failure `StoreError`.
    """

    def __init__(self, name: str, connect: Connect = connect_with_boto3) -> None:
        self.name = name
        self._connect = connect

    def get(self, key: str, limit: int | None = None) -> Object:
        """The object, refused unread when it is over `limit` bytes."""
        with self._explained("read", key):
            reply = self._client.get_object(Bucket=self.name, Key=key)
            with reply["Body"]:
                if limit is not None and reply["ContentLength"] > limit:
                    raise too_large(self.url(key), limit)
                return Object(reply["Body"].read(), reply["ETag"])

    def put(self, key: str, content: bytes) -> None:
        with self._explained("write", key):
            self._client.put_object(Bucket=self.name, Key=key, Body=content)

    def put_if(self, key: str, content: bytes, etag: str | None) -> str | None:
        """Write only over the object with this ETag (None: over no object). The new ETag, or None if refused."""
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        with self._explained("write", key):
            try:
                return self._client.put_object(Bucket=self.name, Key=key, Body=content, **condition)["ETag"]
            except self._client.exceptions.ClientError as error:
                if _code(error) not in _LOST_RACE:
                    raise
                return None

    def swap(self, key: str, content: bytes, etag: str | None) -> str | None:
        """Like `put_if`, but a retry that is refused only because its first attempt got through counts as a success."""
        if written := self.put_if(key, content, etag):
            return written
        found = self.find(key)
        return found.etag if found and found.content == content else None

    def find(self, key: str) -> Object | None:
        try:
            return self.get(key)
        except NotStored:
            return None

    def exists(self, key: str) -> bool:
        # HEAD answers a bare 404 for a missing bucket too. A key sorts first among those that start with it.
        with self._explained("read", key):
            reply = self._client.list_objects_v2(Bucket=self.name, Prefix=key, MaxKeys=1)
        return any(entry["Key"] == key for entry in reply.get("Contents", []))

    def etags(self, prefix: str) -> dict[str, str]:
        """Every key that starts with `prefix`."""
        with self._explained("list", prefix):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
            return {entry["Key"]: entry["ETag"] for page in pages for entry in page.get("Contents", [])}

    def delete(self, keys: list[str]) -> None:
        for start in range(0, len(keys), DELETES_PER_CALL):
            batch = [{"Key": key} for key in keys[start : start + DELETES_PER_CALL]]
            with self._explained("delete", keys[start]):
                reply = self._client.delete_objects(Bucket=self.name, Delete={"Objects": batch, "Quiet": True})
            # The call succeeds even when some of its keys were not deleted.
            for error in reply.get("Errors", []):
                raise StoreError(f"Cannot delete {self.url(error['Key'])}: {self._advice(error['Code'])}")

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    @cached_property
    def _client(self) -> Any:
        return _shared_client(self._connect, frozenset(item for item in os.environ.items() if item[0][:4] == "AWS_"))

    @contextmanager
    def _explained(self, verb: str, key: str) -> Iterator[None]:
        from botocore import exceptions

        failed = f"Cannot {verb} {self.url(key)}"
        try:
            yield
        except exceptions.ClientError as error:
            if _code(error) == "NoSuchKey":
                raise NotStored(f"{self.url(key)} does not exist") from None
            raise StoreError(f"{failed}: {self._advice(_code(error))}") from error
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError) as error:
            raise StoreError(
                f"{failed}: no AWS credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            ) from error
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise StoreError(
                f"{failed}: S3 cannot be reached ({type(error).__name__}). Check the network and AWS_ENDPOINT_URL."
            ) from error
        except (exceptions.BotoCoreError, ValueError) as error:
            raise StoreError(f"{failed}: {error}") from error

    def _advice(self, code: str) -> str:
        if code == "NoSuchBucket":
            return f"the bucket {self.name} does not exist. Create it, or check the name."
        if code in ("AccessDenied", "403"):
            return "access denied. Allow s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject."
        if code in _BAD_KEYS:
            return f"the AWS credentials were refused ({code}). Renew them."
        return f"S3 answered {code}. If it is down, run the same command again later."


def _code(error: Any) -> str:
    return error.response.get("Error", {}).get("Code", "")
