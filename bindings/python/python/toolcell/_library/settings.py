"""Python values as the agent file's."""

import json
import os
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from .errors import ConfigError


def encode_settings(settings: object) -> str:
    try:
        return json.dumps(settings, allow_nan=False, default=_as_in_file)
    except (RecursionError, ValueError) as error:
        raise ConfigError(f"a setting is not JSON: {error}") from None


def _as_in_file(value: object) -> object:
    if isinstance(value, os.PathLike):
        # A str is relative to the agent file, as it would be there. A path means what it does here.
        path = str(Path(value).absolute())
        try:
            path.encode()
        except UnicodeEncodeError:
            raise ConfigError(f"a setting cannot hold {path!r}, which is not UTF-8") from None
        return path
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(
        f"a setting cannot be a {type(value).__name__}; "
        "use a str, number, bool, list, dict, path or timedelta"
    )
