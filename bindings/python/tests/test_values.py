"""Values, names and paths as people give them."""

import copy
import gc
import os
import pickle
import shutil
import sys
import traceback
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
from support import CART

import toolcell
from toolcell import Agent, Approve, ConfigError, InvalidError, QueueModel, Reject, hook


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.fixture
def agent():
    with Agent("a", db=":memory:", model=QueueModel("Hi."), context={"key": {}}) as agent:
        yield agent


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (float("nan"), "Out of range float"),
        ("a\ud800", "lone surrogate"),
        (10**5000, "4300 digits"),
        (nested(200), "more than 100 deep"),
        (nested(20_000), "more than 100 deep"),
    ],
    ids=["nan", "surrogate", "long", "deep", "deeper"],
)
def test_a_value_that_json_cannot_hold_is_invalid_wherever_it_is_given(agent, value, words):
    session = agent.session()
    for give in (
        lambda: session.set("key", value),
        lambda: session.stored.update({"key": value}),
        lambda: session.call("tool", {"key": value}),
        lambda: session.approve("call", {"key": value}),
        lambda: agent.session(context={"key": value}).run("Hi."),
        lambda: agent.session(state={"key": value}).run("Hi."),
    ):
        with pytest.raises(InvalidError, match=words):
            give()
    assert list(agent.sessions()) == []


def test_a_lone_surrogate_in_a_message_or_a_name_is_called_one(agent):
    text = os.fsdecode(b"caf\xe9")
    for give in (
        lambda: agent.session().run(text),
        lambda: agent.session(user=text).run("Hi."),
        lambda: agent.session().call("tool", id=text),
    ):
        with pytest.raises(InvalidError, match="lone surrogate"):
            give()


def test_unusual_values_come_back(agent):
    session = agent.session()
    session.set("key", ["a\0b", 10**400, nested(98), datetime(2030, 1, 2)])
    assert session.get("key") == ["a\0b", 10**400, nested(98), "2030-01-02T00:00:00"]


def test_a_number_that_is_too_long_for_an_int_does_not_make_a_session_unreadable():
    def power():
        return 10**5000

    session = Agent("a", db=":memory:", tools=[power]).session()
    # A tool in another language, or a model, has no such limit.
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        session.call("power", id="first")
    finally:
        sys.set_int_max_str_digits(limit)
    assert session.call("power", id="first").result == Decimal("1e5000")
    assert session.transcript().runs[0].calls[0].result == Decimal("1e5000")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda agent: agent.session().call("tool", id=7), "`id` is a str, not int"),
        (lambda agent: agent.session().call(print), "`tool` is the tool's name"),
        (lambda agent: agent.session().call("tool", approve="yes"), "`approve` is a bool"),
        (lambda agent: agent.session().set("key", Path()), "the value of `key`.*not JSON"),
        (lambda agent: agent.session().run(Approve([])), "an item of `run.pending`"),
        (lambda agent: agent.session().run(Reject("call", None)), "`reason` is a str"),
        (lambda agent: agent.session().run("Hi.", attachments=[3]), "an attachment is a path"),
        (lambda agent: agent.session(context=["acme"]), "`context` is a dict"),
        (lambda agent: agent.session(secrets={"token": None}), "`token` is a str"),
        (lambda agent: agent.import_session(Path("export.json")), "an export's text"),
        (lambda agent: agent.prune(30), "`idle` is a `datetime.timedelta`"),
        (lambda agent: Agent("a", tools=print), "`tools` is a list"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(agent, mistake, words):
    with pytest.raises(TypeError, match=words):
        mistake(agent)


def test_a_wrong_hook_point_is_refused_where_it_is_written():
    with pytest.raises(ValueError, match="`before_tool` is not a hook point; use one of before_"):
        hook("before_tool")


def test_a_session_has_the_context_that_it_was_given():
    @dataclass
    class Context:
        key: str

    model = QueueModel("Hi.")
    agent = Agent(
        "a", db=":memory:", model=model, instructions="{context:key}", context={"key": {}}
    )
    context = Context("acme")
    session = agent.session(context=context)
    context.key = "another tenant"
    session.run("Hi.", attachments=None)
    assert model.requests[0].instructions == "acme"


def test_paths_may_have_spaces_and_accents():
    folder = Path("mon café/50% #1")
    folder.mkdir(parents=True)
    shutil.copy(CART, folder / "é.wasm")
    settings = 'name = "a"\n[plugins.cart]\npath = "é.wasm"\nwrite = ["session:cart"]'
    (folder / "agent.toml").write_text(settings, encoding="utf-8")
    with Agent.from_file(folder / "agent.toml", db=folder / "état?.db") as agent:
        assert agent.session().call("add_item", {"item": "é"}).result == {"é": 1}
    assert (folder / "état?.db").exists()


def test_a_setting_that_the_agent_file_could_not_hold_is_refused():
    with pytest.raises(ConfigError, match=r"caf.*which is not UTF-8"):
        Agent("a", db=Path(os.fsdecode(b"caf\xe9.db")))
    with pytest.raises(ConfigError, match="a setting is not JSON"):
        Agent("a", max_steps=float("inf"))


@pytest.mark.parametrize("copy_of", [copy.copy, copy.deepcopy])
def test_a_copy_of_an_agent_outlives_the_original(copy_of):
    original = Agent("a", db=":memory:")
    original.stored().set("app:key", 1)
    copied = copy_of(original)
    del original
    gc.collect()
    assert copied.stored().get("app:key") == 1
    with pytest.raises(TypeError, match="build it in each process"):
        pickle.dumps(copied)


def test_an_error_goes_by_its_public_name():
    for name in toolcell.__all__:
        cls = getattr(toolcell, name)
        if isinstance(cls, type) and issubclass(cls, toolcell.Error):
            error = pickle.loads(pickle.dumps(cls("why")))
            assert traceback.format_exception_only(error) == [f"toolcell.{name}: why\n"]
