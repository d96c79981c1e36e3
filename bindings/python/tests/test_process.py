"""Signals, the GIL, exits and forks."""

import contextvars
import multiprocessing
import os
import queue
import shutil
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from pages import wait_until
from support import CART, PATIENCE, SHOP, program

from toolcell import Agent, QueueModel, Reply, Trusted, hook

ADD = "Add 2 apples to my cart."

PAYING = """
    import os, sys, time
    from toolcell import Agent, QueueModel, Reply

    def pay() -> None:
        {before}
        print("paying")
        time.sleep(600)

    agent = Agent("a", tools=[pay], model=QueueModel(Reply.call("pay")))
    agent.session("s1").run("Pay.")
"""


def test_ctrl_c_cancels_the_run_and_ends_the_program(tmp_path):
    with program(PAYING.format(before=""), tmp_path) as process:
        assert process.stdout.readline() == "paying\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
        assert process.stderr.read().endswith("KeyboardInterrupt\n")
    assert Agent("a").session("s1").transcript().runs[0].error.kind == "cancelled"


def resume_payment():
    def pay() -> None:
        raise AssertionError("paid twice")

    run = Agent("a", tools=[pay], model=QueueModel("Unsure.")).session("s1").resume()
    assert (run.output, run.calls[0].error.kind) == ("Unsure.", "interrupted")


def test_a_killed_tool_is_not_run_again(tmp_path):
    with program(PAYING.format(before=""), tmp_path) as process:
        assert process.stdout.readline() == "paying\n"
    resume_payment()


def test_a_child_does_not_keep_its_dead_parents_lock(tmp_path):
    # The child lives until its input is closed.
    fork = "if os.fork() == 0: print('forked'); sys.stdin.read(); os._exit(0)\n        os.wait()"
    with program(PAYING.format(before=fork), tmp_path) as process:
        assert process.stdout.readline() == "forked\n"
        process.kill()
        process.wait()
        assert next(Agent("a").sessions()).status == "interrupted"
        resume_payment()


def test_a_program_can_exit_with_runs_in_flight(tmp_path):
    source = f"""
        import threading
        from toolcell import Agent

        agent = Agent.from_file({str(SHOP)!r}, db=":memory:")
        def keep_running():
            while True:
                list(agent.session().stream({ADD!r}))
        for _ in range(4):
            threading.Thread(target=keep_running, daemon=True).start()
        unfinished = agent.session().stream({ADD!r})
        next(unfinished)
        agent.session().run({ADD!r})
    """
    with program(source, tmp_path) as process:
        assert process.communicate(timeout=PATIENCE) == ("", "")
        assert process.returncode == 0


def test_other_threads_run_while_one_waits_for_the_host():
    together = threading.Barrier(3, timeout=PATIENCE)

    def meet() -> None:
        together.wait()

    agent = Agent("a", tools=[meet])
    threads = [threading.Thread(target=agent.session().call, args=["meet"]) for _ in range(2)]
    for thread in threads:
        thread.start()
    together.wait()
    for thread in threads:
        thread.join()
    transcripts = [agent.session(info.session).transcript() for info in agent.sessions()]
    assert [transcript.runs[0].calls[0].ok for transcript in transcripts] == [True, True]


def in_children(work, count=1):
    children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(count)]
    for child in children:
        child.start()
    return children


def assert_succeed(children):
    try:
        for child in children:
            child.join(PATIENCE)
        assert [child.exitcode for child in children] == [0] * len(children)
    finally:
        for child in children:
            child.kill()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_forked_workers_share_an_agent_that_their_parent_is_using(store, request, tmp_path):
    db = request.getfixturevalue("postgres") if store == "postgres" else tmp_path / "state.db"

    async def double(number: int) -> int:
        return 2 * number

    def add_five_times():
        for _ in range(5):
            session.run(ADD).require_output()
            assert session.call("double", {"number": 2}).result == 4

    with Agent.from_file(SHOP, db=db, tools=[Trusted(double)]) as agent:
        session = agent.session("shared")
        add_five_times()
        meanwhile = threading.Thread(target=add_five_times)
        meanwhile.start()
        assert_succeed(in_children(add_five_times, count=3))
        meanwhile.join()
        add_five_times()
        assert session.get("cart") == {"apples": 60}


def test_a_worker_in_another_folder_has_its_parents_database(monkeypatch, tmp_path):
    def read():
        assert agent.stored().get("app:key") == 1

    with Agent("a") as agent:
        agent.stored().set("app:key", 1)
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir(tmp_path / "elsewhere")
        assert_succeed(in_children(read))


def test_a_workers_commits_outlive_its_parents_connection(shop):
    """SQLite deletes its log when the last connection that it can see is closed."""
    session = shop.session("s1")
    session.run(ADD)
    step = multiprocessing.get_context("fork").Barrier(2, timeout=PATIENCE)

    def add_before_and_after():
        session.run(ADD).require_output()
        step.wait()
        step.wait()
        session.run(ADD).require_output()

    children = in_children(add_before_and_after)
    step.wait()
    session.get("cart")
    shop.close()
    step.wait()
    assert_succeed(children)
    assert Agent.from_file(SHOP, db=Path("state.db")).session("s1").get("cart") == {"apples": 6}
    with closing(sqlite3.connect("state.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_an_agent_that_was_closed_in_mid_call_leaves_no_file_open_in_a_worker(tmp_path):
    def fork_after_closing() -> None:
        agent.close()
        assert_succeed(in_children(check_descriptors))

    def check_descriptors():
        files = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        assert [file for file in files if file.startswith(str(tmp_path))] == []

    agent = Agent("a", tools=[fork_after_closing])
    assert agent.session().call("fork_after_closing").error is None


def test_a_worker_can_compile_after_its_parent_has(tmp_path, monkeypatch):
    shutil.copy(CART, "cart.wasm")

    def compile_cart():
        os.environ["TOOLCELL_CACHE"] = str(tmp_path / f"cache-{os.getpid()}")
        assert agent.session().call("add_item", {"item": "fig"}).result == {"fig": 1}

    monkeypatch.setenv("TOOLCELL_CACHE", str(tmp_path / "cache"))
    agent = Agent("a", db=":memory:", model=QueueModel(Reply("Hi.")))
    agent.load_plugin("cart", path="cart.wasm", write=["session:cart"])
    assert_succeed(in_children(compile_cart))
    assert len(list(tmp_path.glob("cache*/compiled/*.cwasm"))) == 2


def test_a_direct_call_goes_on_after_ctrl_c_and_then_lets_go_of_its_caller():
    tenant = contextvars.ContextVar("tenant")
    may_go_on, seen = threading.Event(), queue.SimpleQueue()

    @hook("before_call")
    def interrupt(event):
        signal.raise_signal(signal.SIGINT)
        may_go_on.wait(PATIENCE)

    def note() -> None:
        seen.put(tenant.get(None))

    tenant.set("acme")
    with Agent("a", db="state.db", tools=[note], hooks=[interrupt]) as agent:
        with pytest.raises(KeyboardInterrupt):
            agent.session().call("note")
        may_go_on.set()
        assert seen.get(timeout=PATIENCE) == "acme"
    assert wait_until(lambda: not Path("state.db-wal").exists())
