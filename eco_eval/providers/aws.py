"""A boto3 client that leaves retries to the pacer, and fails as every other client does."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.providers.failures import (
    KEY_ADVICE,
    PASSING,
    Dropped,
    Rejected,
    Throttled,
    TimedOut,
    Unreachable,
    excerpt,
    status_failure,
)
from eco_eval.providers.session import Session

ADVICE = {
    401: KEY_ADVICE,
    402: "Check the account's service quotas.",
    403: "Check the AWS credentials, and what they may invoke.",
    404: "Check the name or ARN, and the region.",
}


def open_aws(service: str, region: str | None, endpoint_url: str | None, session: Session) -> Any:
    """Safe to call from many threads."""
    config = Config(
        retries={"total_max_attempts": 1},
        connect_timeout=min(session.timeout, 5),
        read_timeout=session.timeout,
        max_pool_connections=session.concurrency,
    )
    try:
        client = boto3.Session().client(service, region_name=region, endpoint_url=endpoint_url, config=config)
    except exceptions.BotoCoreError as error:
        raise BadInput(f"Cannot use {service}: {error} Check `region` and the AWS configuration.") from None
    session.closing.callback(client.close)
    return client


@contextmanager
def aws_failures(where: str, timeout: float, passing: Collection[int] = PASSING) -> Iterator[None]:
    """Translate botocore's errors."""
    try:
        yield
    except exceptions.ClientError as error:
        if error.response.get("Error", {}).get("Code") == "ThrottlingException":
            raise Throttled(excerpt(str(error))) from None
        reply = error.response["ResponseMetadata"]
        raise status_failure(
            where, reply["HTTPStatusCode"], reply["HTTPHeaders"], str(error), passing, ADVICE
        ) from None
    except exceptions.ReadTimeoutError:
        raise TimedOut(timeout) from None
    except exceptions.ConnectionError as error:
        raise Unreachable(excerpt(str(error))) from None
    except (exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise Dropped(excerpt(str(error))) from None
    except exceptions.ParamValidationError as error:
        raise Rejected(excerpt(str(error))) from None
    except exceptions.BotoCoreError as error:
        raise CannotMeasure(f"Cannot call {where}: {excerpt(str(error))}\n{ADVICE[403]}") from None
