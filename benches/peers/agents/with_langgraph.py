"""LangGraph: a model node and a tool node, checkpointed to SQLite once, as each turn ends.

The setting `reducer` makes the cart a sum of updates. `delta` stores each message once, where by
default every checkpoint holds them all.
"""

import json
import time
from typing import Annotated, Any, TypedDict

from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.message import _messages_delta_reducer, add_messages
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from langgraph.types import Command

from common import (
    BASE_URL,
    FOLDER,
    INSTRUCTIONS,
    MODEL,
    SESSION,
    SETTINGS,
    TOOL,
    Cart,
    added,
    messages,
)


def summed(cart: Cart, update: Cart) -> Cart:
    return cart | {item: cart.get(item, 0) + quantity for item, quantity in update.items()}


# A snapshot is a copy of the whole history, so the smallest database takes none.
DELTA = DeltaChannel(_messages_delta_reducer, snapshot_frequency=1_000_000)


class State(TypedDict):
    messages: Annotated[list[Any], DELTA if "delta" in SETTINGS else add_messages]
    cart: Annotated[Cart, summed if "reducer" in SETTINGS else None]


def add_item(runtime: ToolRuntime, item: str, quantity: int = 1) -> Command:
    """Add an item to the cart."""
    cart = added(runtime.state.get("cart", {}), item, quantity)
    result = ToolMessage(json.dumps(cart), tool_call_id=runtime.tool_call_id)
    update = {item: quantity} if "reducer" in SETTINGS else cart
    return Command(update={"cart": update, "messages": [result]})


def add_slowly(runtime: ToolRuntime, sleep_ms: int, fail: bool) -> Command:
    """Add an apple to the cart."""
    # A tool here reads the state as it was when its step began, and writes by returning.
    write = add_item(runtime, "apple")
    time.sleep(sleep_ms / 1000)
    if fail:
        raise RuntimeError("it failed")
    return write


tools = [tool(add_item if TOOL == "add_item" else add_slowly)]
model = ChatOpenAI(model=MODEL, base_url=BASE_URL, use_responses_api=False).bind_tools(tools)
system = SystemMessage(INSTRUCTIONS)


def ask_model(state: State) -> dict[str, Any]:
    return {"messages": [model.invoke([system, *state["messages"]])]}


builder = StateGraph(State)
builder.add_node("model", ask_model)
builder.add_node("tools", ToolNode(tools, handle_tool_errors=True))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")

with SqliteSaver.from_conn_string(str(FOLDER / "state.db")) as saver:
    graph = builder.compile(checkpointer=saver)
    config = {"configurable": {"thread_id": SESSION}}
    for message in messages():
        state = graph.invoke({"messages": [HumanMessage(message)]}, config, durability="exit")
        print(state["messages"][-1].content, flush=True)
