"""The build backend. maturin makes the wheel, and this adds the Python interpreter component.

Only the host knows how to make the interpreter, so the library that was just built is asked to.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import maturin

_ADD_INTERPRETER = """
from _toolcell import native
native.set_library_file(native.__file__)
native.add_interpreter_to_package()
"""

# With no Rust installed, maturin would download a toolchain unasked. Now it says what is missing.
os.environ.setdefault("MATURIN_NO_INSTALL_RUST", "1")

prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with TemporaryDirectory() as scratch:
        name: str = maturin.build_wheel(scratch, config_settings, metadata_directory)
        _wheel("unpack", "--dest", f"{scratch}/unpacked", f"{scratch}/{name}")
        [contents] = Path(scratch, "unpacked").iterdir()

        # pip isolates a build with these variables, which would break the pip that the host runs.
        # The last would hide the unpacked wheel, which is imported from the working folder.
        isolation = ("PYTHONPATH", "PYTHONNOUSERSITE", "PIP_BUILD_TRACKER", "PYTHONSAFEPATH")
        env = {name: value for name, value in os.environ.items() if name not in isolation}
        command = [sys.executable, "-B", "-c", _ADD_INTERPRETER]
        subprocess.run(command, cwd=contents, env=env, check=True)

        _wheel("pack", "--dest-dir", wheel_directory, str(contents))
    return name


def _wheel(*args: str) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *args], check=True)
