"""What no durable turn can avoid: its waits for the disk, and its two requests to the model."""

import json
import os
import socket
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from contenders import Contender
from model import Json
from process import Failure
from trial import TURNS, Trial

COMMITS = 3
"""Toolcell's, in a turn: the message, the call with its write, and the reply."""
PAGES = bytes(3 * 4096)
"""The least that one of those commits adds to SQLite's log."""


def per_turn(work: Callable[[], None]) -> tuple[float, float]:
    """The CPU and wall time in ms of a turn, where `work` does all the turns on this thread."""
    cpu, wall = time.thread_time(), time.perf_counter()
    work()
    cpu, wall = time.thread_time() - cpu, time.perf_counter() - wall
    return cpu * 1000 / TURNS, wall * 1000 / TURNS


def bare_commits(scratch: Path) -> tuple[float, float]:
    """The cost of only appending to a file and syncing it."""
    with tempfile.NamedTemporaryFile(dir=scratch, buffering=0) as log:

        def commit_all() -> None:
            for _ in range(TURNS * COMMITS):
                log.write(PAGES)
                os.fsync(log.fileno())

        return per_turn(commit_all)


def bare_requests(contender: Contender, scratch: Path) -> tuple[float, float]:
    """The cost of only sending the contender's own requests on a socket, and taking the answers."""
    with Trial(contender, scratch) as trial:
        sent: list[Json] = []
        with trial.chat("s") as chat:
            chat.advance(1)
            trial.model.on_request = sent.append
            chat.advance(TURNS)
        requests = [as_http(request) for request in sent]

        with socket.create_connection(("127.0.0.1", trial.model.server_port)) as connection:

            def send_all() -> None:
                for request in requests:
                    connection.sendall(request)
                    # The model sends each answer in one piece.
                    if not connection.recv(1 << 16).endswith(b"[DONE]\n\n"):
                        raise Failure("the model did not answer a bare request in one piece")

            return per_turn(send_all)


def as_http(request: Json) -> bytes:
    body = json.dumps(request, separators=(",", ":")).encode()
    head = f"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body
