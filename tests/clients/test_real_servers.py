"""Agents that take their tools from the official MCP servers."""

import json
import sys
import time
from contextlib import ExitStack
from urllib.request import urlopen

import pytest
from harness import HERE, NEW
from server_project import CART, SERVERS, free_port, outcomes, post, server, wait_until

EVERYTHING = HERE / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
FILES = ["node_modules/.bin/mcp-server-filesystem", "notes"]
WEATHER = {"temperature", "conditions", "humidity"}


def test_three_servers_work_beside_a_sandboxed_plugin(project):
    (project.folder / "notes").mkdir()
    (project.folder / ".env").write_text("LEVEL=high\nOTHER=hidden\n")
    project.set_agent(
        CART,
        server("everything", ["node", str(EVERYTHING)], 'env = { LEVEL = "${LEVEL}" }'),
        server(
            "files",
            FILES,
            'tools = ["read_text_file", "write_file"]\nprefix = "notes_"\n'
            'read_only = ["read_text_file"]',
        ),
        server("time", [sys.executable, "-m", "mcp_server_time"]),
    )
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    run = project.run(
        ("add_item", {"item": "apple"}),
        ("echo", {"message": 'café "☕"\n'}),
        ("get-structured-content", {"location": "Chicago"}),
        "get-tiny-image",
        "get-env",
        ("get-sum", {"a": "one", "b": 2}),
        ("notes_write_file", {"path": "list.txt", "content": "apples"}),
        ("notes_read_text_file", {"path": "list.txt"}),
        ("notes_read_text_file", {"path": "missing.txt"}),
        "notes_list_allowed_directories",
        ("convert_time", noon),
    )
    cart, echo, weather, image, env, unfit, _, read, missing, left_out, tokyo = outcomes(run)

    assert cart == {"apple": 1}
    assert echo == 'Echo: café "☕"\n'
    assert set(weather) == WEATHER
    assert [block["type"] for block in image["content"]] == ["text", "image", "text"]
    assert image["content"][1]["mimeType"] == "image/png"
    assert set(json.loads(env)) == {"PATH", "HOME", "LEVEL"}
    assert json.loads(env)["LEVEL"] == "high"
    assert unfit.startswith("invalid-args: ")
    assert (project.folder / "notes/list.txt").read_text() == "apples"
    assert read == {"content": "apples"}
    assert missing.startswith("tool: ENOENT")
    assert left_out.startswith("unknown-tool: ")
    assert "T21:00:00+09:00" in str(tokyo)

    # `echo` hints that it only reads, but only the agent file is believed.
    effects = {call["tool"]: call["effect"] for call in run["calls"]}
    assert effects["echo"]
    assert effects["notes_write_file"]
    assert not effects["notes_read_text_file"]
    assert not effects["get-sum"]


def test_kill_9_under_npx_leaves_no_process_and_resume_does_not_send_the_call_again(project):
    project.set_agent(CART, server("everything", ["npx", "--no", "mcp-server-everything"]))

    # The server does not stop at the end of its input while this is under way.
    long_call = ("trigger-long-running-operation", {"duration": 600, "steps": 1})
    with project.killed_after(("add_item", {"item": "apple"}), long_call):
        wait_until(lambda: project.has_stored('{"effect":'))
        time.sleep(0.2)
        assert any(".bin/mcp-server-everything" in line for line in project.processes().values())
    project.check_nothing_is_left()

    cart, interrupted = outcomes(project.resume())
    assert cart == {"apple": 1}
    assert interrupted.startswith("interrupted: ")


def test_everything_over_http_outlasts_a_restart_that_forgets_the_session(project):
    port = free_port()
    command = ["node", "--require", SERVERS / "loopback.cjs", EVERYTHING, "streamableHttp"]
    project.set_agent(f'[mcp.everything]\nurl = "http://127.0.0.1:{port}/mcp"')
    project.script({"weather": [("get-structured-content", {"location": "Chicago"})]})

    with ExitStack() as first:
        first.enter_context(project.listening(port, *command, PORT=str(port)))
        with project.serve() as url:
            assert set(post(url, "weather")) == WEATHER
            first.close()
            time.sleep(1)
            with project.listening(port, *command, PORT=str(port)):
                assert set(post(url, "weather")) == WEATHER
            assert "the connection failed: Connection refused" in post(url, "weather")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_server_with_only_the_newest_protocol(project, transport):
    command = [sys.executable, str(SERVERS / "newest.py")]
    project.script({name: [name] for name in ("revision", "grow")})
    with ExitStack() as stack:
        if transport == "stdio":
            project.set_agent(server("newest", command))
        else:
            port = free_port()
            address = stack.enter_context(project.listening(port, *command, str(port)))
            project.set_agent(f'[mcp.newest]\nurl = "{address}"')
        url = stack.enter_context(project.serve())
        assert post(url, "revision") == {"result": NEW}

        # This revision announces a change only to a client that has asked for that.
        post(url, "grow")
        wait_until(lambda: "grown" in offered_tools(url))


def offered_tools(url):
    with urlopen(f"{url}/v1/tools") as response:
        return [tool["name"] for tool in json.load(response)["tools"]]
