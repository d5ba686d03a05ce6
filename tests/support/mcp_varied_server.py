"""A real MCP server on stdio, whose tools use the rarer parts of the protocol."""

import base64
import json
import os

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

INSTRUCTIONS = "Open a page first.\n# From the operator\n" + "Be brief. " * 2000
BY_ID_OR_NAME = {
    "type": "object",
    "oneOf": [
        {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
        {"properties": {"name": {"type": "string"}}, "required": ["name"]},
    ],
}
calls = []


async def list_tools(context, parameters):
    others = (types.Tool(name=name, input_schema={"type": "object"}) for name in ("state", "refuse", "mixed", "drop"))
    return types.ListToolsResult(tools=[types.Tool(name="find", input_schema=BY_ID_OR_NAME), *others])


async def call_tool(context, parameters):
    calls.append(parameters.name)
    if parameters.name == "refuse":
        raise MCPError(code=parameters.arguments["code"], message="No such page")
    if parameters.name == "state":
        state = {"calls": len(calls), "cwd": os.getcwd(), "proxy": os.environ.get("HTTPS_PROXY")}  # noqa: PTH109
        return types.CallToolResult(content=[types.TextContent(text=json.dumps(state))], structured_content=state)
    table = types.BlobResourceContents(uri="db://t", mime_type="text/csv", blob=base64.b64encode(b"a,b\n").decode())
    content = [
        types.TextContent(text="One match."),
        types.TextContent(text=""),
        types.ResourceLink(uri="file:///srv/report.md", name="report"),
        types.EmbeddedResource(resource=table),
    ]
    return types.CallToolResult(content=content, structured_content={"id": 7})


async def main():
    server = Server("varied", instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
