"""An agent on Amazon Bedrock AgentCore Runtime."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import msgspec
from pydantic import AfterValidator, Field

from eco_eval.errors import CallFailed, CannotMeasure
from eco_eval.golden.case import Case
from eco_eval.providers.pacer import Pacer
from eco_eval.providers.session import Session
from eco_eval.secrets import expand
from eco_eval.spec.models import check_url
from eco_eval.targets.base import Call, Context, Target, Timed, short_form
from eco_eval.targets.conversation import question_of
from eco_eval.targets.exchange import Exchange, settings_in, unsent_faults
from eco_eval.targets.reply import Received, receive

AWS_IS_BUSY = (409, 429, 500, 503)
"""The agent's own failure is a 424, which another try would hide."""


class Runtime(Exchange):
    """Which agent to invoke."""

    arn: str = Field(min_length=1)
    """The agent runtime's ARN. May hold `${VARIABLE}`."""
    qualifier: str = "DEFAULT"
    """The name of the runtime's endpoint."""
    region: str | None = None
    """By default, the ARN's."""
    endpoint_url: Annotated[str, AfterValidator(check_url)] | None = None
    """For a VPC endpoint."""
    requests_per_minute: float | None = Field(None, gt=0)

    def request(self, inputs: dict[str, Any], context: Context) -> bytes:
        payload = self.payload(inputs, context)
        # Agents built with AWS's SDK conventionally read `prompt`.
        if self.body is None and (question := question_of(inputs)) is not None:
            payload["prompt"] = question
        return msgspec.json.encode(payload)


class AgentCoreTarget(Target):
    """Each call or conversation has a session of its own, so that no case sees another's turns."""

    agentcore: Annotated[Runtime, short_form("arn", Runtime)]

    @property
    def is_remote(self) -> bool:
        return True

    def connect(self, session: Session) -> Call:
        from eco_eval.providers.aws import aws_failures, open_aws

        runtime, arn = self.agentcore, expand(self.agentcore.arn)
        region = runtime.region or (arn.split(":")[3] if arn.count(":") >= 5 else None)
        client = open_aws("bedrock-agentcore", region, runtime.endpoint_url, session)
        pacer = Pacer(arn, session, "target", runtime.requests_per_minute)
        invoked: set[str] = set()

        def invoke(payload: bytes, address: dict[str, str]) -> Received:
            invoked.add(address["runtimeSessionId"])
            started = time.monotonic()
            with aws_failures(arn, session.timeout, AWS_IS_BUSY):
                reply = client.invoke_agent_runtime(payload=payload, contentType="application/json", **address)
            with reply["response"] as body:
                pieces = iter(lambda: body.read1(2**16, decode_content=True), b"")
                return receive(body.headers, pieces, started, session.timeout)

        def stop(address: dict[str, str]) -> None:
            """Stops a session once, and only if it was begun."""
            if address["runtimeSessionId"] not in invoked:
                return
            invoked.remove(address["runtimeSessionId"])
            try:
                with aws_failures(arn, session.timeout):
                    client.stop_runtime_session(**address)
            except (CallFailed, CannotMeasure):
                pacer.note(
                    "Some agent sessions could not be stopped. They count against the quota until they time out."
                )

        def call(inputs: dict[str, Any], context: Context) -> Timed:
            address = {"agentRuntimeArn": arn, "qualifier": runtime.qualifier, "runtimeSessionId": context.session}
            payload = runtime.request(inputs, context)
            with ExitStack() as after_this_call:
                closing = context.conversation.closing if context.conversation else after_this_call
                closing.callback(stop, address)
                return runtime.read(*pacer.call(lambda: invoke(payload, address)), pacer.note)

        return call

    def identity(self, folder: Path) -> Any:
        runtime = self.agentcore
        written = runtime.model_dump(exclude={"requests_per_minute"}, exclude_defaults=True)
        return ["agentcore", written, settings_in([runtime.arn, runtime.body])]

    def serving_faults(self, serving: dict[str, Any]) -> Iterator[str]:
        body = self.agentcore.body
        return unsent_faults(serving, "{context}" if body is None else body, self.unsent)

    def case_faults(self, case: Case, serving: dict[str, Any]) -> Iterator[str]:
        return self.agentcore.faults(case, serving)
