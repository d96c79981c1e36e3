"""The classes that JSON lacks, as arguments, results and state."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from toolcell import state, tool
from toolcell._errors import explain
from toolcell._hints import shape_of
from toolcell._json import dumps
from toolcell.testing import Harness

DAY = date(2026, 1, 31)
ID = "12345678-1234-5678-1234-567812345678"


@dataclass(frozen=True)
class Payment:
    day: date
    amount: Decimal


CASES = [
    (datetime, datetime(2026, 1, 31, 9, 30, tzinfo=UTC), "2026-01-31T09:30:00+00:00"),
    (datetime, datetime(2026, 1, 31, 9, 30, 0, 5), "2026-01-31T09:30:00.000005"),
    (date, DAY, "2026-01-31"),
    (time, time(9, 30), "09:30:00"),
    (Decimal, Decimal("19.90"), "19.90"),
    (Decimal, Decimal("-1E+30"), "-1E+30"),
    (UUID, UUID(ID), ID),
    (bytes, b"\xff\x00", "/wA="),
    (set[int], {10, 9, -1}, [-1, 9, 10]),
    (frozenset[str], frozenset("cab"), ["a", "b", "c"]),
    (set, {1, "a", None}, ["a", 1, None]),
    (Payment, Payment(DAY, Decimal(2)), {"day": "2026-01-31", "amount": "2"}),
]


def run(cell, action):
    return cell.call(tool(name="probe", writes=["session:*"])(action))


@pytest.mark.parametrize(("hint", "value", "data"), CASES)
def test_converts_an_argument_and_a_result(hint, value, data):
    @tool
    def echo(given: hint) -> hint:
        assert (type(given), given) == (type(value), value)
        return given

    assert Harness().call(echo, given=data) == data
    assert Harness().call(echo, given=value) == data


@pytest.mark.parametrize(("hint", "value", "data"), CASES)
def test_converts_state_by_its_default_or_its_hint(hint, value, data):
    def read():
        assert state.session.get("it", hint=hint) == value
        assert state.session.get("it", default=value) == value

    cell = Harness()
    run(cell, lambda: state.session.set("it", value))
    assert cell.state == {"session:it": data}
    run(cell, read)


def test_edits_a_set_and_a_decimal():
    def pay():
        with state.session.edit("days", set(), hint=set[date]) as days:
            days.add(DAY)
        state.session.edit("total", Decimal(0), lambda total: total + Decimal("0.1"))

    cell = Harness()
    for _ in range(3):
        run(cell, pay)
    assert cell.state == {"session:days": ["2026-01-31"], "session:total": "0.3"}


def test_names_the_key_that_does_not_fit():
    with pytest.raises(TypeError, match="`session:it` does not fit its hint: expected a date"):
        run(Harness({"it": 1}), lambda: state.session.get("it", hint=date))


def test_gives_the_schemas():
    assert shape_of(datetime).schema == {"type": "string", "format": "date-time"}
    assert shape_of(bytes).schema == {"type": "string", "contentEncoding": "base64"}
    assert shape_of(set[UUID]).schema == {
        "type": "array",
        "items": {"type": "string", "format": "uuid"},
        "uniqueItems": True,
    }


@pytest.mark.parametrize(
    ("hint", "data", "message"),
    [
        (date, "31/01/2026", "expected a date such as 2026-01-31, got '31/01/2026'"),
        (datetime, 0, "expected a date and time"),
        (Decimal, "NaN", "expected a decimal"),
        (Decimal, "1e" + "9" * 30, "expected a decimal"),
        (Decimal, 1.5, "expected a decimal in a string"),
        (UUID, "1234", "expected a UUID"),
        (bytes, "é!", "expected base64"),
        (set, [[1]], "expected items that a set can hold"),
    ],
)
def test_says_what_it_expected(hint, data, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        shape_of(hint).load(data)


def test_a_union_takes_the_first_choice_that_fits():
    load = shape_of(date | datetime | str).load
    values = [DAY, datetime(2026, 1, 31, 9), "soon"]
    assert [load(data) for data in json.loads(dumps(values))] == values


def test_refuses_a_decimal_that_is_not_a_number():
    with pytest.raises(ValueError, match="`NaN` is not a number"):
        dumps(Decimal("NaN"))


def test_the_model_is_told_plainly_of_an_argument_that_cannot_be_converted():
    @tool
    def book(day: date) -> None: ...

    with pytest.raises(TypeError) as raised:
        Harness().call(book, day="tomorrow")
    expected = "invalid arguments: `day`: expected a date such as 2026-01-31, got 'tomorrow'"
    assert explain(raised.value) == expected
