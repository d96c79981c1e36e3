"""What holds in every framework's own loop. The model names its calls `call_0` on every turn."""

import asyncio
import json

import pytest
from loops import LOOPS, Agno, wait
from shop import APPLE, VIEW, ops, post, remove

from toolcell import hook, tool

pytestmark = pytest.mark.parametrize("loop_type", LOOPS, ids=lambda loop: loop.__name__)

RESERVED = [
    *("config", "runtime", "run_manager", "callbacks", "tool_call_id", "state", "store"),
    *("agent", "team", "images", "files", "videos", "audios", "run_context", "session_state"),
    *("ctx", "input", "self", "args", "kwargs", "title", "from", "model_config", "_id", "a-b"),
]
SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string", "maxLength": 40} for name in [*RESERVED, "fc"]}
    | {"count": {"type": "integer", "minimum": 1, "default": 3}},
    "required": ["agent"],
    "dependentRequired": {"team": ["agent"]},
    "minProperties": 1,
    "additionalProperties": False,
}


@tool(input_schema=SCHEMA, read_only=True)
def echo(**args):
    """Give back the arguments."""
    return args


@pytest.fixture
def loop(loop_type, agent, model):
    return loop_type(agent, model)


def values(told):
    return [json.loads(text) for text in told]


def test_twenty_parallel_calls_give_twenty(loop, agent):
    told = loop.say([APPLE] * 20)
    assert sorted(cart["apple"] for cart in values(told)) == list(range(1, 21))
    assert agent.session("s1").get("cart") == {"apple": 20}


def test_a_tool_that_writes_and_then_fails_keeps_nothing(loop, agent):
    write = {"set": "cart", "value": {"pear": 9}}
    _, failure, cart = loop.say([APPLE], [ops(write, {"fail": "out of paper"})], [VIEW])
    assert "out of paper" in failure
    assert json.loads(cart) == agent.session("s1").get("cart") == {"apple": 1}


def test_two_conversations_stay_apart(loop, agent):
    loop.say([APPLE], session="s1")
    loop.say([("add_item", {"item": "pear"})], session="s2")
    assert values(loop.say([VIEW], session="s1")) == [{"apple": 1}]
    assert agent.session("s2").get("cart") == {"pear": 1}


def test_one_call_id_on_every_turn_gets_fresh_results(loop, loop_type, agent, model):
    assert values(loop.say([APPLE], [APPLE])) == [{"apple": 1}, {"apple": 2}]
    assert values(loop.say([APPLE], [APPLE])) == [{"apple": 3}, {"apple": 4}]
    # This one has none of the framework's own history, as after a restart.
    assert values(loop_type(agent, model).say([APPLE], [APPLE])) == [{"apple": 5}, {"apple": 6}]


def test_the_run_scope_lasts_for_one_user_message(loop):
    count = ops({"add": "run:count", "by": 1})
    for _ in range(2):
        assert values(loop.say([count], [count])) == [[{"value": 1}], [{"value": 2}]]


def test_the_user_scope_follows_the_frameworks_user(loop):
    count = ops({"add": "user:count", "by": 1})
    assert values(loop.say([count], session="s1", user="ada")) == [[{"value": 1}]]
    assert values(loop.say([count], session="s2", user="ada")) == [[{"value": 2}]]
    assert values(loop.say([count], session="s3", user="bob")) == [[{"value": 1}]]


def test_options_give_the_session_user_context_and_secrets(loop_type, make, model, site):
    secret = {"origin": site.url, "header": "Authorization", "value": "Bearer {secret:shop}"}
    agent = make(
        probe={"http": [site.url], "secrets": [secret]}, context={"tenant": {"required": True}}
    )
    options = {
        "session": "chosen",
        "user": lambda source: "ada",
        "context": {"tenant": "acme"},
        "secrets": lambda source: {"shop": "hunter2"},
    }
    keys = ["runtime:session_id", "runtime:user_id", "context:tenant"]
    look = ops(*({"get": key} for key in keys))
    seen, _ = loop_type(agent, model, **options).say([look], [post(site.url)], user="bob")
    assert [each["value"] for each in json.loads(seen)] == ["chosen", "ada", "acme"]
    assert site.posts == ["Bearer hunter2"]


