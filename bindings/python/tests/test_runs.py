"""Runs, streams, approvals and typed output."""

import asyncio
import dataclasses
import functools
import threading
from dataclasses import dataclass
from datetime import date, timedelta

import pydantic
import pytest
from support import PATIENCE, SHOP, assert_covers, command_json

import toolcell
from toolcell import Agent, Approve, Reply, Usage, events

ADD = "Add 2 apples to my cart."
ANSWER = 'Your cart now holds {"apples":2}.'


def test_results_have_the_fields_of_the_command_line(shop):
    session = shop.session("s1", user="ada")
    run = session.run(ADD)
    assert (run.status, run.output, run.calls[0].result) == ("completed", ANSWER, {"apples": 2})
    session.call("add_item", {"quantity": "wrong"}, id="a", run="r")
    session.run("Clear my cart.")

    shown = command_json("-a", SHOP, "--db", "state.db", "session", "show", "s1")
    assert len(shown["runs"]) == 3
    assert_covers(dataclasses.asdict(session.transcript()), shown)


def test_a_stream_has_each_event_in_both_forms(shop):
    async def collect():
        return [event async for event in shop.session("async").astream(ADD)]

    for seen in list(shop.session("sync").stream(ADD)), asyncio.run(collect()):
        kinds = [event.kind for event in seen if event.kind != "text"]
        assert kinds == ["started", "step", "call_started", "call_finished", "step", "done"]
        assert "".join(event.text for event in seen if isinstance(event, events.Text)) == ANSWER
        assert (seen[0].session, seen[0].run) == (seen[-1].run.session, seen[-1].run.run)
        assert seen[3].call == seen[-1].run.calls[0]


def test_concurrent_runs_on_one_session_lose_no_write(shop):
    async def add_twenty_times():
        session = shop.session("s1")
        await asyncio.gather(*(session.arun(ADD) for _ in range(20)))
        return await session.aget("cart")

    assert asyncio.run(add_twenty_times()) == {"apples": 40}


def test_a_refused_run_raises_and_a_failed_one_does_not(shop, toolcell_client):
    shop.session("s1", user="ada").run(ADD)
    with pytest.raises(toolcell.DeniedError, match="belongs to another user"):
        shop.session("s1", user="bob").run(ADD)
    with pytest.raises(toolcell.InvalidError, match="the message is empty"):
        list(shop.session().stream(" "))
    with pytest.raises(toolcell.NotFoundError):
        asyncio.run(shop.session("nobody").arun(toolcell.Resume()))
    with pytest.raises(toolcell.ConflictError):
        shop.session("s1", user="ada").resume()

    run = toolcell_client().run("Hi.")
    assert (run.status, run.error.kind) == ("failed", "model")
    with pytest.raises(toolcell.RunError, match="none is queued"):
        run.require_output()


def test_an_idempotency_key_gives_the_earlier_run(shop):
    session = shop.session()
    first = session.run(ADD, idempotency_key="k")
    assert session.run(ADD, idempotency_key="k").run == first.run
    assert session.get("cart") == {"apples": 2}


def test_a_waiting_call_is_approved_rejected_or_cancelled(shop):
    session = shop.session()
    session.run(ADD)
    [pending] = session.run("Clear my cart.").pending
    assert "still shopping" in session.reject(pending.id, "still shopping").output
    session.run("Clear my cart.")
    assert session.cancel()
    assert session.get("cart") == {"apples": 2}

    [pending] = session.run("Clear my cart.").pending
    assert session.approve(pending.id).status == "completed"
    assert session.get("cart") == {}


def test_an_approval_can_give_other_arguments(toolcell_client):
    def pay(amount: int) -> int:
        return amount

    client = toolcell_client(tools=[toolcell.Trusted(pay, approve=True)])
    client.reply(Reply.call("pay", {"amount": 900}), "Paid.")
    [pending] = client.run("Pay.").pending
    assert client.run(Approve(pending.id, {"amount": 90})).calls[0].result == 90


@dataclass
class Delivery:
    """When it comes."""

    day: date
    items: list[str]


class StrictDelivery(pydantic.BaseModel, strict=True):
    day: date
    items: list[str]

    @pydantic.field_validator("items")
    @classmethod
    def has_some(cls, items: list[str]) -> list[str]:
        if not items:
            raise ValueError("nothing to deliver")
        return items


