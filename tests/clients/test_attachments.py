"""Attachments from a user and from real MCP servers, as the providers' own SDKs type them."""

import asyncio
import base64
import io
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from harness import HERE, PATIENCE, Toolcell
from mcp import Client, StdioServerParameters
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from PIL import Image
from sdk_types import faults
from server_project import UNRULY

SERVERS = HERE / "node_modules/@modelcontextprotocol"
EVERYTHING = ["node", str(SERVERS / "server-everything/dist/index.js")]
FILESYSTEM = ["node", str(SERVERS / "server-filesystem/dist/index.js")]
KINDS = {
    "png": "image/png",
    "jpeg": "image/jpeg",
    "gif": "image/gif",
    "webp": "image/webp",
    "pdf": "application/pdf",
}


def make_file(kind, seed=0, **options):
    pixels = bytes((at * at + seed) % 251 for at in range(64 * 64 * 3))
    file = io.BytesIO()
    Image.frombytes("RGB", (64, 64), pixels).save(file, kind, **options)
    return file.getvalue()


def from_data_url(url):
    head, data = url.split(";base64,")
    assert head.startswith("data:")
    return head.removeprefix("data:"), base64.b64decode(data, validate=True)


def parts(content):
    return content if isinstance(content, list) else []


# Each format can answer a request, and list the files in one as (holder, media type, bytes).


class Anthropic:
    provider, request_type, history = "anthropic", MessageCreateParamsStreaming, "messages"

    @staticmethod
    def answer(calls):
        uses = [
            {"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in calls
        ]
        content = uses or [{"type": "text", "text": "Seen."}]
        return {"content": content, "stop_reason": "tool_use" if calls else "end_turn"}

    @staticmethod
    def files(messages):
        for message in messages:
            for outer in parts(message["content"]):
                is_result = outer["type"] == "tool_result"
                for block in parts(outer["content"]) if is_result else [outer]:
                    if source := block.get("source"):
                        holder = outer["tool_use_id"] if is_result else message["role"]
                        yield holder, source["media_type"], base64.b64decode(source["data"])


class Chat:
    provider, request_type, history = "openai", CompletionCreateParamsStreaming, "messages"

    @staticmethod
    def answer(calls):
        tool_calls = [
            {"id": id, "function": {"name": name, "arguments": json.dumps(args)}}
            for id, name, args in calls
        ]
        message = {"tool_calls": tool_calls} if calls else {"content": "Seen."}
        return {"choices": [{"message": message, "finish_reason": "stop"}]}

    @staticmethod
    def files(messages):
        unanswered = []
        for message in messages:
            if message["role"] == "tool":
                unanswered.remove(message["tool_call_id"])
                continue
            assert not unanswered, "a message came between a call and its result"
            unanswered = [call["id"] for call in message.get("tool_calls", [])]
            holder = message["role"]
            for part in parts(message["content"]):
                if part["type"] == "image_url":
                    yield holder, *from_data_url(part["image_url"]["url"])
                elif part["type"] == "file":
                    assert part["file"]["filename"].endswith(".pdf")
                    yield holder, *from_data_url(part["file"]["file_data"])
                elif "the result of the call " in part["text"]:
                    holder = part["text"].split("the call ")[1].split(",")[0]


class Responses:
    provider, request_type, history = "openai-responses", ResponseCreateParamsStreaming, "input"

    @staticmethod
    def answer(calls):
        items = [
            {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(args)}
            for id, name, args in calls
        ]
        text = {"type": "message", "content": [{"type": "output_text", "text": "Seen."}]}
        return {"status": "completed", "output": items or [text]}

    @staticmethod
    def files(items):
        for item in items:
            for part in parts(item.get("content", item.get("output"))):
                if url := part.get("image_url", part.get("file_data")):
                    yield item.get("call_id", item.get("role")), *from_data_url(url)


class Model(HTTPServer):
    """Keeps each request's body, and gives these answers in turn."""

    def __init__(self, answers):
        super().__init__(("127.0.0.1", 0), ModelHandler)
        self.answers = iter(answers)
        self.bodies = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class ModelHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(next(self.server.answers)).encode())


def with_servers(folder, more=""):
    (folder / "files").mkdir()
    agent = folder / "agent.toml"
    agent.write_text(f"""
        name = "pictures"
        mcp.everything = {{ command = {json.dumps(EVERYTHING)}, tools = ["get-tiny-image"] }}
        mcp.files.command = {json.dumps([*FILESYSTEM, str(folder / "files")])}
        mcp.files.tools = ["read_media_file"]
        {more}
    """)
    return Toolcell(agent, folder)


def call_over_mcp(command, tool, args=None, patience=PATIENCE):
    """What the official client gets from one call."""

    async def call():
        server = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
        async with Client(server) as client:
            return await client.call_tool(tool, args)

    return asyncio.run(asyncio.wait_for(call(), patience))


def tiny_image(command):
    return call_over_mcp(command, "get-tiny-image").content


