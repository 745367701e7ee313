"""Calls an MCP server with the official client, and prints what it listed and answered.

Usage: client.py CALLS COMMAND...
CALLS is a JSON list of [tool, arguments] pairs. The server gets this process's environment.
"""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.types import TextContent

Call = tuple[str, dict[str, object]]


async def converse(calls: list[Call], command: list[str]) -> dict[str, object]:
    server = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    async with stdio_client(server) as (read, write), ClientSession(read, write) as session:
        await session.initialize()
        listed = await session.list_tools()
        answers: list[dict[str, object]] = []
        for tool, arguments in calls:
            result = await session.call_tool(tool, arguments)
            texts = [part.text for part in result.content if isinstance(part, TextContent)]
            answers.append({"failed": result.is_error, "text": "".join(texts)})
    tools = [tool.model_dump(mode="json", by_alias=True) for tool in listed.tools]
    return {"tools": tools, "answers": answers}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(converse(json.loads(sys.argv[1]), sys.argv[2:]))))
