"""MCP servers that misbehave, and calls that must not be sent twice."""

import sys

import pytest
from server_project import CART, SERVERS, UNRULY, free_port, outcomes, server, unruly, wait_until

FAILED = "the MCP server `unruly` failed:"
LIMITS = 'limits = { result = 1000, http_body = "1MiB" }'
IMPATIENT = 'limits = { timeout = "2s" }'


def test_each_bad_answer_has_its_error_and_the_server_goes_on(project):
    project.set_agent(unruly(LIMITS))
    calls = ["pid", "fail", "refuse", "ask", "misfit", "big", "huge", "chatter", "dotted_name"]
    pid, fail, refuse, ask, misfit, big, huge, chatter, dotted = outcomes(project.run(*calls))

    assert fail == "tool: out of stock"
    assert refuse == f"tool: {FAILED} it answered: no such order"
    assert ask.startswith(
        f"invalid-output: {FAILED} its answer is unusable: it asks for more input"
    )
    assert misfit.startswith(
        "invalid-output: the result does not fit the output schema of `misfit`"
    )
    assert big.startswith("limit: the result, at 2002 bytes, passed the limit")
    assert huge.startswith(f"limit: {FAILED} it sent a message of over 1.0 MiB")
    assert pid == chatter == dotted
    assert project.log() == ["start", *calls[:-1], "dotted.name"]


def test_no_part_of_a_result_is_lost(project):
    project.set_agent(unruly())
    run = project.run("picture", "unfit_picture", "null", "fail_in_file")
    picture, unfit, null, failure = outcomes(run)

    assert picture["content"][0]["type"] == "image"
    assert picture["structuredContent"] == {"total": 1}
    assert unfit.startswith("invalid-output: the result does not fit the output schema")
    assert null == "plain"
    assert failure == "tool: no space"


def test_a_line_that_cannot_be_parsed_does_not_leave_its_call_waiting(project):
    project.set_agent(unruly())
    cut, deep = outcomes(project.run("cut", "deep"))

    assert cut == "\\ud83d \U0001f600 \ufffd"
    assert deep.startswith(f"invalid-output: {FAILED} its answer is unusable: JSON nests more")


def test_a_server_may_ping_and_is_refused_roots(project):
    project.set_agent(unruly())
    [answers] = outcomes(project.run("interview"))
    assert answers["ping"]["result"] == {}
    assert answers["roots/list"]["error"]["code"] == -32601


def test_a_server_that_dies_is_started_again_for_the_next_call(project):
    project.set_agent(CART, unruly())
    run = project.run("pid", "die", "pid", ("add_item", {"item": "apple"}))
    before, died, after, cart = outcomes(run)

    assert died == f"trap: {FAILED} it ended with exit status: 7"
    assert run["calls"][1]["effect"]
    assert before != after
    assert cart == {"apple": 1}
    assert project.log() == ["start", "pid", "die", "start", "pid"]
    # Every session shares the process, so what it prints is for the operator alone.
    assert "| the disk is on fire" in project.stderr
    assert "on fire" not in str(run)


def test_a_call_that_the_server_cannot_be_started_again_for_has_no_effect(project):
    once = ["sh", "-c", 'test -e log && echo "a stale lock" >&2 && exit 4; exec "$@"', "sh"]
    project.set_agent(server("unruly", once + UNRULY))
    run = project.run("die", "pid")

    assert (
        outcomes(run)[1] == "trap: cannot use the MCP server `unruly`: it ended with exit status: 4"
    )
    assert not run["calls"][1]["effect"]
    assert "| a stale lock" in project.stderr


def test_a_commands_keys_are_blanked_in_its_errors(project):
    env = f'env = {{ KEY = "${{KEY}}", FIXED = "a-fixed-key", FOLDER = "{project.folder}" }}'
    project.set_agent(unruly(env))
    for key in "the-right-key", 'a "quoted"\n\\key':
        [error] = outcomes(project.run("quote_env", KEY=key))
        assert error.endswith(f'bad key {{"got":"[secret] [secret] {project.folder}"}}')

    complain = ["sh", "-c", 'echo "cannot use $KEY or $0" >&2', "--token=${TOKEN}"]
    project.set_agent(server("broken", complain, env))
    refusal = project.refusal("check", KEY="two-line\nprivate-key", TOKEN="a-long-token")
    assert "| cannot use [secret] or --token=[secret]\n" in refusal

    project.set_agent(server("broken", ["unsplit --token=${TOKEN}"], ""))
    refusal = project.refusal("check", TOKEN="a-long-token")
    assert "`unsplit --token=[secret]` cannot be run" in refusal


def test_a_slow_call_is_cancelled_and_only_a_stuck_server_is_replaced(project):
    project.set_agent(unruly(IMPATIENT))
    first, slow, second, stuck, third = outcomes(project.run("pid", "wait", "pid", "freeze", "pid"))

    assert slow == stuck == f"timeout: {FAILED} it did not answer within the limit of 2s"
    assert first == second != third
    assert project.log() == ["start", "pid", "wait", "cancelled", "pid", "freeze", "start", "pid"]


def test_noise_that_spoils_an_answer_is_named(project):
    project.set_agent(unruly(IMPATIENT))
    spoilt, pid = outcomes(project.run("glue", "pid"))

    assert spoilt.endswith("and has printed text that is not MCP on its standard output")
    assert pid.isdigit()
    assert "| 50% done [2J" in project.stderr


