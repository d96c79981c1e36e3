"""What is particular to LangChain and LangGraph."""

import asyncio
import copy
from dataclasses import dataclass
from uuid import UUID

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt
from loops import LangChain, LangGraph, LangGraphAsync, chat_model, graph_of, thread, told, wait
from servers import plan
from shop import APPLE, ops, post, remove

from toolcell import InvalidError, Trusted
from toolcell.langchain import tools

RETRY = RetryPolicy(initial_interval=0, jitter=False)
S1 = thread("s1")


def asking(*steps):
    return {"messages": [HumanMessage(plan(*steps))]}


def named(offered, name):
    return next(each for each in offered if each.name == name)


def by_hand(offered):
    """A node that invokes the tools itself."""

    def node(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [named(offered, call["name"]).invoke(call) for call in calls]}

    return node


def by_tool_node(offered):
    return ToolNode(offered).invoke


@pytest.mark.parametrize("node_of", [by_tool_node, by_hand])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_node_that_is_retried_after_its_post_sends_no_second_one(
    make, model, site, node_of, is_async
):
    offered = tools(make(probe={"http": [site.url]}))
    run_calls = node_of(offered)
    posts_after_attempt = []

    def flaky(state):
        update = run_calls(state)
        posts_after_attempt.append(len(site.posts))
        if len(posts_after_attempt) % 3:
            raise ConnectionError
        return update

    graph = graph_of(model, offered, flaky, retry_policy=RETRY).compile()
    for _ in range(2):
        turn = asking([post(site.url)])
        state = wait(graph.ainvoke(turn, S1)) if is_async else graph.invoke(turn, S1)
        assert told(state) == ["[null]"]
    # The next turn's call has the same id and arguments, and is a new call.
    assert posts_after_attempt == [1, 1, 1, 2, 2, 2]


def test_a_replay_from_a_checkpoint_sends_no_second_post(make, model, site):
    graph = LangGraph(make(probe={"http": [site.url]}), model).graph
    graph.invoke(asking([post(site.url)]), S1)
    before = next(each for each in graph.get_state_history(S1) if each.next == ("tools",))
    assert told(graph.invoke(None, before.config)) == ["[null]"]
    assert len(site.posts) == 1


def test_messages_without_ids_get_fresh_results(agent):
    builder = StateGraph(dict)
    builder.add_node("tools", ToolNode(tools(agent)))
    builder.add_edge(START, "tools")
    call = {"id": "call_0", "name": "add_item", "args": {"item": "apple"}}
    for count in (1, 2):
        state = builder.compile().invoke({"messages": [AIMessage("", tool_calls=[call])]}, S1)
        assert state["messages"][-1].artifact == {"apple": count}


def test_a_call_id_that_the_host_would_refuse_still_happens_once(agent):
    builder = StateGraph(MessagesState)
    builder.add_node("tools", ToolNode(tools(agent)))
    builder.add_edge(START, "tools")
    calls = [
        {"id": call_id, "name": "add_item", "args": {"item": "apple"}}
        for call_id in ("x" * 999 + "a", "x" * 999 + "b", "one\ntwo")
    ]
    for _ in range(2):
        builder.compile().invoke({"messages": [AIMessage("", id="m1", tool_calls=calls)]}, S1)
    assert agent.session("s1").get("cart") == {"apple": 3}


def test_no_thread_id_is_an_error_that_says_how_to_give_one(agent, model):
    graph = create_agent(chat_model(model), tools=tools(agent))
    with pytest.raises(InvalidError, match="thread_id"):
        graph.invoke(asking([APPLE]))
    # An option that finds nothing does not fall back on the thread.
    graph = create_agent(chat_model(model), tools=tools(agent, session=lambda runtime: None))
    with pytest.raises(InvalidError, match="cannot tell"):
        graph.invoke(asking([APPLE]), S1)


