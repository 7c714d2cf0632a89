"""docs/api.md lists what is public, and the built-in plugins use nothing else."""

import ast
import re
import subprocess
import sys
from importlib import import_module

import pytest

from helpers.places import ROOT

SECTIONS = re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.M | re.S)
LISTED = {
    module: {name for cell in re.findall(r"^\|(.*?)\|", text, re.M) for name in re.findall(r"`(\w+)", cell)}
    for module, text in SECTIONS
}


@pytest.mark.parametrize("module", LISTED)
def test_the_page_lists_each_public_name(module):
    assert LISTED[module] == set(import_module(module).__all__)


def test_each_public_name_is_there_after_a_bare_import():
    names = [f"{module}.{name}" for module in LISTED for name in LISTED[module]]
    names += ["modalfw.testing.samples.beam_record", "modalfw._native"]
    subprocess.run([sys.executable, "-c", f"import modalfw; {'; '.join(names)}"], check=True)


def test_plugins_import_only_public_names():
    private = []
    for path in (ROOT / "plugins").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "modalfw":
                private += [(path.name, one.name) for one in node.names if one.name not in LISTED.get(node.module, ())]
            elif isinstance(node, ast.Import):
                private += [(path.name, one.name) for one in node.names if one.name.startswith("modalfw.")]
    assert not private
