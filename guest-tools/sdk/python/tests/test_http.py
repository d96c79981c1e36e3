import pytest

from toolcell import http, tool
from toolcell.testing import Harness

API = "https://api.example.com"


def run(cell, action, origin=API):
    return cell.call(tool(name="probe", origins=[origin])(action))


def test_sends_a_query_and_json_and_reads_the_response():
    def order():
        response = http.post(f"{API}/o?a=1", params={"q": "é x"}, headers={"X-Id": "7"}, json=None)
        return [response.status, response.ok, response.headers, response.json()]

    cell = Harness()
    cell.stub("POST", f"{API}/o?a=1&q=%C3%A9+x", status=404, headers={"X-Why": "no"}, body='"é"')
    assert run(cell, order) == [404, False, {"x-why": "no"}, "é"]
    [request] = cell.requests
    assert request.headers == {"x-id": "7", "content-type": "application/json"}
    assert request.text == "null"


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        (API, "https://API.example.com:443/a"),
        ("https://*.example.com", API),
        ("*", API),
        ("https://*", API),
        (f"{API}/v2", f"{API}/v2?a"),
    ],
)
def test_reaches_a_declared_origin(origin, url):
    cell = Harness()
    cell.stub("GET", url, body="hello")
    assert run(cell, lambda: http.get(url).text, origin) == "hello"


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        (API, "http://api.example.com"),
        (API, f"{API}:8443"),
        (API, f"{API}.example.org"),
        (f"{API}/v2/", f"{API}/v1/"),
        (f"{API}/v2", f"{API}/v2x"),
        ("https://*", f"{API}:8443"),
        ("https://*.example.com", "https://example.com"),
    ],
)
def test_does_not_reach_another(origin, url):
    cell = Harness()
    cell.stub("GET", url)
    with pytest.raises(http.HttpError, match="add it to `origins`"):
        run(cell, lambda: http.get(url), origin)
    assert cell.requests == []


def test_fails_a_request_that_has_no_stub():
    with pytest.raises(http.HttpError, match="no stub for GET"):
        run(Harness(), lambda: http.get(API))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": "a"}, "unknown option `data`"),
        ({"body": "a", "json": 1}, "not both"),
        ({"body": {}}, "did you mean `json`"),
        ({"headers": {"n": 1}}, "header `n` must be a str"),
    ],
)
def test_refuses_bad_options(options, message):
    with pytest.raises(TypeError, match=message):
        run(Harness(), lambda: http.post(API, **options))


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", '"é"'.encode()),
        ("application/json; charset=ISO-8859-1", b'"\xe9"'),
        ('application/json;charset="utf-16"', '"é"'.encode("utf-16")),
        ("application/json; charset=unheard-of", '"é"'.encode()),
    ],
)
def test_reads_text_in_its_declared_charset(content_type, body):
    cell = Harness()
    cell.stub("GET", API, headers={"Content-Type": content_type}, body=body)
    assert run(cell, lambda: [http.get(API).text, http.get(API).json()]) == ['"é"', "é"]
