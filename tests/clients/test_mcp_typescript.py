"""Runs mcp.test.ts over each transport and in each revision."""

import json
from contextlib import nullcontext

import pytest
from harness import HERE, REVISIONS, Toolcell, output


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_official_typescript_client(transport, revision, tmp_path):
    toolcell = Toolcell.with_tools(tmp_path)
    with toolcell.serve() if transport == "http" else nullcontext() as url:
        peer = {
            "command": toolcell.command,
            "agent": str(toolcell.agent),
            "url": url,
            "revision": revision,
        }
        report = output("node", "--test-reporter=tap", HERE / "mcp.test.ts", PEER=json.dumps(peer))
    assert "# fail 0\n" in report
    assert "# pass 0\n" not in report
