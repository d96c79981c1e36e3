"""The plugin that made the calls in these fixtures."""

import random
import time
from typing import Any

from toolcell import Refusal, ToolError, http, state, tool

SITE = "http://127.0.0.1:8799"
PIXEL = "R0lGODlhAQABAIAAAAAAAAAAACwAAAAAAQABAAACAkQBADs="


@tool(writes=["session:n", "run:n"])
def count() -> list[int]:
    """Add 1 to the session's number and to the run's."""
    return [scope.edit("n", 0, lambda n: n + 1) for scope in (state.session, state.run)]


@tool(reads=["app:catalog", "user:*"], writes=["session:*", "user:id", "app:total"])
def remember() -> dict[str, Any]:
    """Use keys in each way that a trace records."""
    state.session.set("log", ["more"])
    state.session.set("profile", {"name": "Ada"})
    state.session.delete("gone")
    state.user.set("id", 2**64 + 1)
    state.app.set("total", 1)
    try:
        state.app.get("not-granted")
    except Refusal as refusal:
        print(refusal.kind)
    return {
        "items": len(state.app.get("catalog")),
        "keys": state.user.keys(),
        "nickname": state.user.get("nickname"),
        "random": random.randrange(1000),
        "times": [time.time_ns(), time.monotonic_ns()],
    }


@tool(writes=["session:*"])
def fail() -> None:
    """Fail after three writes."""
    state.session.set("lost", 1)
    state.session.set("large", "x" * 20_000)
    state.session.delete("n")
    raise ToolError("no")


@tool
def camera() -> dict[str, Any]:
    """Take two pictures, of which the second is cut short."""
    pictures = [PIXEL, PIXEL[:40]]
    return {"content": [{"type": "image", "data": p, "mimeType": "image/gif"} for p in pictures]}


@tool(origins=[SITE], writes=["session:paid"])
def pay(cents: int) -> int:
    """Pay, once a person agrees."""
    http.post(f"{SITE}/pay", json={"cents": cents, "note": state.call.get("note")})
    return state.session.edit("paid", 0, lambda paid: paid + cents)


@tool(writes=["session:paid"])
def refund(cents: int) -> str:
    """Refund, once a person agrees."""
    state.session.edit("paid", 0, lambda paid: paid - cents)
    return "refunded"


@tool(origins=[SITE], writes=["session:audited"])
def audit(message: str) -> dict[str, str] | None:
    """Report, change or refuse a message."""
    if "forbidden" in message:
        return {"reject": "not that"}
    if "audited" not in message:
        return None
    http.post(f"{SITE}/audit", body=message)
    state.session.set("audited", True)
    return {"replace": message.upper()}


@tool(origins=[SITE])
def reserve() -> None:
    """Have an effect before a payment waits."""
    http.post(f"{SITE}/reserve")
    state.call.set("note", "reserved")


@tool
def label(args: dict[str, str]) -> dict[str, Any]:
    """Put a comment at the end of a script."""
    state.call.set("labelled", True)
    return {"replace": {"code": args["code"] + " # checked"}}


@tool
def shorten() -> dict[str, Any]:
    """Replace a result."""
    return {"replace": {"remembered": True}}
