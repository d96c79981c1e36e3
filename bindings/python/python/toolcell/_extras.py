"""The versions of each framework that its adapter works with."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple


class Requirement(NamedTuple):
    package: str
    tested: str
    """The version that the adapter is tested with, which is the oldest that it accepts."""
    too_new: str

    def __str__(self) -> str:
        return f"{self.package}>={self.tested},<{self.too_new}"


# pyproject.toml has the same, as the package's extras.
EXTRAS = {
    "agno": [Requirement("agno", "3.1.10", "4")],
    "langchain": [
        Requirement("langchain-core", "1.9.6", "2"),
        Requirement("langgraph", "1.3.6", "2"),
        Requirement("langgraph-prebuilt", "1.2.0", "2"),
    ],
    "llamaindex": [
        Requirement("llama-index-core", "0.14.26", "0.15"),
        Requirement("llama-index-workflows", "2.26.1", "3"),
    ],
}


@contextmanager
def importing(extra: str) -> Iterator[None]:
    """Wraps an adapter's imports of its framework, so that an unsupported one is a clear error.

    The adapters depend on how their frameworks behave inside, which only some versions share.
    """
    advice = f"install the package with its extra, as `toolcell[{extra}]`"
    for required in EXTRAS[extra]:
        try:
            found = version(required.package)
        except PackageNotFoundError:
            continue  # A bundled program may lack the metadata. The imports will tell.
        if not _numbers(required.tested) <= _numbers(found) < _numbers(required.too_new):
            raise ImportError(f"toolcell.{extra} needs {required}, not {found}; {advice}")
    try:
        yield
    except ImportError as error:
        tested = ", ".join(f"{each.package} {each.tested}" for each in EXTRAS[extra])
        raise ImportError(
            f"toolcell.{extra} cannot use its framework ({error}); it is tested with {tested}; "
            f"{advice}"
        ) from error


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]
