import subprocess
import sys
from types import SimpleNamespace

import pytest

from helpers import chain
from modalfw import Decomposition, Engine, PluginError, Record, Setup, hookimpl
from modalfw.registry import Registry

OFFER = """
import modalfw

@modalfw.hookimpl
def modalfw_decomposers():
    return {{{name!r}: lambda setup: None}}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a module look like an installed plugin."""
    names = []

    def install(name, source):
        names.append(name)
        (tmp_path / f"{name}.py").write_text(source)
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[modalfw]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    for name in names:
        sys.modules.pop(name, None)


def offering(factory):
    return SimpleNamespace(modalfw_decomposers=hookimpl(lambda: {"mine": factory}))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "absent_library"),
        ("raise SystemExit('no licence')", "no licence"),
        ("MODALFW_API = 2\n" + OFFER.format(name="new"), "hook API 2"),
        (OFFER.format(name="new").replace("modalfw_decomposers", "modalfw_decomposer"), "modalfw_decomposer"),
        (OFFER.format(name="new").replace("lambda setup: None", "3"), "needs a method decompose"),
    ],
)
def test_a_broken_plugin_is_named_and_the_rest_load(install, source, cause):
    install("a_broken", source)
    install("z_sound", OFFER.format(name="sound"))
    registry = Registry()
    (problem,) = registry.problems
    assert "a_broken" in problem
    assert cause in problem
    assert {"ssi", "sound"} <= registry.offers["decomposer"].keys()
    assert "new" not in registry.offers["decomposer"]


def test_a_duplicate_name_stays_with_the_built_in(install):
    install("a_rival", OFFER.format(name="ssi"))
    registry = Registry()
    assert registry.find("decomposer", "ssi").provider == "modalfw"
    assert registry.find("decomposer", "a_rival:ssi").provider == "a_rival"
    assert "Both modalfw and a_rival" in registry.problems[0]


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(PluginError, match=r"no decomposer 'sii'; the choices are .*ssi"):
        Engine(decomposer="sii")


def test_entry_points_can_be_left_out():
    assert not any(Registry(installed=False).offers.values())


@pytest.mark.parametrize(
    ("factory", "cause"), [(lambda setup: 1 / 0, "could not start: ZeroDivisionError"), (lambda setup: 1, "no method")]
)
def test_a_bad_factory_is_named(factory, cause):
    with pytest.raises(PluginError, match=f"'mine'.*{cause}"):
        Registry([offering(factory)]).create("decomposer", "mine", Setup())


@pytest.mark.parametrize("decompose", [lambda signals: [][0], lambda signals: Decomposition(modes=[None])])
def test_a_fault_while_running_names_the_plugin(decompose):
    registry = Registry([offering(lambda setup: SimpleNamespace(decompose=decompose))])
    engine = Engine(decomposer="mine", estimator="none", shape_encoder="none", registry=registry)
    with pytest.raises(PluginError, match="The decomposer 'mine' failed"):
        engine.identify(Record(chain.ambient(20), chain.FS))


def test_the_command_line_and_the_plugin_list_load_no_heavy_library():
    code = "import sys, modalfw.cli, modalfw.registry as r; r.Registry(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "modalfw_plugins.decomposers" in loaded
    assert not {"numpy", "scipy", "torch", "pyarrow", "pandas"}.intersection(loaded)
