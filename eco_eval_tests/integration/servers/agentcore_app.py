"""agentcore_app.py PORT MODEL_URL: a Strands agent in the AgentCore SDK's runtime app."""

import sys

import uvicorn
from bedrock_agentcore.runtime import BedrockAgentCoreApp
from starlette.responses import JSONResponse
from strands import Agent, tool
from strands.models.openai import OpenAIModel

port, model_url = sys.argv[1:]
app = BedrockAgentCoreApp()


@tool
def refund(order: int) -> str:
    """Refund an order."""
    return "Refunded."


async def text_of(events):
    async for event in events:
        if "data" in event:
            yield event["data"]


@app.entrypoint
def invoke(payload):
    model = OpenAIModel(client_args={"base_url": model_url, "api_key": "none", "max_retries": 0}, model_id="scripted")
    agent = Agent(model=model, tools=[refund], callback_handler=None)
    if payload["send"] == "whole":
        return {"answer": str(agent(payload["prompt"])).strip(), "messages": agent.messages}
    events = agent.stream_async(payload["prompt"])
    return events if payload["send"] == "events" else text_of(events)


async def gateway(scope, receive, send):
    """Stands in for AWS, which passes a call on to /invocations, and reports the agent's own failure as a 424."""

    async def reply(message):
        await send(message | {"status": 424} if message.get("status") == 500 else message)

    if scope["path"].endswith("/invocations"):
        await app(scope | {"path": "/invocations"}, receive, reply)
    else:
        await JSONResponse({})(scope, receive, send)


uvicorn.run(gateway, host="127.0.0.1", port=int(port), lifespan="off")