@pytest.mark.parametrize(
    ("command", "settings", "parts"),
    [
        (["no-such-program"], "", ["`no-such-program` cannot be run", "help: install it"]),
        (["npx -y server"], "", ["each of its arguments as a string of its own"]),
        (
            [sys.executable, "-c", "raise SystemExit('set API_KEY first')"],
            "",
            ["it ended with exit status: 1", "its standard error:\n    | set API_KEY first"],
        ),
        (
            ["sh", "-c", "echo 'Log in to go on'; sleep 600"],
            'start_timeout = "1s"',
            ["did not list its tools within 1s", "| Log in to go on", "raise `start_timeout`"],
        ),
    ],
    ids=["missing", "unsplit", "failing", "hanging"],
)
def test_a_server_that_cannot_start_fails_check(project, command, settings, parts):
    project.set_agent(server("broken", command, settings))
    error = project.refusal("check")
    for part in ["cannot use the MCP server `broken`", "agent.toml:6", *parts]:
        assert part in error


def lister(way):
    return server("lister", [sys.executable, "-S", str(SERVERS / "lister.py"), way], LIMITS)


@pytest.mark.parametrize(
    ("way", "reason"),
    [
        ("endless", "its list of tools has more than 200 pages"),
        ("many", "it has more than 1000 tools"),
        ("long", "its list of tools is over 1.0 MiB"),
        ("none", "it offers no tools"),
        ("future", "it speaks only revision 2099-01-01 of MCP"),
    ],
)
def test_a_server_that_cannot_be_used_is_refused_with_the_reason(project, way, reason):
    project.set_agent(lister(way))
    assert f"cannot use the MCP server `lister`: {reason}" in project.refusal("check")


@pytest.mark.parametrize("way", ["empty cursor ends", "empty cursor goes on"])
def test_an_empty_cursor_may_mean_either(project, way):
    project.set_agent(lister(way))
    assert outcomes(project.run("tool_0", "tool_1")) == ["tool_0", "tool_1"]


def test_a_server_that_cannot_start_stops_the_others(project):
    project.set_agent(server("deaf", ["sleep", "600"]), server("missing", ["no-such-program"]))
    assert "cannot use the MCP server `missing`" in project.refusal("check")
    project.check_nothing_is_left()


def test_kill_9_ends_a_server_that_ignores_signals_and_its_call_is_not_sent_again(project):
    project.set_agent(unruly())
    with project.killed_after("entrench"):
        wait_until(lambda: "entrenched" in project.log())
        wait_until(lambda: "sleep 600 " in project.processes().values())
    project.check_nothing_is_left()

    run = project.resume()
    assert outcomes(run)[0].startswith("interrupted: ")
    assert run["calls"][0]["effect"]
    assert project.log() == ["start", "entrench", "entrenched", "start"]


def test_a_read_only_call_is_sent_again_after_kill_9(project):
    project.set_agent(unruly('read_only = ["wait"]'))
    with project.killed_after("wait"):
        wait_until(lambda: "wait" in project.log())
        wait_until(lambda: project.has_stored('"wait"'))
    (project.folder / "go").touch()

    assert outcomes(project.resume())[0].isdigit()
    assert project.log() == ["start", "wait", "start", "wait"]


def test_nothing_that_http_answers_gets_a_call_sent_twice_or_shows_the_key(project):
    port = free_port()
    with project.listening(port, *UNRULY, str(port)) as url:
        headers = 'headers = { Authorization = "Bearer ${KEY}" }'
        project.set_agent(f'[mcp.unruly]\nurl = "{url}?key=${{KEY}}"\n{headers}\n{LIMITS}')
        calls = ["expire", "pid", "redirect", "overload", "hang_up", "leak", "quote_key"]
        calls += ["huge", "pid"]
        run = project.run(*calls, KEY="the-right-key")
        refusal = project.refusal("check", KEY="the-wrong-key")
    expired, first, redirected, overloaded, hung_up, leaked, quoted, huge, second = outcomes(run)

    assert project.log() == ["start", *calls]
    assert expired == f"tool: {FAILED} it answered: HTTP 404, so it has forgotten the session"
    assert redirected == f"tool: {FAILED} it answered: HTTP 307 Temporary Redirect"
    assert overloaded == f"tool: {FAILED} it answered: HTTP 503"
    assert hung_up.startswith(f"trap: {FAILED} the connection failed: ")
    assert leaked.endswith("bad request from Bearer [secret]")
    assert quoted == "tool: Bearer [secret] may not do that"
    assert huge.startswith(f"limit: {FAILED} it sent a message of over 1.0 MiB")
    assert first == second

    assert "HTTP 401 Unauthorized: Bearer [secret] is not known\n" in refusal
    assert "the-wrong-key" not in refusal
    for file in project.folder.glob("state.db*"):
        assert b"the-right-key" not in file.read_bytes()


@pytest.mark.parametrize("command", [["check"], ["run", "go"], ["chat"], ["mcp"]])
def test_a_command_ends_its_http_session_before_it_exits(project, command):
    port = free_port()
    with project.listening(port, *UNRULY, str(port)) as url:
        headers = 'headers = { Authorization = "Bearer the-right-key" }'
        project.set_agent(f'[mcp.unruly]\nurl = "{url}"\n{headers}')
        project.script({"go": ["pid"]})
        project.do(*command)
        assert (project.folder / "sessions").read_text() == "0"