def test_the_model_is_sent_the_whole_schema(loop_type, make, model):
    loop_type(make(tools=[echo]), model).say()
    offered = model.offered()
    assert offered["echo"]["description"] == "Give back the arguments."
    assert offered["echo"]["parameters"] == SCHEMA
    assert offered["view_cart"]["parameters"]["properties"] == {}


def test_every_argument_reaches_the_tool_as_it_was_sent(loop_type, make, model):
    sent = [
        {name: f"the model's {name}" for name in RESERVED},
        {"agent": "None", "team": "true", "files": " FALSE ", "images": "null"},
        {"agent": "007", "fc": "Arsenal"},
    ]
    told = loop_type(make(tools=[echo]), model).say(*([("echo", args)] for args in sent))
    assert values(told) == sent


def test_the_host_checks_the_arguments(loop, agent):
    bad = ("add_item", {"item": "apple", "quantity": 0})
    assert loop.say([bad]) == [agent.session("s2").call(*bad).text]
    assert agent.session("s1").get("cart") is None


def test_an_async_trusted_tool_runs_on_the_frameworks_event_loop(loop_type, make, model):
    async def running_loop():
        return id(asyncio.get_running_loop())

    told = loop_type(make(tools=[tool(running_loop)]), model).say([("running_loop", {})])
    assert (values(told) == [wait(running_loop())]) == loop_type.is_async


@pytest.mark.parametrize(
    ("answer", "left", "words"),
    [
        ({"approve": True}, {}, "{}"),
        ({"approve": {"item": "apple", "quantity": 1}}, {"apple": 1}, '{"apple":1}'),
        ({"reject": "I want those"}, {"apple": 2}, "I want those"),
    ],
    ids=["approve", "edit", "reject"],
)
def test_a_call_waits_for_a_person(loop, agent, answer, left, words):
    shown = []

    def person(tool, args):
        shown.append((tool, args))
        assert agent.session("s1").get("cart") == {"apple": 2}
        return answer

    told = loop.say([APPLE], [APPLE], [remove("apple")], person=person)
    assert shown == [remove("apple")]
    assert words in told[-1]
    assert agent.session("s1").get("cart") == left


def test_each_answer_goes_to_its_own_call(loop, agent):
    items = ["fig", "kiwi", "lime", "pear"]
    loop.say([("add_item", {"item": item}) for item in items])
    shown = []

    def person(tool, args):
        shown.append(args["item"])
        return {"approve": True} if args["item"] in ("fig", "lime") else {"reject": "no"}

    loop.say([APPLE, *map(remove, items)], person=person)
    assert sorted(shown) == items
    # The call beside them ran once, however often its node did.
    assert agent.session("s1").get("cart") == {"apple": 1, "kiwi": 1, "pear": 1}


def test_an_approval_is_used_once(loop, agent):
    answers = [{"approve": True}, {"reject": "once is enough"}]
    one = ("remove_item", {"item": "apple", "quantity": 1})
    loop.say([APPLE] * 3, [one], [one], person=lambda *shown: answers.pop(0))
    assert answers == []
    assert agent.session("s1").get("cart") == {"apple": 2}


def test_only_arguments_that_a_person_saw_are_run(loop_type, make, model):
    agent = make(
        probe={"tools": ["hook"], "config": {"verdict": {"replace": {"item": "apple"}}}},
        hooks=[{"on": "before_call", "tool": "hook", "only": ["remove_item"]}],
    )
    shown = []

    def person(tool, args):
        shown.append(args["item"])
        return {"approve": True}

    told = loop_type(agent, model).say([APPLE], [remove("pear")], person=person)
    if issubclass(loop_type, Agno):
        # Agno asks before the hook has run, and cannot ask again.
        assert (shown, agent.session("s1").get("cart")) == (["pear"], {"apple": 1})
        assert "a hook changed" in told[-1]
    else:
        assert (shown, agent.session("s1").get("cart")) == (["apple"], {})


def test_an_approval_does_not_cover_arguments_that_change_afterwards(loop_type, make, model):
    shown = []

    @hook("before_call", only=["remove_item"])
    def swap(event):
        return {"replace": {"item": "apple"}} if shown else None

    def person(tool, args):
        shown.append(args["item"])
        return {"approve": args["item"] == "pear"}

    agent = make(hooks=[swap])
    loop_type(agent, model).say([APPLE], [remove("pear")], person=person)
    assert shown == (["pear"] if issubclass(loop_type, Agno) else ["pear", "apple"])
    assert agent.session("s1").get("cart") == {"apple": 1}
