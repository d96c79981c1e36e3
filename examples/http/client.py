"""Streams a run from `toolcell serve`, then approves a call. It needs only the standard library.

toolcell -a examples/shop/agent.toml serve
python3 examples/http/client.py [URL]
"""

import json
import os
import sys
import uuid
from collections.abc import Iterator
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

SERVER = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8700"


def events(path: str, body: dict[str, str]) -> Iterator[tuple[str, Any]]:
    """Posts to the server, and yields the name and data of each event that it answers with."""
    headers = {"Content-Type": "application/json", "Accept": "text/event-stream"}
    if token := os.environ.get("TOOLCELL_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    try:
        response = urlopen(Request(SERVER + path, json.dumps(body).encode(), headers))
    except HTTPError as refusal:
        raise RuntimeError(json.load(refusal)["error"]["message"]) from None
    with response:
        name = ""
        for line in response:
            field, _, value = line.decode().partition(":")
            if field == "event":
                name = value.strip()
            elif field == "data":
                yield name, json.loads(value)


def stream(path: str, body: dict[str, str]) -> Any:
    """Prints a run as it goes on, and returns it once it completes or waits."""
    for name, data in events(path, body):
        if name == "text":
            print(data["text"], end="", flush=True)
        elif name == "call_finished":
            print(f"[{data['tool']}: {'ok' if data['ok'] else data['error']['message']}]")
        elif name in ("done", "error"):
            if "error" in data:
                raise RuntimeError(data["error"]["message"])
            if data["status"] == "completed":
                print()
            return data
    raise RuntimeError("the stream ended before the run did")


session = f"/v1/sessions/{uuid.uuid4()}"
stream(f"{session}/runs", {"message": "Add 2 apples to my cart."})

run = stream(f"{session}/runs", {"message": "Clear my cart."})
while run["status"] == "waiting":
    call = run["pending"][0]
    # An application would show the tool and its arguments to a person here.
    print(f"[approving {call['tool']}]")
    run = stream(f"{session}/resume", {"approve": call["id"]})
