"""The official Python MCP client, over each transport and in each revision."""

import json
import os
import subprocess
from contextlib import asynccontextmanager, nullcontext, suppress

import anyio
import pytest
from harness import NEW, OLD, PATIENCE, REVISIONS, ROOT, Toolcell
from mcp import Client, MCPError, StdioServerParameters, types

pytestmark = pytest.mark.anyio

HANDLE = "toolcell_session"


class Peer:
    """A server, and the way to reach it."""

    def __init__(self, toolcell, url, revision):
        self.toolcell, self.url, self.revision = toolcell, url, revision
        self.uses_handles = url is not None and revision == NEW

    @asynccontextmanager
    async def connect(self, **options):
        """Yields a client, and a function that calls a tool in a session of its own."""
        program, *args = self.toolcell.command
        stdio = StdioServerParameters(command=program, args=[*args, "mcp"], env=dict(os.environ))
        server = f"{self.url}/mcp" if self.url else stdio
        mode = "legacy" if self.revision == OLD else "auto"
        async with Client(server, mode=mode, read_timeout_seconds=PATIENCE, **options) as client:
            assert client.protocol_version == self.revision
            handle = {}
            if self.uses_handles:
                handle = (await client.call_tool("toolcell_new_session")).structured_content
            yield client, lambda tool, **args: client.call_tool(tool, args | handle)

    def runs(self):
        """Every run in the journal."""
        listed = self.toolcell.json("session", "list")
        shown = (self.toolcell.json("session", "show", each["session"]) for each in listed)
        return [run for session in shown for run in session["runs"]]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(
    params=[(transport, revision) for transport in ("stdio", "http") for revision in REVISIONS],
    ids="-".join,
)
def peer(request, tmp_path):
    transport, revision = request.param
    toolcell = Toolcell.with_tools(tmp_path)
    with toolcell.serve() if transport == "http" else nullcontext() as url:
        yield Peer(toolcell, url, revision)


def value(result):
    assert not result.is_error, result.content
    return result.structured_content


def error(result):
    assert result.is_error, result.content
    return result.content[0].text


async def test_lists_tools_with_their_schemas_and_annotations(peer):
    specs = peer.toolcell.json("inspect", str(ROOT / "guest-tools/cart"))["tools"]
    async with peer.connect() as (client, _):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}

    assert ("toolcell_new_session" in tools) == peer.uses_handles
    assert tools["view_cart"].annotations.read_only_hint is True
    assert HANDLE not in tools["text"].input_schema["properties"]
    assert len(specs) == 4
    for spec in specs:
        tool, schema = tools[spec["name"]], spec["input_schema"]
        if peer.uses_handles:
            assert tool.input_schema["properties"].pop(HANDLE)["type"] == "string"
            schema["required"] = [*schema.get("required", []), HANDLE]
        assert tool.description == spec["description"]
        assert tool.input_schema == schema
        assert tool.output_schema == spec["output_schema"]


async def test_builds_a_cart_that_another_session_cannot_see(peer):
    async with peer.connect() as (_, mine), peer.connect() as (_, theirs):
        assert value(await mine("add_item", item="apple", quantity=2)) == {"apple": 2}
        assert value(await theirs("view_cart")) == {}
        assert value(await theirs("add_item", item="fig")) == {"fig": 1}
        assert value(await mine("add_item", item="pear")) == {"apple": 2, "pear": 1}
        assert value(await mine("view_cart")) == {"apple": 2, "pear": 1}
    assert [len(run["calls"]) for run in peer.runs()] == [1] * 5


@pytest.mark.parametrize("peer", [("http", NEW)], indirect=True, ids="-".join)
async def test_a_handle_must_be_one_that_the_server_gave(peer):
    peer.toolcell.json("state", "set", "--session", "s1", 'cart:={"plum": 1}')
    async with peer.connect() as (client, _):
        for args in ({}, {HANDLE: "unknown"}, {HANDLE: "s1"}, {HANDLE: 7}):
            assert HANDLE in error(await client.call_tool("view_cart", args))


async def test_gives_results_and_errors_in_the_revisions_form(peer):
    async with peer.connect() as (client, call):
        text = await client.call_tool("text", {"length": 3})
        assert [block.text for block in text.content] == ["xxx"]
        assert value(text) == ({"result": "xxx"} if peer.revision == OLD else "xxx")
        assert error(await call("remove_item", item="fig")) == "tool: fig is not in the cart"
        assert error(await call("add_item", item=7)).startswith("invalid-args: ")
        with pytest.raises(MCPError) as refusal:
            await call("no_such_tool")
        assert refusal.value.code == types.INVALID_PARAMS


