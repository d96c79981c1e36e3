"""The package has all that each release's had. tests/compat/README.md has the rules."""

import ast
import inspect
import json
import runpy
import typing
from importlib.metadata import distribution
from pathlib import Path

import pytest
from support import ROOT

import toolcell

RELEASES = ["v0_2_0"]
# The checks of the SDK pin these.
OF_THE_SDK = {"Refusal", "RefusalKind", "Schema", "Tool", "ToolError", "http", "state", "tool"}
# A program never calls the constructors of these, or of events.
NOT_CONSTRUCTED = {"Hook", "Model", "Session", "StoredState"}
INCIDENTAL_BASES = {object, dict, BaseException, typing.Protocol}
PROTOCOLS = {"__aenter__", "__aexit__", "__call__", "__enter__", "__exit__"}


def parameters_of(function):
    """What a caller can give: each name, with `needs` if it is required, and each position."""
    facts = ["async"] if inspect.iscoroutinefunction(function) else []
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind is parameter.VAR_POSITIONAL:
            facts.append("*")
        elif parameter.kind is parameter.VAR_KEYWORD:
            facts.append("**")
        else:
            name = f"${position}" if parameter.kind is parameter.POSITIONAL_ONLY else parameter.name
            facts.append(f"needs {name}" if parameter.default is parameter.empty else name)
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                facts.append(f"${position} is {name}")
    return facts


def describe_class(name, cls):
    bases = [base.__name__ for base in cls.__mro__[1:] if base not in INCIDENTAL_BASES]
    facts = [f"is {base}" for base in bases if not base.startswith("_")]
    facts += [field for field in typing.get_type_hints(cls) if not field.startswith("_")]
    if isinstance(kind := getattr(cls, "kind", None), str):
        facts.append(f"kind is {kind}")
    described = {name: facts}
    if typing.is_typeddict(cls) or issubclass(cls, Exception):
        return described

    if name not in NOT_CONSTRUCTED and not name.startswith("events."):
        described[f"{name}()"] = parameters_of(cls)
    for member, value in inspect.getmembers(cls):
        if member.startswith("_") and member not in PROTOCOLS:
            continue
        if isinstance(value, property):
            facts.append(member)
        elif inspect.isfunction(value) or inspect.ismethod(value):
            described[f"{name}.{member}()"] = parameters_of(value)
    return described


def adapters_tools(adapter):
    """An adapter's `tools` with no body. The module cannot be imported without its framework."""
    source = Path(toolcell.__file__).with_name(f"{adapter}.py").read_text()
    [function] = [node for node in ast.parse(source).body if getattr(node, "name", "") == "tools"]
    namespace = {}
    exec(f"from __future__ import annotations\n{ast.unparse(function)}", namespace)
    return namespace["tools"]


def describe_package():
    """What a program may rely on, as a list of facts for each public name."""
    names = set(toolcell.__all__) - OF_THE_SDK - {"events"}
    values = {name: getattr(toolcell, name) for name in names}
    values |= {f"events.{name}": getattr(toolcell.events, name) for name in toolcell.events.__all__}
    for adapter in ("agno", "langchain", "llamaindex"):
        values[f"{adapter}.tools"] = adapters_tools(adapter)

    described = {"extras": distribution("toolcell").metadata.get_all("Provides-Extra")}
    for name, value in sorted(values.items()):
        if inspect.isclass(value):
            described |= describe_class(name, value)
        elif inspect.isfunction(value):
            described[f"{name}()"] = parameters_of(value)
        else:
            described[name] = [getattr(each, "__name__", each) for each in typing.get_args(value)]
    return described


def losses(recorded, now):
    """Says what a program that was written for `recorded` would find amiss."""
    found = []
    for name, facts in recorded.items():
        if name not in now:
            found.append(f"{name} is gone")
            continue
        # A parameter that was needed may become optional, but no other may become needed.
        kept = {*now[name], *(f"needs {fact}" for fact in now[name])}
        found += [f"{name} has lost `{fact}`" for fact in facts if fact not in kept]
        needs = [fact for fact in now[name] if fact.startswith("needs ")]
        found += [f"{name} now {fact}" for fact in needs if fact not in facts]
    return found


@pytest.mark.parametrize("release", RELEASES)
def test_every_public_name_is_kept(release):
    path = ROOT / "tests/compat" / release / "surface/python.txt"
    now = describe_package()
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{name}\t{json.dumps(facts)}\n" for name, facts in now.items()))
        pytest.fail(f"{path} was missing, and is now recorded; commit it only for a new release")
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    assert losses({name: json.loads(facts) for name, facts in lines}, now) == []
    runpy.run_path(ROOT / "tests/compat" / release / "sdks/python.py")


def test_the_fixture_and_what_only_an_instance_has(toolcell_client):
    client = toolcell_client(name="compat")
    assert isinstance(client.agent, toolcell.Agent)
    assert client.session.id == "test"
    assert isinstance(client.session.stored, toolcell.StoredState)
    assert toolcell.QueueModel().requests == []


def test_additions_pass_and_breaking_changes_fail():
    def lost_by(function):
        recorded = {"f": parameters_of(lambda a, b=0: None)}
        return losses(recorded, {"f": parameters_of(function)})

    assert lost_by(lambda a=0, b=0, c=0, *, d=0: None) == []
    assert lost_by(lambda a: None) == ["f has lost `b`", "f has lost `$2 is b`"]
    assert lost_by(lambda a, *, b=0: None) == ["f has lost `$2 is b`"]
    assert lost_by(lambda a, b=0, *, c: None) == ["f now needs c"]
    assert losses({"f": []}, {}) == ["f is gone"]
