"""A server made with the official SDK, which refuses `initialize` and so has only the new protocol.

With a port as its argument it speaks HTTP, and otherwise it uses standard input and output.
"""

import json
import os
import sys
from typing import Any

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import JSONResponse

server = MCPServer("newest")


@server.tool()
def revision(context: Context) -> str:
    """Says which revision of the protocol the call came in."""
    return context.request_context.protocol_version


@server.tool()
async def grow(context: Context) -> None:
    """Adds a tool, and tells those who listen."""
    server.add_tool(lambda: "Hello.", name="grown")
    await context.notify_tools_changed()


def refusal(request: dict[str, Any]) -> dict[str, Any]:
    error = {"code": -32601, "message": "there is no initialize"}
    return {"jsonrpc": "2.0", "id": request["id"], "error": error}


def serve_http(port: int) -> None:
    inner = server.streamable_http_app()

    async def app(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "http" and b"mcp-protocol-version" not in dict(scope["headers"]):
            await JSONResponse(refusal({"id": None}), 400)(scope, receive, send)
        else:
            await inner(scope, receive, send)

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


def serve_stdio() -> None:
    """Looks at the first request, and passes everything but an `initialize` on to the SDK."""
    first = sys.stdin.buffer.raw.readline()
    request = json.loads(first)
    if request["method"] == "initialize":
        print(json.dumps(refusal(request)), flush=True)
        return
    reader, writer = os.pipe()
    os.write(writer, first)
    os.posix_spawnp("cat", ["cat"], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, writer, 1)])
    os.close(writer)
    os.dup2(reader, 0)
    server.run()


if len(sys.argv) > 1:
    serve_http(int(sys.argv[1]))
else:
    serve_stdio()