def test_a_tool_works_outside_any_graph(agent):
    add, session = named(tools(agent), "add_item"), UUID(int=7)
    call = {"type": "tool_call", "id": "call_0", "name": "add_item", "args": {"item": "apple"}}
    assert add.invoke(call["args"], thread(session)) == '{"apple":1}'
    assert add.invoke(call, thread(session)).artifact == {"apple": 2}
    assert wait(add.ainvoke(call, thread(session))).artifact == {"apple": 3}
    assert add.invoke(call | {"args": {}}, thread(session)).status == "error"
    assert agent.session(str(session)).get("cart") == {"apple": 3}
    with pytest.raises(InvalidError, match="must be a str"):
        add.invoke(call, thread(object()))


def test_options_read_the_graphs_context_which_callbacks_do_not_see(make, model):
    @dataclass
    class Customer:
        user_id: str
        tenant: str

    class Tracer(BaseCallbackHandler):
        def on_tool_start(self, serialized, input_str, *, inputs, **kwargs):
            traced.append(f"{input_str} {inputs}")

    traced = []
    agent = make(context={"tenant": {}})
    offered = tools(agent, context=lambda runtime: {"tenant": runtime.context.tenant})
    graph = create_agent(chat_model(model), tools=offered, context_schema=Customer)
    turn = asking([ops({"get": "runtime:user_id"}, {"get": "context:tenant"})])
    state = graph.invoke(turn, S1 | {"callbacks": [Tracer()]}, context=Customer("ada", "acme"))
    assert told(state) == ['[{"value":"ada"},{"value":"acme"}]']
    assert len(traced) == 1
    assert "acme" not in traced[0]


@pytest.mark.parametrize("loop_type", [LangChain, LangGraph])
def test_a_plain_answer_approves_nothing_and_says_what_to_send(loop_type, agent, model, caplog):
    graph = loop_type(agent, model).graph
    [question] = graph.invoke(asking([APPLE], [remove("apple")]), S1)["__interrupt__"]
    assert graph.invoke(Command(resume=True), S1)["__interrupt__"] == [question]
    assert "resume={interrupt.id: answer}" in caplog.text
    assert agent.session("s1").get("cart") == {"apple": 1}
    assert told(graph.invoke(Command(resume={question.id: True}), S1))[-1] == "{}"


def test_an_approval_does_not_answer_the_nodes_own_question(agent, model):
    offered = tools(agent)
    heard = []

    def node(state):
        update = ToolNode(offered).invoke(state)
        heard.append(interrupt("Anything else?"))
        return update

    graph = graph_of(model, offered, node).compile(checkpointer=InMemorySaver())
    graph.invoke(asking([remove("apple")]), S1)
    [question] = graph.invoke(Command(resume=True), S1)["__interrupt__"]
    [own] = graph.invoke(Command(resume={question.id: True}), S1)["__interrupt__"]
    assert own.value == "Anything else?"
    graph.invoke(Command(resume="No, thanks."), S1)
    assert heard == ["No, thanks."]


@pytest.mark.parametrize(
    "answer", ["no", 1, {"approve": "no"}, {"approve": True, "reject": "no"}, {"approve": {"x": 1}}]
)
def test_an_unclear_answer_is_an_error_and_the_call_still_waits(agent, model, answer):
    graph = LangChain(agent, model).graph
    [question] = graph.invoke(asking([APPLE], [remove("apple")]), S1)["__interrupt__"]
    with pytest.raises(InvalidError):
        graph.invoke(Command(resume={question.id: answer}), S1)
    assert agent.session("s1").get("cart") == {"apple": 1}
    assert told(graph.invoke(Command(resume={question.id: True}), S1))[-1] == "{}"


def test_a_question_in_a_subgraph_is_answered_after_a_restart(make, model, tmp_path):
    def invoke(input):
        builder = StateGraph(MessagesState)
        builder.add_node("shop", create_agent(chat_model(model), tools=tools(make())))
        builder.add_edge(START, "shop")
        with SqliteSaver.from_conn_string(str(tmp_path / "graph.db")) as saver:
            return builder.compile(checkpointer=saver).invoke(input, S1)

    [question] = invoke(asking([APPLE], [remove("apple")]))["__interrupt__"]
    assert told(invoke(Command(resume={question.id: True}))) == ['{"apple":1}', "{}"]


