"""What the wheel holds."""

import runpy
import signal
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from support import COMMAND, PATIENCE, ROOT, SHOP

import _toolcell
import toolcell

SDK = ROOT / "guest-tools/sdk/python/toolcell"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_it_is_one_wheel_for_every_python_with_the_interpreter_in_it():
    assert "Tag: cp311-abi3-" in distribution("toolcell").read_text("WHEEL")
    [interpreter] = Path(_toolcell.__file__).parent.glob("*.wasm")
    assert interpreter.read_bytes().startswith(b"\0asm")


def test_it_has_every_file_and_name_of_the_sdk():
    installed = Path(toolcell.__file__).parent
    for file in SDK.rglob("*.py"):
        path = file.relative_to(SDK)
        # The wheel has its own `__init__.py`, and leaves out what can run only in a cell.
        if path.parts[0] not in ("__init__.py", "_cell", "_component.py"):
            assert (installed / path).read_text() == file.read_text()
    names = run(sys.executable, "-Bc", "import toolcell; print(*toolcell.__all__)", cwd=SDK.parent)
    assert "Agent" not in names
    assert set(names.split()) <= set(toolcell.__all__)
    runpy.run_path(ROOT / "tests/compat/v0_1_0/sdks/python.py")


def test_each_name_is_imported_when_it_is_used_and_is_what_the_stub_says():
    def loaded_by(program):
        modules = run(sys.executable, "-c", f"{program}; import sys; print(*sys.modules)").split()
        return {"asyncio", "logging", "_toolcell", "toolcell._tool", "toolcell.events"} & {*modules}

    assert loaded_by("from toolcell import tool") == {"toolcell._tool"}
    session = f"toolcell.Agent.from_file({str(SHOP)!r}, db=':memory:').session()"
    assert loaded_by(f"import toolcell; {session}.run('What is in my cart?')") == {"_toolcell"}

    stub = {"__package__": "toolcell"}
    exec(Path(toolcell.__file__).with_suffix(".pyi").read_text(), stub)
    assert sorted(stub["__all__"]) == toolcell.__all__
    assert [name for name in toolcell.__all__ if getattr(toolcell, name) is not stub[name]] == []


def test_a_plugin_with_its_own_copy_of_the_sdk_still_passes_its_tests():
    run(COMMAND, "new", "counter", "--lang", "python")
    Path("counter/test_copy.py").write_text(
        "import toolcell\ndef test_is_the_copy(): assert not hasattr(toolcell, 'Agent')"
    )
    printed = run(COMMAND.with_name("pytest"), cwd="counter")
    assert "toolcell-" in printed  # pytest lists its plugins.
    assert "2 passed" in printed


def test_the_command_has_the_exit_status_of_the_binary():
    agent = ["-a", SHOP, "--db", "state.db"]
    assert run(sys.executable, "-m", "toolcell", *agent, "run", "What is in my cart?")
    assert subprocess.run([COMMAND, *agent, "run", "Clear my cart."]).returncode == 3
    assert subprocess.run([COMMAND, "rnu"]).returncode == 2


def test_ctrl_c_ends_a_command():
    command = [COMMAND, "-a", SHOP, "--db", "state.db", "state", "import", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        # This is more than a pipe holds, so the command is reading by the time that it is written.
        process.stdin.write(b" " * (1 << 20))
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
