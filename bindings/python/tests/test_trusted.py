"""Tools and hooks that run in the caller's process."""

import asyncio
import contextvars
import pickle
import queue
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest
from support import PATIENCE, SHOP, site

from toolcell import Agent, Refusal, Reply, ToolError, Trusted, hook, http, state, tool
from toolcell.testing import Harness


def call(function, **args):
    with Agent("a", db=":memory:", tools=[function]) as agent:
        return agent.session().call(agent.tools[0].name, args)


@tool(writes=["session:count"])
def count(by: int, then: str = "return") -> int:
    """Add to the counter.

    Args:
        by: How much.
    """
    total = state.session.edit("count", 0, lambda total: total + by)
    if then == "raise":
        raise KeyError("plan")
    if then == "refuse":
        raise ToolError("not today")
    if then == "exit":
        sys.exit(3)
    return total


def test_it_has_the_schema_that_it_has_in_a_cell():
    [info] = Agent("a", tools=[count]).tools
    assert (info.description, info.writes) == ("Add to the counter.", ["session:count"])
    assert info.input_schema["properties"]["by"] == {"type": "integer", "description": "How much."}


@pytest.mark.parametrize(
    ("then", "told", "is_logged"),
    [
        ("raise", "KeyError: 'plan'", True),
        ("refuse", "not today", False),
        ("exit", "SystemExit: 3", True),
    ],
)
def test_a_failure_keeps_no_write(then, told, is_logged, caplog):
    session = Agent("a", tools=[count]).session()
    assert session.call("count", {"by": 1}).result == 1
    assert session.call("count", {"by": 1, "then": then}).error.message == told
    assert session.get("count") == 1
    assert ("Traceback" in caplog.text) == is_logged


def test_it_reaches_only_what_it_declared():
    @tool(writes=["session:notes/*"])
    def snoop() -> list[object]:
        state.session.set("notes/a", 1)
        state.session.set("notes/b", 2)
        state.session.delete("notes/a")
        with pytest.raises(Refusal) as raised:
            state.session.get("cart")
        return [state.session.keys("notes/"), raised.value.kind]

    assert call(snoop).result == [["notes/b"], "denied"]


def test_set_goes_through_a_reducer_and_edit_does_not():
    @tool(writes=["total"])
    def both() -> int:
        state.session.set("total", 5)
        state.session.set("total", 5)
        return state.session.edit("total", 0, lambda total: total + 1)

    session = Agent("a", tools=[both], state={"session": {"total": {"reducer": "add"}}}).session()
    session.call("both")
    assert session.get("total") == 11


def test_a_result_that_is_not_json_fails_the_call():
    def odd():
        return object()

    assert "is not JSON" in call(odd).error.message


def test_calls_from_many_threads_lose_no_update():
    @tool(writes=["app:count"])
    def bump() -> int:
        return state.app.edit("count", 0, lambda total: total + 1)

    agent = Agent("a", tools=[bump])
    with ThreadPoolExecutor(8) as threads:
        totals = threads.map(lambda _: agent.session().call("bump").result, range(40))
    assert sorted(totals) == list(range(1, 41))


def test_it_has_its_callers_loop_and_context_variables():
    request = contextvars.ContextVar("request")

    async def on_loop() -> list[object]:
        await asyncio.sleep(0)
        state.call.set("request", request.get())
        return [id(asyncio.get_running_loop()), state.call.get("request")]

    def on_thread() -> str:
        return request.get()

    class Caller:
        name = "caller"

        def reply(self, request, on_text):
            if request.messages[-1].role == "tool":
                return Reply("Done.")
            return Reply(calls=Reply.call("on_loop").calls + Reply.call("on_thread").calls)

    session = Agent("a", model=Caller(), tools=[on_loop, on_thread]).session()

    async def handle(name):
        request.set(name)
        run = await session.arun("Go.")
        direct = await session.acall("on_loop")
        expected = [id(asyncio.get_running_loop()), name]
        assert [call.result for call in run.calls] == [expected, name]
        assert direct.result == expected

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: asyncio.run(handle(name)), "abcd"))


def test_a_blocking_caller_gives_coroutines_one_lasting_loop():
    loops = []

    async def note_loop() -> None:
        loops.append(asyncio.get_running_loop())

    async def call_without_awaiting():
        return call(note_loop)

    assert call(note_loop).ok
    assert asyncio.run(call_without_awaiting()).ok
    assert loops[0] is loops[1]


def test_a_coroutine_can_block_on_another():
    async def inner() -> int:
        return 7

    async def outer() -> int:
        return call(inner).result

    assert call(outer).result == 7


def test_a_call_whose_caller_gave_up_keeps_that_callers_context():
    tenant = contextvars.ContextVar("tenant")

    async def give_up_in_the_hook():
        in_hook, may_go_on, seen = asyncio.Event(), asyncio.Event(), asyncio.Queue()

        @hook("before_call")
        async def pause(event):
            in_hook.set()
            await may_go_on.wait()

        async def note() -> None:
            seen.put_nowait(tenant.get(None))

        tenant.set("acme")
        session = Agent("a", tools=[note], hooks=[pause]).session()
        task = asyncio.create_task(session.acall("note"))
        await in_hook.wait()
        task.cancel()
        await asyncio.wait([task])
        may_go_on.set()
        return await asyncio.wait_for(seen.get(), PATIENCE)

    assert asyncio.run(give_up_in_the_hook()) == "acme"


class Address(pydantic.BaseModel):
    city: str