async def test_elicitation_decides_an_approval(peer):
    actions, asked = ["decline", "cancel", "accept"], []

    async def answer(_, params):
        asked.append(params.message)
        action = actions.pop(0)
        return types.ElicitResult(action=action, content={} if action == "accept" else None)

    async with peer.connect(elicitation_callback=answer) as (_, call):
        await call("add_item", item="apple")
        for _ in range(2):
            assert error(await call("clear_cart")).startswith("rejected: ")
            assert value(await call("view_cart")) == {"apple": 1}
        assert value(await call("clear_cart")) == {}
        assert value(await call("view_cart")) == {}
    assert ["clear_cart" in message for message in asked] == [True] * 3


@pytest.mark.parametrize("peer", [("stdio", NEW)], indirect=True, ids="-".join)
async def test_an_approval_holds_only_for_the_tool_that_asked(peer):
    yes = types.ElicitResult(action="accept", content={})

    async def answer(*_):
        return yes

    async with peer.connect(elicitation_callback=answer) as (client, call):
        await call("add_item", item="apple")
        asked = await client.session.call_tool("clear_cart", allow_input_required=True)
        answers = dict.fromkeys(asked.input_requests, yes)
        with suppress(MCPError):
            await client.session.call_tool(
                "view_cart", request_state=asked.request_state, input_responses=answers
            )
        assert value(await call("view_cart")) == {"apple": 1}


async def test_a_call_made_while_a_person_decides(peer):
    async def view():
        seen.append(value(await call("view_cart")))

    async def answer(*_):
        group.start_soon(view)
        # The old revision holds that call until this answer.
        with anyio.move_on_after(0.5 if peer.revision == OLD else PATIENCE):
            while not seen:
                await anyio.sleep(0.02)
        return types.ElicitResult(action="accept", content={})

    seen = []
    async with peer.connect(elicitation_callback=answer) as (_, call):
        await call("add_item", item="apple")
        async with anyio.create_task_group() as group:
            cleared = await call("clear_cart")
    if peer.revision == OLD:
        assert (value(cleared), seen) == ({}, [{}])
    else:
        assert "call again" in error(cleared)
        assert seen == [{"apple": 1}]


async def test_a_client_without_elicitation_is_refused(peer):
    async with peer.connect() as (_, call):
        await call("add_item", item="apple")
        assert error(await call("clear_cart")).startswith("rejected: ")
        assert value(await call("view_cart")) == {"apple": 1}


async def test_a_reload_sends_list_changed(peer):
    changed = anyio.Event()

    async def notice(message):
        if isinstance(message, types.ToolListChangedNotification):
            changed.set()

    async with peer.connect(message_handler=notice) as (client, _):
        assert client.server_capabilities.tools.list_changed
        assert "session_ops" not in {tool.name for tool in (await client.list_tools()).tools}
        listening = client.listen(tools_list_changed=True) if peer.revision == NEW else None
        async with listening or nullcontext() as subscription:
            agent = peer.toolcell.agent
            agent.write_text(agent.read_text().replace('"text"', '"text", "session_ops"'))
            with anyio.fail_after(10):
                await (anext(subscription) if subscription else changed.wait())
        assert "session_ops" in {tool.name for tool in (await client.list_tools()).tools}


async def test_cancelling_stops_a_call(peer):
    async with peer.connect() as (_, call):
        assert (await call("session_increment", key="session:n")).content[0].text == "1"
        with anyio.fail_after(10):
            async with anyio.create_task_group() as group:
                group.start_soon(
                    lambda: call("session_increment", key="session:n", sleep_ms=25_000)
                )
                while len(peer.runs()) < 2:
                    await anyio.sleep(0.05)
                group.cancel_scope.cancel()
            while peer.runs()[1]["status"] == "open":
                await anyio.sleep(0.05)
            assert (await call("session_increment", key="session:n")).content[0].text == "2"
    assert peer.runs()[1]["error"]["kind"] == "cancelled"


def test_what_a_guest_prints_never_reaches_standard_output(tmp_path):
    toolcell = Toolcell.with_tools(tmp_path)
    command = [*toolcell.command, "mcp", "--session", "s1"]
    hello = {
        "protocolVersion": OLD,
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "print"}},
    ]
    # The clients skip a line that is not protocol, so this reads the pipe itself.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mcp:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0"} | message), file=mcp.stdin, flush=True)
            if "id" in message:
                assert json.loads(mcp.stdout.readline())["id"] == message["id"]
        assert mcp.communicate(timeout=PATIENCE)[0] == ""
    assert mcp.returncode == 0
    [run] = toolcell.json("session", "show", "s1")["runs"]
    assert run["calls"][0]["logs"] == "to stdout\nto stderr\n"
