"""A Pydantic AI agent whose only tool is on an MCP server. `python app.py QUESTION` asks it."""

import asyncio
import sys
from pathlib import Path

from dotenv import load_dotenv
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

HERE = Path(__file__).parent
load_dotenv(HERE / ".env")
TOOLS = MCPToolset(StdioTransport(sys.executable, [str(HERE / "tools.py")]))
AGENT = Agent("openai-chat:shop", instructions=(HERE / "prompt.txt").read_text(), toolsets=[TOOLS])


async def answer(inputs):
    result = await AGENT.run(inputs["question"])
    return {"answer": result.output, "messages": result.all_messages()}


if __name__ == "__main__":
    print(asyncio.run(answer({"question": sys.argv[1]}))["answer"])
