"""A script that another framework's model writes."""

import json

import pytest
from loops import LOOPS, Agno, AgnoAsync, LangChain, LangGraphAsync, LlamaIndex
from servers import plan

from toolcell import tool


def script(*lines):
    return "run_python", {"code": "\n".join(lines)}


@tool(read_only=True)
def in_season() -> list[str]:
    """List the fruit that is in season."""
    return ["apple", "pear"]


@pytest.mark.parametrize("loop_type", LOOPS, ids=lambda loop: loop.__name__)
def test_a_script_is_one_transaction_and_can_call_a_trusted_tool(loop_type, make, model):
    agent = make(code={"hide": True}, tools=[in_season])
    assert [info.name for info in agent.tools] == ["run_python"]
    fill = script("for item in in_season(): add_item(item)", "len(view_cart())")
    filled, failed = loop_type(agent, model).say([fill], [script("add_item('fig')", "1 / 0")])

    assert json.loads(filled) == {"value": 2, "printed": ""}
    assert "ZeroDivisionError" in failed
    assert 'rolled back:\n  1. add_item {"item":"fig"}' in failed
    assert agent.session("s1").get("cart") == {"apple": 1, "pear": 1}


REMOVALS = script(
    "for item in ['apple', 'pear']:",
    "    add_item(item, 2)",
    "    try: remove_item(item, 1)",
    "    except ToolError as error: print(error.kind, end='')",
    "view_cart()",
)


@pytest.mark.parametrize("loop_type", [LangChain, LangGraphAsync, LlamaIndex])
def test_each_approval_of_a_script_is_a_question_of_its_own(loop_type, make, model):
    shown = []

    def person(tool, args):
        shown.append((tool, args))
        return {"approve": args["item"] == "apple"}

    [result] = loop_type(make(code={}), model).say([REMOVALS], person=person)
    assert shown == [("remove_item", {"item": item, "quantity": 1}) for item in ("apple", "pear")]
    assert json.loads(result) == {"value": {"apple": 1, "pear": 2}, "printed": "rejected"}


def continue_scripts(model, copy=lambda args: args):
    """Has the model do as a waiting script's result says, with its arguments as `copy` gives."""
    follow_plan = model.answer

    def answer(messages):
        latest = messages[-1]["content"]
        if messages[-1]["role"] != "tool":
            return follow_plan(messages)
        if "call `continue_python`" not in latest:
            return {"role": "assistant", "content": json.dumps([latest])}
        args = copy(json.loads(latest.splitlines()[-1]))
        return follow_plan([{"role": "user", "content": plan([("continue_python", args)])}])

    model.answer = answer


@pytest.mark.parametrize("loop_type", [Agno, AgnoAsync])
def test_agno_confirms_each_call_of_a_script(loop_type, make, model):
    shown = []

    def person(tool, args):
        shown.append((tool, args["tool"], args["args"]["item"]))
        if len(shown) == 1:
            return {"approve": True}
        return {"approve": args | {"args": {"item": "pear", "quantity": 2}}}

    continue_scripts(model)
    [result] = loop_type(make(code={"hide": True}), model).say([REMOVALS], person=person)
    assert shown == [("continue_python", "remove_item", item) for item in ("apple", "pear")]
    assert '"value":{"apple":1}' in result


def test_a_script_whose_call_agno_rejects_goes_no_further(make, model):
    agent = make(code={})
    continue_scripts(model)
    [result] = Agno(agent, model).say([REMOVALS], person=lambda *shown: {"reject": "I want it"})
    assert "I want it" in result
    assert agent.session("s1").get("cart") == {"apple": 2}


def test_a_ticket_approves_only_the_question_and_the_tool_that_it_was_given_for(make, model):
    agent = make(code={})
    given = []

    def copy_badly(args):
        given.append(args)
        other_tool = given[0] | {"tool": "view_cart"}
        other_script = args | {"ticket": "x" + args["ticket"]}
        return [other_tool, given[0], given[0], other_script][len(given) - 1]

    def person(tool, args):
        carts.append(agent.session("s1").get("cart"))
        return {"approve": True}

    carts = []
    continue_scripts(model, copy_badly)
    [result] = Agno(agent, model).say([REMOVALS], person=person)
    assert "no script in this conversation has that `ticket`" in result
    after_one = {"apple": 1, "pear": 2}
    assert carts == [{"apple": 2}, {"apple": 2}, after_one, after_one]
    assert agent.session("s1").get("cart") == after_one


def test_without_script_approvals_agno_rejects_a_scripts_call(make, model):
    [result] = Agno(make(code={"hide": True}), model, script_approvals=False).say([REMOVALS])
    assert json.loads(result) == {"value": {"apple": 2, "pear": 2}, "printed": "rejected" * 2}
    assert list(model.offered()) == ["run_python"]
