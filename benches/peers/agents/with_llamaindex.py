"""LlamaIndex: a `FunctionAgent`, whose context stays in memory and is saved as each turn ends.

The setting `edit_state` makes `add_slowly` hold the store's lock from its read to its write.
"""

import asyncio
import json
import os

from llama_index.core import Settings
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context, JsonSerializer
from llama_index.llms.openai import OpenAI

from common import BASE_URL, FOLDER, INSTRUCTIONS, MODEL, SESSION, SETTINGS, TOOL, added, messages

FILE = FOLDER / f"{SESSION}.json"


async def add_item(ctx: Context, item: str, quantity: int = 1) -> str:
    """Add an item to the cart."""
    cart = added(await ctx.store.get("cart", default={}), item, quantity)
    await ctx.store.set("cart", cart)
    return json.dumps(cart)


async def add_slowly(ctx: Context, sleep_ms: int, fail: bool) -> str:
    """Add an apple to the cart."""
    if "edit_state" in SETTINGS:
        async with ctx.store.edit_state() as state:
            cart = added(state.get("cart", {}), "apple", 1)
            await asyncio.sleep(sleep_ms / 1000)
            state["cart"] = cart
            if fail:
                raise RuntimeError("it failed")
    else:
        cart = added(await ctx.store.get("cart", default={}), "apple", 1)
        await asyncio.sleep(sleep_ms / 1000)
        await ctx.store.set("cart", cart)
        if fail:
            raise RuntimeError("it failed")
    return json.dumps(cart)


def save(text: str) -> None:
    """Replaces the file, so that a crash leaves the old one or the new."""
    draft = FILE.with_suffix(f".{os.getpid()}")
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(FILE)
    folder = os.open(FOLDER, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


async def converse() -> None:
    # The memory counts its tokens at each step, and the default tokenizer is slow to load.
    Settings.tokenizer = str.split
    agent = FunctionAgent(
        llm=OpenAI(model=MODEL, api_base=BASE_URL),
        system_prompt=INSTRUCTIONS,
        tools=[add_item if TOOL == "add_item" else add_slowly],
        streaming=False,
    )
    serializer = JsonSerializer()
    if FILE.exists():
        ctx = Context.from_dict(agent, json.loads(FILE.read_text()), serializer=serializer)
    else:
        ctx = Context(agent)
    for message in messages():
        reply = await agent.run(user_msg=message, ctx=ctx)
        save(json.dumps(ctx.to_dict(serializer=serializer), separators=(",", ":")))
        print(reply, flush=True)


asyncio.run(converse())
