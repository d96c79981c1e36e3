"""Runs the binary under test, on an agent file and a temporary database."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
OLD, NEW = REVISIONS = ("2025-11-25", "2026-07-28")
PATIENCE = 30


class Toolcell:
    def __init__(self, agent: Path, folder: Path) -> None:
        self.agent = agent
        self.folder = folder
        self.command = [os.environ["TOOLCELL"], "-a", str(agent), "--db", str(folder / "state.db")]

    @classmethod
    def with_tools(cls, folder: Path) -> "Toolcell":
        """Uses a copy of tools.toml, which the test may change."""
        agent = folder / "agent.toml"
        agent.write_text((HERE / "tools.toml").read_text().replace("$ROOT", str(ROOT)))
        return cls(agent, folder)

    def json(self, *args: str) -> Any:
        return json.loads(output(*self.command, "--json", *args))

    @contextmanager
    def serve(self, **env: str) -> Iterator[str]:
        """Serves on a free loopback port, and yields the URL."""
        log = self.folder / "serve.log"
        command = [*self.command, "serve", "--listen", "127.0.0.1:0"]
        with log.open("w") as stderr:
            server = subprocess.Popen(command, stderr=stderr, env=os.environ | env)
        try:
            deadline = time.monotonic() + PATIENCE
            while not (ready := re.search(r"listening on (http://\S+)\s", log.read_text())):
                assert server.poll() is None, "the server did not start"
                assert time.monotonic() < deadline, "the server was not ready in time"
                time.sleep(0.02)
            yield ready[1]
            assert server.poll() is None, "the server died"
            assert "panicked" not in log.read_text()
        finally:
            server.kill()
            server.wait()
            print(log.read_text())


def output(*command: str | Path, cwd: Path | None = None, **env: str) -> str:
    """What a command prints. It must succeed."""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, timeout=180
    )
    if done.returncode:
        raise AssertionError(f"exit status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout
