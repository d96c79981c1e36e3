"""An MCP server on standard input and output, whose tools all answer with the variable `KEY`."""

import json
import os
import sys

TOOLS = [
    {"name": name, "description": "Show the key.", "inputSchema": {"type": "object"}}
    for name in ("poke", "peek", "spare")
]
TOOLS[2]["outputSchema"] = {"type": "object", "required": ["key"]}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "compat", "version": "1"},
    },
    "tools/list": {"tools": TOOLS},
    "tools/call": {"content": [{"type": "text", "text": os.environ.get("KEY", "")}]},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = RESULTS.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