@pytest.mark.parametrize("cls", [Delivery, StrictDelivery])
def test_output_is_given_its_type(toolcell_client, cls):
    client = toolcell_client().reply(
        '{"day": "2030-01-02"}', '{"day": "2030-01-02", "items": ["a"]}'
    )
    run = client.run("When?", output=cls)
    assert run.output == cls(day=date(2030, 1, 2), items=["a"])
    assert len(run.steps) == 2
    assert '"items"' in client.requests[0].instructions


def test_output_keeps_its_type_across_an_approval(toolcell_client):
    client = toolcell_client(SHOP)
    client.reply(Reply.call("clear_cart"), '[{"day": "2030-01-02", "items": ["a"]}]')
    [pending] = client.run("Clear it.", output=list[StrictDelivery]).pending
    [delivery] = client.session.approve(pending, output=list[StrictDelivery]).require_output()
    assert delivery.day == date(2030, 1, 2)


def test_output_that_only_its_type_refuses_raises(toolcell_client):
    client = toolcell_client().reply('{"day": "2030-01-02", "items": []}')
    with pytest.raises(toolcell.RunError, match="nothing to deliver"):
        client.run("When?", output=StrictDelivery)


def test_a_model_of_ones_own_streams_and_counts():
    class Shouter:
        name = "shouter"

        async def reply(self, request, on_text):
            words = request.messages[-1].text.upper().split()
            for word in words:
                on_text(word)
            return Reply("".join(words), usage=Usage(input_tokens=7))

    *seen, done = Agent("a", model=Shouter()).session().stream("a b")
    assert [event.text for event in seen if event.kind == "text"] == ["A", "B"]
    assert (done.run.output, done.run.usage.input_tokens) == ("AB", 7)


class Stalling:
    """A model that says a word, and then waits until it is cancelled."""

    name = "stalling"

    def __init__(self):
        self.was_cancelled = threading.Event()

    async def reply(self, request, on_text):
        on_text("Well")
        try:
            await asyncio.Event().wait()
        finally:
            self.was_cancelled.set()


def test_closing_a_stream_cancels_its_run():
    model = Stalling()
    session = Agent("a", model=model).session()
    stream = session.stream("Hi.")
    next(event for event in stream if event.kind == "text")
    stream.close()
    assert session.transcript().runs[0].error.kind == "cancelled"
    assert model.was_cancelled.wait(PATIENCE)


def test_cancelling_a_task_cancels_its_run():
    session = Agent("a", model=Stalling()).session()

    async def cancel_at_first_word():
        async for event in session.astream("Hi."):
            if event.kind == "text":
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_at_first_word())
    assert session.transcript().runs[0].error.kind == "cancelled"


def test_a_stream_that_outlives_its_loop_ends_quietly(caplog):
    agent = Agent("a", model=Stalling())
    stream = agent.session().astream("Hi.")

    async def start():
        while (await anext(stream)).kind != "text":
            pass

    asyncio.run(start())
    # If the host hears first that the model was cancelled, it keeps nothing of the run.
    assert [info.status for info in agent.sessions()] in ([], ["idle"])
    assert caplog.text == ""


class DecoratedStalling(Stalling):
    @functools.wraps(Stalling.reply)
    def reply(self, request, on_text):
        return super().reply(request, on_text)


@pytest.mark.parametrize("model_type", [Stalling, DecoratedStalling])
def test_blocking_the_loop_that_a_run_needs_raises(model_type):
    agent = Agent("a", model=model_type())

    async def set_during_a_run():
        async for _ in agent.session("s1").astream("Hi."):
            agent.session("other").set("key", 1)
            agent.session("s1").set("key", 1)

    with pytest.raises(toolcell.ConflictError, match="would block the event loop"):
        asyncio.run(set_during_a_run())
    assert agent.session("other").get("key") == 1


def test_max_wait_bounds_the_wait_for_a_session():
    stream = Agent("a", model=Stalling()).session("s1").stream("Hi.")
    next(stream)
    impatient = Agent("a", model=Stalling(), max_wait=timedelta(milliseconds=20))
    with pytest.raises(toolcell.BusyError):
        impatient.session("s1").run("Hello?")
    stream.close()


@pytest.mark.parametrize("reply", [{"content": "Hi."}, [], None])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_reply_of_another_type_fails_the_run(reply, is_async):
    class Careless:
        name = "careless"

        def reply(self, request, on_text):
            return asyncio.sleep(0, reply) if is_async else reply

    run = Agent("a", model=Careless()).session().run("Hi.")
    assert "the model `careless` must return a `Reply` or a str" in run.error.message
