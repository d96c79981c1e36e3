"""Every keyword that the release added to the Python SDK, and the new kinds of tool and hint."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from toolcell import state, tool
from toolcell.testing import Harness

SCHEMA = {"type": "object", "properties": {"by": {"type": "integer", "minimum": 1}}}


@tool(writes=["session:*"], input_schema=SCHEMA)
async def add_up(by: int = 1) -> int:
    """Use each new way to read and edit state."""
    assert state.session.get("days", hint=list[date]) == [date(2026, 1, 1)]
    with state.session.edit("days", [], hint=list[date]) as days:
        days.append(days[0] + timedelta(days=1))
    with state.session.edit("tags", set()) as tags:
        tags.add("new")
    return state.session.edit("total", 0, change=lambda total: total + by)


@tool
def kinds(a: date, b: datetime, c: time, d: Decimal, e: UUID, f: bytes) -> list[Any]:
    """Name the class of each argument."""
    return [type(each).__name__ for each in (a, b, c, d, e, f)]


cell = Harness(state={"session:days": ["2026-01-01"]})
assert add_up.input_schema == SCHEMA
assert cell.call(add_up, by=3) == 3
assert cell.state == {
    "session:days": ["2026-01-01", "2026-01-02"],
    "session:tags": ["new"],
    "session:total": 3,
}

times = {"a": "2026-01-01", "b": "2026-01-01T00:00:00Z", "c": "12:00:00"}
named = cell.call(kinds, **times, d="1.5", e="0" * 32, f="AAAA")
assert named == ["date", "datetime", "time", "Decimal", "UUID", "bytes"]
