"""The MCP conformance suite's server scenarios. Each must pass, or be listed as not applying."""

import json
import re
import subprocess
import tomllib
from fnmatch import fnmatch

import pytest
from harness import HERE, REVISIONS, Toolcell, output

SUITE = HERE / "node_modules/.bin/conformance"
EXEMPT = tomllib.loads((HERE / "not-applicable.toml").read_text())


def scenarios():
    """Each server scenario, with the revisions that have it."""
    listed = re.findall(r"- (\S+) \[(.*)\]", output(SUITE, "list", "--server"))
    return {name: revisions.split(",") for name, revisions in listed}


def applies(scenario):
    return not any(fnmatch(scenario, pattern) for pattern in EXEMPT["scenarios"])


def test_every_scenario_is_run_or_exempt():
    known = scenarios()
    assert [name for name in known if applies(name) and not {*known[name]} & {*REVISIONS}] == []
    assert [
        each for each in EXEMPT["scenarios"] if not any(fnmatch(name, each) for name in known)
    ] == []


@pytest.mark.parametrize("revision", REVISIONS)
def test_the_scenarios_that_apply_pass(revision, tmp_path):
    wanted = [name for name, has in scenarios().items() if revision in has and applies(name)]
    assert wanted
    with Toolcell(HERE / "conformance.toml", tmp_path).serve() as url:
        # One process runs them all. Its status counts those that do not apply, so read its results.
        options = [
            f"--url={url}/mcp",
            "--suite=all",
            f"--spec-version={revision}",
            "--timeout=10000",
        ]
        subprocess.run(
            [SUITE, "server", *options, "-o", tmp_path], timeout=180, stdout=subprocess.DEVNULL
        )

    faults = []
    for scenario in wanted:
        [results] = tmp_path.glob(f"server-{scenario}-????-??-??T*/checks.json")
        checks = json.loads(results.read_text())
        bad = {
            check["id"]: check.get("errorMessage")
            for check in checks
            if check["status"] in ("FAILURE", "WARNING")
        }
        exempt = EXEMPT["checks"].get(scenario, {})
        faults += [f"{scenario}: {id}: {why}" for id, why in bad.items() if id not in exempt]
        faults += [
            f"{scenario}: {id} is exempt, but does not fail" for id in exempt if id not in bad
        ]
        if not any(check["status"] == "SUCCESS" for check in checks):
            faults.append(f"{scenario}: no check passed")
    assert not faults, "\n".join(faults)
