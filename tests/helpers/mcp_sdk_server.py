"""An MCP server on the official Python SDK."""

from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("sdk")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def picture() -> Image:
    return Image(data=b"pixels", format="png")


@server.tool()
def refuse() -> str:
    raise ToolError("not today")


@server.tool()
async def hang(context: Context) -> str:
    try:
        await context.report_progress(1, 2, "halfway")
        await anyio.sleep_forever()
    finally:
        Path("cancelled").touch()


server.run()