@pytest.fixture(scope="module")
def blocks():
    return tiny_image(EVERYTHING)


@pytest.mark.parametrize("form", [Anthropic, Chat, Responses], ids=lambda form: form.provider)
def test_each_file_arrives_in_the_providers_own_form(form, blocks, tmp_path):
    [tiny] = [base64.b64decode(block.data) for block in blocks if block.type == "image"]
    report = tmp_path / "files/report.pdf"
    calls = [("c1", "get-tiny-image", {}), ("c2", "read_media_file", {"path": str(report)})]
    with Model([form.answer(calls), form.answer([]), form.answer([])]) as model:
        url = f"http://127.0.0.1:{model.server_port}"
        toolcell = with_servers(
            tmp_path, f'model = {{ provider = "{form.provider}", name = "m", base_url = "{url}" }}'
        )
        report.write_bytes(make_file("pdf", seed=1))
        from_user, flags = [], []
        for kind, media_type in KINDS.items():
            file = tmp_path / f"from-user.{kind}"
            file.write_bytes(make_file(kind))
            from_user.append(("user", media_type, file.read_bytes()))
            flags += ["--attach", str(file)]

        run = toolcell.json("run", "--session", "s", *flags, "What are these?")
        assert toolcell.json("run", "--session", "s", "And now?")["output"] == "Seen."

    for body in model.bodies:
        assert faults(body, form.request_type) == []
    first, second, third = (body[form.history] for body in model.bodies)
    from_tools = [("c1", "image/png", tiny), ("c2", "application/pdf", report.read_bytes())]
    assert list(form.files(first)) == from_user
    assert list(form.files(second)) == from_user + from_tools
    assert second[: len(first)] == first
    assert third[: len(second)] == second
    for _, _, file in from_user + from_tools:
        sample = base64.b64encode(file).decode()
        assert json.dumps(third).count(sample) == 1
        assert sample not in json.dumps(run)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (Anthropic, {"role": "user", "content": [{"type": "image", "data": "AAAA"}]}),
        (Chat, {"role": "user", "content": [{"type": "image_url", "image_url": "data:"}]}),
        (
            Chat,
            {
                "role": "tool",
                "tool_call_id": "c1",
                "content": [{"type": "image_url", "image_url": {"url": "data:"}}],
            },
        ),
        (Responses, {"role": "user", "content": [{"type": "input_image", "image_url": {}}]}),
        (Responses, {"role": "user", "content": [{"type": "input_text", "text": "", "more": 1}]}),
    ],
)
def test_the_check_of_types_finds_a_wrong_form(form, message):
    body = {"model": "m", "stream": True} | ({"max_tokens": 1} if form is Anthropic else {})
    plain = {"role": "user", "content": "Hello."}
    assert faults(body | {form.history: [plain]}, form.request_type) == []
    assert faults(body | {form.history: [message]}, form.request_type) != []


def test_toolcells_own_server_hands_a_picture_on_as_blocks(blocks, tmp_path):
    assert tiny_image([*with_servers(tmp_path).command, "mcp"]) == blocks


def test_toolcells_own_server_keeps_what_is_beside_a_picture(blocks, tmp_path):
    more = f"""
        mcp.unruly = {{ command = {json.dumps(UNRULY)}, tools = ["picture"] }}
        code.tools = ["get-tiny-image"]
    """
    command = [*with_servers(tmp_path, more).command, "mcp"]

    structured = call_over_mcp(command, "picture")
    assert [block.type for block in structured.content] == ["image"]
    assert structured.structured_content == {"total": 1}

    code = "print('taken')\nget_tiny_image()"
    # With an empty cache, the first script has to make the Python interpreter.
    *pictures, rest = call_over_mcp(command, "run_python", {"code": code}, patience=900).content
    assert pictures == blocks
    assert json.loads(rest.text)["printed"] == "taken\n"


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in KINDS),
        ("jpeg", {"progressive": True, "comment": b"\xff\xda\xff\xd9"}),
        ("webp", {"lossless": True}),
    ],
)
def test_a_real_file_is_taken_whole_and_refused_when_cut_short(kind, options, tmp_path):
    (tmp_path / "model.toml").write_text("rule = [{ match = '', text = 'Seen.' }]")
    agent = tmp_path / "agent.toml"
    agent.write_text("name = 'a'\nmodel = { provider = 'script', script = 'model.toml' }")
    toolcell = Toolcell(agent, tmp_path)
    file, whole = tmp_path / "file", make_file(kind, **options)

    file.write_bytes(whole)
    [attachment] = toolcell.json("run", "--attach", str(file), "Look.")["attachments"]
    assert (attachment["media_type"], attachment["size"]) == (KINDS[kind], len(whole))

    file.write_bytes(whole[:-20])
    command = [*toolcell.command, "run", "--attach", file, "Look."]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert refused.returncode == 2
    assert "damaged or cut short" in refused.stderr
