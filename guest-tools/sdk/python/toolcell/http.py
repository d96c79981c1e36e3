"""Whole-body HTTP, to the origins that the tool declares and the agent file grants.

The host follows no redirect and never retries.
"""

from collections.abc import Mapping
from typing import TypedDict, Unpack
from urllib.parse import urlencode, urlsplit

from ._errors import HttpError
from ._host import Request, Response, current
from ._json import dumps

__all__ = ["HttpError", "Request", "Response", "get", "post", "request"]


class _Options(TypedDict, total=False):
    params: Mapping[str, object]
    headers: Mapping[str, str]
    body: str | bytes
    json: object


def request(method: str, url: str, **options: Unpack[_Options]) -> Response:
    """Sends a request, and returns the response whatever its status.

    Args:
        method: Such as `PUT`.
        url: An absolute URL.
        **options: `params` to add to the query, `headers`, and either `body` or `json`.

    Raises:
        HttpError: The URL is not granted, or no response arrived.
    """
    if unknown := options.keys() - _Options.__optional_keys__:
        raise TypeError(f"unknown option `{min(unknown)}`; use params, headers, body or json")
    if "body" in options and "json" in options:
        raise TypeError("a request has one body; give `body` or `json`, not both")

    if params := options.get("params"):
        parts = urlsplit(url)
        query = filter(None, [parts.query, urlencode(params, doseq=True)])
        url = parts._replace(query="&".join(query)).geturl()
    headers = {
        _text("a header's name", name).lower(): _text(f"header `{name}`", value)
        for name, value in options.get("headers", {}).items()
    }
    body = options.get("body", b"")
    if "json" in options:
        body = dumps(options["json"])
        headers.setdefault("content-type", "application/json")
    if not isinstance(body, str | bytes):
        raise TypeError(f"`body` is str or bytes, not {type(body).__name__}; did you mean `json`?")

    return current().send(
        Request(
            method=_text("the method", method).upper(),
            url=_text("the URL", url),
            headers=headers,
            body=body.encode() if isinstance(body, str) else body,
        )
    )


def get(url: str, **options: Unpack[_Options]) -> Response:
    """Sends a GET request. See `request`."""
    return request("GET", url, **options)


def post(url: str, **options: Unpack[_Options]) -> Response:
    """Sends a POST request. See `request`."""
    return request("POST", url, **options)


def _text(what: str, value: object) -> str:
    """Raises for what would trap on its way to the host: another type, or a lone surrogate."""
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    value.encode()
    return value
