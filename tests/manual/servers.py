"""The servers that the manual names, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pages import wait_until

ROOT = Path(__file__).resolve().parents[2]
NOBODY = 65534


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@contextmanager
def model(folder: Path) -> Iterator[str]:
    """Gives a real model's recorded answers, which add two apples, and yields its address.

    If `folder` has a file `hold`, the request after a call renames it `held` and is not answered.
    """
    stopping = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            last = json.dumps(request["messages"][-1])
            has_result = "tool_use_id" in last or "tool_call_id" in last
            if has_result and (folder / "hold").exists():
                (folder / "hold").rename(folder / "held")
                stopping.wait()
                return
            provider = "ant" if self.path.endswith("/messages") else "oai"
            name = f"{provider}-{'final' if has_result else 'call'}-stream.sse"
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write((ROOT / "tests/wire" / name).read_bytes())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            stopping.set()
            server.shutdown()


@contextmanager
def running(command: list[str], ready: str, stop: int, **options: Any) -> Iterator[None]:
    """Runs a server, from when it has printed `ready`."""
    with tempfile.NamedTemporaryFile() as file:
        log = Path(file.name)
        server = subprocess.Popen(command, stdout=file, stderr=file, **options)
        try:
            wait_until(lambda: ready in log.read_text() or server.poll() is not None)
            assert ready in log.read_text()
            yield
        finally:
            server.send_signal(stop)
            server.wait()
            print(log.read_text())


@contextmanager
def registry(folder: Path, port: int) -> Iterator[None]:
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    (folder / "registry.yml").write_text(json.dumps(settings))
    command = ["docker-registry", "serve", "registry.yml"]
    with running(command, "listening on", signal.SIGKILL, cwd=folder):
        yield


def certify(folder: Path) -> None:
    """Leaves `tls.crt` and `tls.key`, for the proxy and the database."""
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=manual"
        " -addext basicConstraints=CA:FALSE"
        " -addext subjectAltName=DNS:agents.example.com,IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=folder, check=True)


@contextmanager
def postgres(certified: Path, port: int) -> Iterator[None]:
    """A server with TLS, whose role `toolcell` owns the database `agents`."""
    with tempfile.TemporaryDirectory() as folder:
        files = [shutil.copy(certified / name, folder) for name in ("tls.crt", "tls.key")]
        options: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:  # The server will not run as root.
            options |= {"user": NOBODY, "group": NOBODY}
            for path in [folder, *files]:
                os.chown(path, NOBODY, NOBODY)
        initdb = "initdb -D data -U admin -A trust -E UTF8 --locale=C --no-sync"
        subprocess.run(initdb.split(), check=True, **options)
        command = f"postgres -D data -h 127.0.0.1 -p {port} --unix_socket_directories= --ssl=on"
        command += " --ssl_cert_file=../tls.crt --ssl_key_file=../tls.key"
        with running(command.split(), "ready to accept connections", signal.SIGQUIT, **options):
            psql = ["psql", "-X", f"postgres://admin@127.0.0.1:{port}/postgres", "-c"]
            for sql in (
                "CREATE ROLE toolcell LOGIN CREATEDB",
                "CREATE DATABASE agents OWNER toolcell",
            ):
                subprocess.run([*psql, sql], check=True)
            yield
