"""Runs the Python examples of the README and of every page in docs/.

A page's blocks run in order and share their names, in a folder that holds the files of `stock`.
"""

import re
import shutil
from importlib.util import find_spec

import numpy as np
import pytest

from helpers.places import ROOT
from modalfw.registry import installed_plugins
from modalfw.testing.samples import beam_record

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if BLOCK.search(page.read_text())]


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    beam = beam_record(60_000)
    table = np.column_stack([np.arange(12_000) / beam.fs, beam.acceleration[:12_000, [0, 2]]])
    np.savetxt(folder / "deck.csv", table, "%.6g", ",", header="time,west,east", comments="")
    drawing = {"nodes": np.outer(range(4), [10, 0, 0]), "edges": [[0, 1], [1, 2], [2, 3]]}
    np.savez(folder / "deck.npz", **drawing, sensor_nodes=[1, 2], sensor_directions=[[0, 0, 1]] * 2)
    for day in range(6):
        beam.crop(200 * day, 200 * (day + 1)).save(folder / "campaign" / f"day-{day + 1}.npz")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, stock, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(stock, tmp_path / "work"))
    request.addfinalizer(installed_plugins.cache_clear)  # forget what the page registers
    text, names = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if "_dgl(" in block[1] and not find_spec("dgl"):
            pytest.skip("the rest of the page needs the dgl extra")
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]  # so that an error names the page's line
        exec(compile(source, page, "exec"), names)
