"""Run these with `pytest`. They need no build."""

from toolcell.testing import Harness
from tools import count


def test_adds_to_what_is_there():
    cell = Harness({"session:count": 2})
    assert cell.call(count, by=3) == 5
    assert cell.state == {"session:count": 5}
