"""The hooks work from outside: `plugins/example` is installed apart, and chosen on the command line."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from helpers import chain
from helpers.places import ROOT
from modalfw import Record, Result, Setup
from modalfw.testing import check_decomposer


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(ROOT / "plugins" / "example", folder / "source")
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", source], check=True)
    return folder / "site"


def test_it_is_selected_from_the_command_line(site, tmp_path):
    Record(chain.ambient(), chain.FS).save(tmp_path / "chain.npz")
    choices = ["--decomposer", "sobi", "--option", "sobi.lags=30", "--estimator", "none", "--shape-encoder", "none"]
    subprocess.run(
        [sys.executable, "-m", "modalfw", "identify", "chain.npz", "--out", "out", *choices],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        check=True,
    )
    result = Result.load(tmp_path / "out" / "chain.json")
    assert result.produced_by["plugins"]["decomposer"]["provider"] == "modalfw-sobi"
    np.testing.assert_allclose([mode.frequency_hz for mode in result.modes], chain.FREQUENCIES, rtol=0.01)


def test_it_keeps_the_contract(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    from modalfw_sobi import Sobi

    check_decomposer(Sobi(Setup()))
