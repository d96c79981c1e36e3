"""An MCP server that lists its tools in the way that its argument names."""

import json
import sys
from typing import Any

WAY = sys.argv[1]


def tools(*numbers: int, description: str = "") -> list[dict[str, Any]]:
    same = {"description": description, "inputSchema": {"type": "object"}}
    return [{"name": f"tool_{number}"} | same for number in numbers]


def page(cursor: str | None) -> dict[str, Any]:
    number = int(cursor or 0)
    following = {"nextCursor": str(number + 1)}
    match WAY:
        case "endless":
            return {"tools": tools(number)} | following
        case "many":
            return {"tools": tools(*range(number * 400, (number + 1) * 400))} | following
        case "long":
            return {"tools": tools(number, description="x" * 400_000)} | following
        case "empty cursor ends":
            return {"tools": tools(number), "nextCursor": "" if number else "1"}
        case _:
            return {"tools": tools(0), "nextCursor": ""} if cursor is None else {"tools": tools(1)}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    if request["method"] == "initialize":
        revision = "2099-01-01" if WAY == "future" else "2025-11-25"
        info = {"name": "lister", "version": "1"}
        return {"result": {"protocolVersion": revision, "capabilities": {}, "serverInfo": info}}
    if WAY == "none":
        return {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "tools/call":
        return {"result": {"content": [{"type": "text", "text": request["params"]["name"]}]}}
    return {"result": page(request.get("params", {}).get("cursor"))}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer(request)), flush=True)