class Customer(pydantic.BaseModel):
    homes: list[Address]


class Tree(pydantic.BaseModel):
    children: list["Tree"]


def test_it_takes_and_gives_pydantic_models():
    def first_home(customer: Customer) -> Address:
        return customer.homes[0]

    def climb(tree: Tree) -> None:
        pass

    assert call(first_home, customer={"homes": [{"city": "Oslo"}]}).result == {"city": "Oslo"}
    assert call(first_home, customer={"homes": [{"city": 1}]}).error.kind == "invalid-args"
    with pytest.raises(TypeError, match="`Tree` contains itself"):
        tool(climb)


class Account(pydantic.BaseModel):
    user_id: int = pydantic.Field(serialization_alias="userId")
    password: str = pydantic.Field(exclude=True)


def test_a_pydantic_result_is_checked_in_the_form_that_it_is_written():
    def twice(account: Account) -> list[Account]:
        return [account, account]

    outcome = call(twice, account={"user_id": 1, "password": "hidden"})
    assert outcome.result == [{"userId": 1}, {"userId": 1}]


def test_a_script_calls_it_beside_a_plugin_and_waits_for_approval(toolcell_client):
    tenant = contextvars.ContextVar("tenant")

    async def whose() -> str:
        return tenant.get()

    tenant.set("acme")
    client = toolcell_client(SHOP, tools=[whose], code={})
    script = "add_item(whose())\nclear_cart()\nadd_item('fig')\n1 / 0"
    client.reply(Reply.call("run_python", {"code": script}), "It failed.")

    waiting = client.run("Go.")
    assert [call.result for call in waiting.script_calls] == ["acme", {"acme": 1}]
    [call] = client.session.approve(waiting.pending[0]).calls
    assert [inner.rolled_back for inner in call.calls] == [False, False, False, True]
    assert {inner.script for inner in call.calls} == {call.id}
    assert client.session.get("cart") == {}


def test_a_refusal_can_cross_to_another_process():
    copy = pickle.loads(pickle.dumps(Refusal("denied", "no")))
    assert (copy.kind, str(copy)) == ("denied", "no")


def test_a_late_coroutine_is_cancelled():
    was_cancelled = threading.Event()

    async def stall() -> None:
        try:
            await asyncio.Event().wait()
        finally:
            was_cancelled.set()

    assert call(Trusted(stall, limits={"timeout": "500ms"})).error.kind == "timeout"
    assert was_cancelled.wait(PATIENCE)


def test_a_late_thread_is_refused_state():
    may_go_on = threading.Event()
    refusals = queue.SimpleQueue()

    @tool(writes=["late"])
    def dawdle() -> None:
        may_go_on.wait()
        try:
            state.session.set("late", True)
        except Refusal as refusal:
            refusals.put(refusal.message)

    assert call(Trusted(dawdle, limits={"timeout": "50ms"})).error.kind == "timeout"
    may_go_on.set()
    assert refusals.get(timeout=PATIENCE) == "the call has ended"


def test_a_tool_can_run_another_agent(shop):
    def delegate() -> str:
        return shop.session().run("Add 2 apples to my cart.").output

    assert call(delegate).result == 'Your cart now holds {"apples":2}.'


def test_it_is_an_effect_unless_it_is_read_only():
    def anything() -> None:
        pass

    assert call(anything).call.effect
    assert not call(tool(read_only=True)(anything)).call.effect


def test_the_sdks_http_works_and_follows_no_redirect():
    def get_status(url: str) -> list[object]:
        response = http.post(url, json={}, headers={"X-Shop": "1"})
        return [response.status, response.text]

    with site(302) as (origin, seen):
        assert call(get_status, url=origin).result == [302, "hello"]
    assert [request["x-shop"] for request in seen] == ["1"]
    assert "failed" in call(get_status, url="file:///nothing").error.message


def test_the_harness_does_not_take_over_a_trusted_tools_libraries():
    def download(url: str) -> str:
        with urllib.request.urlopen(url) as response:
            return response.read().decode()

    assert Harness().call(count, by=1) == 1
    with site() as (origin, _):
        assert call(download, url=origin).result == "hello"


def test_hooks_watch_change_and_refuse(toolcell_client):
    @hook("before_call", writes=["additions"], only=["add_item"])
    def ration(event):
        if state.session.edit("additions", 0, lambda count: count + 1) > 1:
            return {"reject": "one is enough"}
        return {"replace": event.args | {"quantity": 5}}

    @hook("before_model")
    async def shout(event):
        return {"replace": [*event.messages, type(event.messages[0])(role="user", text="NOW")]}

    client = toolcell_client(SHOP, hooks=[ration, shout])
    add = Reply.call("add_item", {"item": "apple"})
    run = client.reply(add, add, Reply.call("view_cart"), "Done.").run("Apples.")
    assert [call.result for call in run.calls] == [{"apple": 5}, None, {"apple": 5}]
    assert run.calls[1].error.message == "one is enough"
    assert client.requests[-1].messages[-1].text == "NOW"


@pytest.mark.parametrize(
    ("body", "expected"),
    [(lambda event: 1 / 0, "ZeroDivisionError"), (lambda event: True, "return None")],
)
def test_a_hook_that_goes_wrong_rejects(toolcell_client, body, expected):
    run = toolcell_client(hooks=[hook("before_run")(body)]).reply("Hello.").run("Hi.")
    assert run.error.kind == "rejected"
    assert expected in run.error.message
