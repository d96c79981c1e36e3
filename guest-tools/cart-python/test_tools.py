import pytest

from toolcell import ToolError
from toolcell.testing import Harness
from tools import add_item, clear_cart, remove_item, view_cart


def test_adds_to_what_is_there():
    cell = Harness({"session:cart": {"apple": 1}})
    cell.call(add_item, item="apple")
    cell.call(add_item, item="pear", quantity=3)
    assert cell.call(view_cart) == {"apple": 2, "pear": 3}


@pytest.mark.parametrize(("quantity", "left"), [(1, {"apple": 2}), (3, {}), (5, {}), (None, {})])
def test_removes_some_of_an_item_or_all_of_it(quantity, left):
    cell = Harness({"session:cart": {"apple": 3}})
    assert cell.call(remove_item, item="apple", quantity=quantity) == left


def test_cannot_remove_what_is_not_there():
    with pytest.raises(ToolError, match="pear is not in the cart"):
        Harness().call(remove_item, item="pear")


def test_clearing_deletes_the_key():
    cell = Harness({"session:cart": {"apple": 1}})
    assert cell.call(clear_cart) == {}
    assert cell.state == {}
