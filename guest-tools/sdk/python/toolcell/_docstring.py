"""Descriptions from docstrings, in Google or Sphinx style."""

import inspect
import re
from typing import NamedTuple

_SECTION = re.compile(
    r"^(?:Args|Arguments|Parameters|Attributes): *\n(?P<entries>(?:(?: .*)?\n)*)", re.MULTILINE
)
# An entry runs on over the lines that are indented further than its first.
_ENTRY = re.compile(
    r"^(?P<indent> *)\*{0,2}(?P<name>\w+) *(?:\(.*?\))?:(?P<text>.*\n(?:(?:(?P=indent) .*)?\n)*)",
    re.MULTILINE,
)
_SPHINX_FIELD = re.compile(
    r"^:(?P<kind>param|type) (?:[^:\n]* )?(?P<name>\w+):(?P<text>.*\n(?: .*\n)*)", re.MULTILINE
)


class Docstring(NamedTuple):
    """A docstring, split into what it says of each argument or attribute, and the rest."""

    description: str
    members: dict[str, str]


def parse(docstring: str | None) -> Docstring:
    text = inspect.cleandoc(docstring or "") + "\n"
    entries = [
        entry
        for section in _SECTION.finditer(text)
        for entry in _ENTRY.finditer(section["entries"])
    ]
    entries += [field for field in _SPHINX_FIELD.finditer(text) if field["kind"] == "param"]
    return Docstring(
        description=_SPHINX_FIELD.sub("", _SECTION.sub("", text)).strip(),
        members={entry["name"]: " ".join(entry["text"].split()) for entry in entries},
    )
