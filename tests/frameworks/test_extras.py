"""The versions that the adapters accept."""

import subprocess
import sys
import tomllib
from importlib.metadata import version

import pytest
from shop import ROOT

from toolcell._extras import EXTRAS, importing


def test_the_packages_extras_start_at_the_versions_that_are_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"] == {
        extra: list(map(str, requirements)) for extra, requirements in EXTRAS.items()
    }
    for requirements in EXTRAS.values():
        for each in requirements:
            assert version(each.package) == each.tested


@pytest.mark.parametrize(
    ("extra", "package", "found"),
    [
        ("agno", "agno", "3.1.9"),
        ("langchain", "langgraph", "2.0.0a1"),
        ("llamaindex", "llama_index_workflows", "1.3.0"),
    ],
)
def test_another_version_is_refused_by_name(extra, package, found, tmp_path):
    # The working folder comes first on the path, so its metadata hides the installed package's.
    metadata = tmp_path / f"{package}-{found}.dist-info/METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Name: {package}\nVersion: {found}\n")
    command = [sys.executable, "-c", f"import toolcell.{extra}"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert f"ImportError: toolcell.{extra} needs {package.replace('_', '-')}>=" in printed
    assert f"not {found}; install the package with its extra, as `toolcell[{extra}]`" in printed


def test_a_name_that_a_framework_lacks_is_explained():
    explained = r"'Gone'.* is tested with agno 3.*toolcell\[agno\]"
    with pytest.raises(ImportError, match=explained), importing("agno"):
        from agno.tools import Gone  # noqa: F401
