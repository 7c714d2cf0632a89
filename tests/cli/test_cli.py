import json
from pathlib import Path

import numpy as np
import pytest
import torch

from helpers import chain
from helpers.commands import QUICK
from modalfw import Record, Result, __version__


def save(path, fs=chain.FS, **fields):
    Record(chain.ambient(200), fs, **fields).save(path)


def written(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir())


def test_version_help_and_plugins(run):
    assert run("--version").out == f"modalfw {__version__}\n"
    assert all(command in run("--help").out for command in ("identify", "fit", "simulate", "demo", "plugins"))
    listed = run("plugins")
    assert ["decomposer", "ssi", "modalfw", __version__] in [line.split() for line in listed.out.splitlines()]
    assert "CPU kernels" in listed.out


def test_identify_a_folder(run):
    save("in/deck.npz")
    Path("in/reference.json").write_text("{}")
    threads = torch.get_num_threads()
    ran = run(f"identify in in/deck.npz --out out --band 5 9 --responses --option ssi.block_rows=20 {QUICK}")
    assert (ran.status, written(), torch.get_num_threads()) == (0, ["deck.json", "responses"], threads)
    result = Result.load("out/deck.json")
    np.testing.assert_allclose([mode.frequency_hz for mode in result.modes], chain.FREQUENCIES[2:4], rtol=0.01)
    assert f"{result.modes[0].frequency_hz:.4f}" in ran.out
    assert result.produced_by["settings"]["options"] == {"ssi": {"block_rows": 20}}
    assert np.load("out/responses/deck.npz")["responses"].shape == (2, 10000)


def test_a_csv_with_a_geometry_beside_it(run):
    Path("in").mkdir()
    columns = np.column_stack([np.arange(10000), chain.ambient(200)])
    np.savetxt("in/deck.csv", columns, delimiter=",", header="n,a,b,c,d,e", comments="")
    drawing = {"nodes": np.outer(range(6), [1, 0, 0]), "edges": [[x, x + 1] for x in range(5)]}
    np.savez("in/drawing.npz", **drawing, sensor_nodes=range(1, 6), sensor_directions=[[1, 0, 0]] * 5)
    assert run(f"identify in --out out --fs 50 --geometry in/drawing.npz {QUICK}").status == 0
    result = Result.load("out/deck.json")
    assert result.modes[0].shape.shape == (6, 3)
    assert result.warnings == ("Not taken for vibration: 'n' (a counter or clock).",)


def test_no_modes_is_a_result(run):
    Record(np.random.default_rng(0).standard_normal((5000, 5)), 50).save("still.npz")
    ran = run(f"identify still.npz --out out {QUICK}")
    assert (ran.status, Result.load("out/still.json").modes) == (0, ())
    assert "no modes" in ran.out


def test_one_bad_record_does_not_stop_the_rest(run):
    save("in/b.npz")
    Path("in/a.npz").write_bytes(Path("in/b.npz").read_bytes()[:999])
    Record(chain.ambient(1), 50).save("in/c.npz")
    ran = run(f"identify absent.csv in --out out {QUICK}")
    assert (ran.status, written()) == (1, ["b.json", "index.html", "summary.csv"])
    assert [Path(line.split(": ")[1]).name for line in ran.err.splitlines()] == ["absent.csv", "a.npz", "c.npz"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"identify absent.npz --out out {QUICK}", "no such file"),
        (f"identify empty --out out {QUICK}", "holds no"),
        (f"identify deck.npz --out deck.npz {QUICK}", "it is a file"),
        (f"identify deck.npz --out deck.npz/out {QUICK}", "Cannot write"),
        (f"identify deck.npz --out out --fs 100 {QUICK}", "the file says 50 Hz"),
        (f"identify deck.npz --out out --fs -1 {QUICK}", "positive"),
        (f"identify deck.npz --out out --band 9 5 {QUICK}", "the lower first"),
        (f"identify deck.npz --out out --geometry deck.npz {QUICK}", "lacks nodes"),
        (f"identify deck.npz --out out --model empty {QUICK}", "not a folder with weights"),
        (f"identify deck.npz --out out --device abacus {QUICK}", "abacus"),
        (f"identify deck.npz --out out --option rows {QUICK}", "NAME.KEY=VALUE"),
        (f"identify deck.npz --out out --option efdd.max_damping=1 {QUICK}", "plugins in use"),
        ("identify deck.npz --out out --decomposer sii", "the choices are"),
        (f"fit deck.npz --out out --stage decomposer {QUICK}", "nothing to train"),
        ("fit deck.npz --out out --epochs 0", "epochs"),
        ("fit deck.npz --out out --loss reconstruction", "NAME=WEIGHT"),
        ("simulate --out out --structure igloo", "the choices are"),
        ("simulate --out out --sensors few", "--sensors"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(run, line, cause):
    save("deck.npz")
    Path("empty").mkdir()
    ran = run(line)
    assert (ran.status, len(ran.err.splitlines()), list(Path().glob("out/*"))) == (2, 1, [])
    assert cause in ran.err


def test_inputs_with_one_stem_keep_their_own_results(run):
    rates = {"east/deck.npz": 50, "west/deck.npz": 60, "old/west/deck.npz": 70}
    for path, fs in rates.items():
        save(path, fs)
    for line in ("east west old/west", "east west old/west"):
        assert run(f"identify {line} --out together {QUICK}").status == 0
    for line in ("east", "west", "old/west", "east"):
        assert run(f"identify {line} --out apart {QUICK}").status == 0
    for folder in ("together", "apart"):
        sources = [Result.load(path).source for path in Path(folder).glob("*.json")]
        assert sorted((source["file"], source["fs"]) for source in sources) == sorted(
            (f"../{path}", fs) for path, fs in rates.items()
        )


def test_outputs_replace_no_file_of_the_user(run):
    save("responses/deck.npz")
    save("responses/pier.npz")
    Path("pier.json").write_text("my notes")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert run(f"identify responses --out . --responses {QUICK}").status == 0
    assert {path: path.read_bytes() for path in before} == before
    assert len(list(Path().glob("*.json"))) == 3


def test_names_are_shown_as_plain_text(run):
    values = chain.ambient(200)
    values[:, 0] = 0
    Record(values, 50, channel_names=["[/red]", *"bcde"]).save("[bold]\x9b.npz")
    ran = run(f"identify . --out out {QUICK}")
    assert "[bold]\\x9b.npz" in ran.out
    assert "'[/red]'" in ran.err


def test_simulate_fit_resume_and_identify(run):
    assert run("simulate --out in --count 4 --structure beam --load white --sensors 8 --seed 3").status == 0
    assert written("in") == [*written("in/truth"), "truth"]
    assert run("simulate --out in --count 4 --structure beam --seed 3").status == 2
    Path("in/damaged.npz").write_text("?")
    first = run("fit in --out model --epochs 1")
    assert (first.status, first.err.count("damaged.npz")) == (1, 1)
    Path("in/damaged.npz").unlink()
    assert "--resume" in run("fit in --out model --epochs 2").err
    assert run("fit in --out model --epochs 2 --resume").status == 0
    assert len(json.loads(Path("model/set-transformer.history.json").read_text())["epochs"]) == 3
    assert run("identify in --out out --model model").status == 0
    used = Result.load(Path("out", written()[0])).produced_by["settings"]["model"]
    assert sorted(used) == ["graphsage.safetensors", "set-transformer.safetensors", "shared-modes.safetensors"]


def test_demo_finds_the_true_modes(run):
    ran = run("demo")
    assert ran.status == 0
    assert "Found 5 of 5 excited modes, and 0 spurious." in ran.out
