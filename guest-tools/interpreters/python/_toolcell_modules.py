"""Imports a plugin's own modules, from the bytecode that the host keeps for them."""

import marshal
import sys
from collections.abc import Sequence
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import MAGIC_NUMBER, module_from_spec
from types import ModuleType

from wit_world.imports import program

# This header of a `.pyc` file tells Python not to compare it with its source.
BYTECODE_HEADER = MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)

# Where the host shows a plugin's packages, if it has any.
_PACKAGES = "/toolcell-packages"

# The name of the entry's module, if its file's name cannot be used.
_ENTRY_NAME = "__plugin__"


def run_entry() -> ModuleType:
    """Imports the file that has the tools. Only from now on can imports find the plugin's files."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
    sys.path.append(_PACKAGES)

    path = program.entry()
    name = path.removesuffix(".py")
    if "." in name or name in sys.modules or name in sys.stdlib_module_names:
        name = _ENTRY_NAME
    loader = _Loader(path)
    module = module_from_spec(loader.spec(name))
    sys.modules[name] = module
    loader.exec_module(module)
    return module


def check_names() -> None:
    """Refuses a module that an import could never reach, because Python has one of that name."""
    for path in program.paths():
        name = path.partition("/")[0].removesuffix(".py")
        if name in sys.stdlib_module_names and path != program.entry():
            raise ImportError(f"`{path}` has the name of the standard module `{name}`; rename it")


@cache
def _files() -> frozenset[str]:
    return frozenset(program.paths())


@cache
def _folders() -> frozenset[str]:
    folders: set[str] = set()
    for file in _files():
        parts = file.split("/")
        folders.update("/".join(parts[:length]) for length in range(1, len(parts)))
    return frozenset(folders)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] in sys.stdlib_module_names:
            return None
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in _files():
                return _Loader(file).spec(name)
        # A folder with no `__init__.py` is a package too, and has no code to load.
        if stem in _folders():
            return ModuleSpec(name, None, is_package=True)
        return None


class _Loader(Loader):
    def __init__(self, path: str) -> None:
        self._path = path

    def spec(self, name: str) -> ModuleSpec:
        is_package = self._path.endswith("/__init__.py")
        spec = ModuleSpec(name, self, origin=self._path, is_package=is_package)
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        bytecode = program.compiled(self._path) or b""
        exec(marshal.loads(bytecode[len(BYTECODE_HEADER) :]), vars(module))

    def get_source(self, name: str) -> str | None:
        """Gives tracebacks and `inspect` the lines of the module."""
        return program.source(self._path)