def test_a_call_that_needs_approval_is_refused_where_nobody_can_be_asked(agent, model):
    without_checkpointer = create_agent(chat_model(model), tools=tools(agent))
    state = without_checkpointer.invoke(asking([APPLE], [remove("apple")]), S1)
    assert "nobody can be asked" in told(state)[-1]
    assert "nobody can be asked" in named(tools(agent), "remove_item").invoke({"item": "apple"}, S1)
    assert agent.session("s1").get("cart") == {"apple": 1}


def test_an_async_node_asks_only_once_its_other_calls_have_ended(make, model):
    paid = []

    async def pay(amount: int) -> None:
        await asyncio.sleep(0.1)
        paid.append(amount)

    def person(tool, args):
        seen.append((args["amount"], list(paid)))
        return {"approve": True}

    seen = []
    # Each call has a session of its own, so that none waits for another's turn.
    loop = LangGraphAsync(
        make(tools=[Trusted(pay, approve=True)]), model, session=lambda run: run.tool_call_id
    )
    loop.say([("pay", {"amount": 1}), ("pay", {"amount": 2})], person=person)
    first, second = paid
    assert seen == [(first, []), (second, [first])]


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("loop_type", [LangChain, LangGraph])
def test_a_plain_answer_does_not_approve_a_call_that_was_never_shown(
    loop_type, durability, agent, model
):
    graph = loop_type(agent, model).graph
    agent.session("s1").call(*APPLE)
    graph.invoke(asking([remove("apple")]), S1, interrupt_before=["tools"])
    [question] = graph.invoke(Command(resume=True), S1, durability=durability)["__interrupt__"]
    assert question.value["tool"] == "remove_item"
    # The checkpoint still holds that `True`, however often the graph goes on.
    for _ in range(2):
        assert graph.invoke(None, S1, durability=durability).get("__interrupt__") == [question]
    assert agent.session("s1").get("cart") == {"apple": 1}
    assert told(graph.invoke(Command(resume={question.id: True}), S1)) == ["{}"]


def test_the_answer_to_the_nodes_own_question_is_not_an_approval(agent, model):
    offered = tools(agent)

    def node(state):
        interrupt("Shall I begin?")
        return ToolNode(offered).invoke(state)

    agent.session("s1").call(*APPLE)
    graph = graph_of(model, offered, node).compile(checkpointer=InMemorySaver())
    graph.invoke(asking([remove("apple")]), S1)
    [question] = graph.invoke(Command(resume=True), S1)["__interrupt__"]
    # The checkpoint still holds that `True`.
    assert graph.invoke(None, S1)["__interrupt__"] == [question]
    assert told(graph.invoke(Command(resume={question.id: True}), S1)) == ["{}"]


def test_a_plain_answer_in_a_subgraph_approves_nothing(agent, model):
    builder = StateGraph(MessagesState)
    builder.add_node("shop", create_agent(chat_model(model), tools=tools(agent)))
    builder.add_edge(START, "shop")
    graph = builder.compile(checkpointer=InMemorySaver())
    one = ("remove_item", {"item": "apple", "quantity": 1})
    [first] = graph.invoke(asking([APPLE, APPLE], [one], [one]), S1)["__interrupt__"]
    assert graph.invoke(Command(resume=True), S1)["__interrupt__"] == [first]
    [second] = graph.invoke(Command(resume={first.id: True}), S1)["__interrupt__"]
    # The parent's checkpoint still holds the plain answer.
    assert graph.invoke(None, S1)["__interrupt__"] == [second]
    assert agent.session("s1").get("cart") == {"apple": 1}


def test_a_copy_of_a_tool_shares_the_agent_and_the_options(make):
    agent, context = make(db=":memory:", context={"tenant": {}}), {}
    copied = copy.deepcopy(named(tools(agent, context=context), "ops"))
    context["tenant"] = "acme"
    _, args = ops({"get": "context:tenant"}, {"set": "seen", "value": True})
    assert "acme" in copied.invoke(args, S1)
    assert agent.session("s1").get("seen") is True
