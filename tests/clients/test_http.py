"""The HTTP API, through its examples and its OpenAPI document."""

import json
import sys
from urllib.request import Request, urlopen

import pytest
from harness import PATIENCE, ROOT, Toolcell, output
from jsonschema import Draft202012Validator

DOCUMENT = ROOT / "host/src/serve/openapi.json"
TOKEN = "a-token-for-this-test"
AUTHORIZATION = f"Bearer {TOKEN}"

PRINTED = """\
[add_item: ok]
Your cart now holds {"apples":2}.
[approving clear_cart]
[clear_cart: ok]
The tool answered: {}
"""


@pytest.fixture
def shop(tmp_path):
    with Toolcell(ROOT / "examples/shop/agent.toml", tmp_path).serve(TOOLCELL_TOKEN=TOKEN) as url:
        yield url


def request(url, body=None, accept="application/json"):
    headers = {"Authorization": AUTHORIZATION, "Content-Type": "application/json", "Accept": accept}
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(url, data, headers), timeout=PATIENCE) as response:
        return response.read().decode()


@pytest.mark.parametrize(
    ("runner", "file"),
    [(sys.executable, "client.py"), ("node", "client.ts")],
    ids=["python", "typescript"],
)
def test_an_example_streams_a_run_and_approves_a_call(shop, runner, file):
    assert output(runner, ROOT / "examples/http" / file, shop, TOOLCELL_TOKEN=TOKEN) == PRINTED


def test_events_and_the_routes_that_need_real_ids_fit_the_document(shop):
    document = json.loads(DOCUMENT.read_text())

    def check(schema, text):
        value = json.loads(text)
        Draft202012Validator(schema | {"components": document["components"]}).validate(value)
        return value

    def fetch(route, body=None, **ids):
        route = "/v1/sessions/{id}" + route
        method, status = (
            ("get", "200") if body is None else ("post", "201" if "as" in body else "200")
        )
        content = document["paths"][route][method]["responses"][status]["content"]
        text = request(shop + route.format(id="s1", **ids), body)
        return check(content["application/json"]["schema"], text)

    events = {
        event["properties"]["event"]["const"]: event["properties"]["data"]["contentSchema"]
        for event in document["components"]["schemas"]["Event"]["oneOf"]
    }
    message = {"message": "Add 2 apples to my cart.", "user": "ada"}
    seen = {}
    for block in (
        request(f"{shop}/v1/sessions/s1/runs", message, "text/event-stream").strip().split("\n\n")
    ):
        fields = dict(line.split(":", 1) for line in block.splitlines())
        if name := fields.get("event", "").strip():
            seen[name] = check(events[name], fields["data"])
    assert list(seen) == ["started", "step", "call_started", "call_finished", "text", "done"]

    run, call = seen["done"]["run"], seen["call_finished"]["id"]
    [key] = fetch("/runs/{run}/calls/{call}/state", run=run, call=call)["keys"]
    assert key["after"] == {"value": {"apples": 2}}
    assert fetch("/fork", {"at": run, "as": "s2"}) == {"session": "s2"}
    assert [each["differences"] for each in fetch("/replay", {})["calls"]] == [[]]
    [pending] = fetch("/runs", message | {"message": "Clear my cart."})["pending"]
    assert [each["tool"] for each in fetch("/runs")["runs"][-1]["requested"]] == ["clear_cart"]
    assert fetch("/resume", {"reject": pending["id"]})["calls"][0]["error"]["kind"] == "rejected"
    assert fetch("/state")["session"] == {"cart": {"apples": 2}}
    clear = {"tool": "clear_cart", "id": "c", "run": "r", "user": "ada"}
    assert fetch("/calls", clear)["status"] == "waiting"
    assert fetch("/calls", clear | {"approve": True})["deletes"] == ["session:cart"]
    assert fetch("")["run_count"] == 2
    assert json.loads(request(f"{shop}/v1/sessions?as=s3", fetch("/export"))) == {"session": "s3"}


def test_schemathesis_finds_no_fault(shop, tmp_path):
    # The document's examples name this session.
    request(f"{shop}/v1/sessions/s1/runs", {"message": "Add 2 apples to my cart."})
    checks = ["not_a_server_error", "status_code_conformance"]
    checks += ["content_type_conformance", "response_schema_conformance"]
    report = output(
        *("schemathesis", "run", DOCUMENT, f"--url={shop}", f"--checks={','.join(checks)}"),
        f"--header=Authorization: {AUTHORIZATION}",
        *("--phases=examples,coverage,fuzzing,stateful", "--seed=1", "--max-examples=40"),
        *("--generation-database=none", "--no-color"),
        cwd=tmp_path,
    )
    print(report)
    paths = json.loads(DOCUMENT.read_text())["paths"].values()
    operations = sum(method != "parameters" for path in paths for method in path)
    assert f"Tested: {operations}\n" in report
