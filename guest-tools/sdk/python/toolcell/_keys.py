"""Scopes, keys, and the patterns with which a tool asks for them."""

import re
from typing import NamedTuple, Self

SCOPES = ("call", "run", "session", "user", "app", "context", "config", "runtime")
READ_ONLY_SCOPES = ("context", "config", "runtime")
KEY_RULE = "a key is 1 to 256 bytes of UTF-8 with no control character, and does not end in `*`"

_MAX_KEY_BYTES = 256
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def is_key(text: str) -> bool:
    """Whether `text` obeys `KEY_RULE`."""
    return text != "" and not text.endswith("*") and is_prefix(text)


def is_prefix(text: str) -> bool:
    """Whether a key could start with `text`."""
    return not _FORBIDDEN.search(text) and len(text.encode()) <= _MAX_KEY_BYTES


class Pattern(NamedTuple):
    """One key or, if `key` ends in `*`, every key with that prefix."""

    scope: str
    key: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `scope:key`, or a bare session key."""
        scope, key = text.split(":", 1) if ":" in text else ("session", text)
        if scope not in SCOPES:
            raise ValueError(f"unknown scope `{scope}` in `{text}`; use one of {', '.join(SCOPES)}")
        if not (is_prefix(key[:-1]) if key.endswith("*") else is_key(key)):
            raise ValueError(f"{text!r} is neither a key nor a prefix and `*`; {KEY_RULE}")
        return cls(scope, key)

    def covers(self, scope: str, key: str) -> bool:
        if scope != self.scope:
            return False
        return key.startswith(self.key[:-1]) if self.key.endswith("*") else key == self.key

    def __str__(self) -> str:
        return f"{self.scope}:{self.key}"
