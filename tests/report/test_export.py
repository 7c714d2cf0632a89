"""Tables, UFF, figures, and the commands that work on stored results."""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pyuff

from helpers import chain
from modalfw import InputError, Record, Rejected, Result, identify, read
from modalfw.cli import main

NAMES = ["=1+1", "a;=b", "$\\dead$", "<i>", "Süd"]
NODES = 121  # more edges than one UFF trace line holds


@pytest.fixture(scope="module")
def result():
    values = chain.ambient(300)
    values[:, 2] = 0
    record = Record(
        values,
        chain.FS,
        channel_names=NAMES,
        nodes=[[x, 0, 0] for x in range(NODES)],
        edges=[[x, x + 1] for x in range(NODES - 1)],
        sensor_nodes=[24, 48, 72, 96, 120],
        sensor_directions=[[0, 0, 1]] * 5,
        name="Brücke <b>",
    )
    return identify(record)


@pytest.fixture(scope="module")
def bare(result):
    return identify(Record(result.record.acceleration, chain.FS, channel_names=NAMES))


def test_csv_reads_back_as_the_data_frame(result, tmp_path):
    for table, index in (("modes", 0), ("shapes", [0, 1]), ("rejected", 0)):
        result.to_csv(tmp_path / "table.csv", table)
        back = pd.read_csv(tmp_path / "table.csv", index_col=index)
        pd.testing.assert_frame_equal(back, result.to_dataframe(table), check_dtype=False, check_index_type=False)
    modes, shapes = result.to_dataframe(), result.to_dataframe("shapes").loc[2]
    np.testing.assert_allclose(modes.frequency_hz, chain.FREQUENCIES, rtol=0.01)
    np.testing.assert_array_equal(modes.filter(like="shape:").loc[2], result.modes[1].sensor_shape)
    np.testing.assert_array_equal(shapes.filter(like="shape_"), result.modes[1].shape)
    assert shapes.index[shapes.measured].tolist() == [24, 48, 96, 120]


def test_no_cell_is_a_formula(result, tmp_path):
    odd = replace(result, rejected=(Rejected(1.0, "=A1"),))
    odd.to_csv(tmp_path / "modes.csv")
    odd.to_csv(tmp_path / "rejected.csv", "rejected")
    header = next(csv.reader((tmp_path / "modes.csv").read_text().splitlines()))
    assert header[-5:] == [f"shape:{name}" for name in NAMES]
    assert pd.read_csv(tmp_path / "rejected.csv").reason.tolist() == ["'=A1"]


def test_uff_55_reads_back_to_five_digits(result, tmp_path):
    for _ in range(2):  # the second replaces the first
        result.to_uff(tmp_path / "modes.uff")
    sets = pyuff.UFF(str(tmp_path / "modes.uff")).read_sets()
    for mode, back in zip(result.modes, [one for one in sets if one["type"] == 55], strict=True):
        np.testing.assert_allclose(
            [back["freq"], back["modal_damp_vis"]], [mode.frequency_hz, mode.damping_ratio], 1e-5
        )
        np.testing.assert_allclose(np.transpose([back["r1"], back["r2"], back["r3"]]), mode.shape, 1e-5)
        np.testing.assert_array_equal(back["node_nums"], sets[1]["node_nums"])
    np.testing.assert_array_equal(sets[1]["x"], np.arange(NODES))
    lines = [np.append(one["nodes"], 0).reshape(-1, 3)[:, :2] for one in sets if one["type"] == 82]
    np.testing.assert_array_equal(np.vstack(lines) - 1, result.geometry.edges)


def test_exports_of_a_stored_result_keep_the_geometrys_node_numbers(result, tmp_path):
    numbers = 9000 - 10 * np.arange(NODES)
    result.record.replace(node_numbers=numbers).save(tmp_path / "deck.npz")
    identify(read(tmp_path / "deck.npz")).save(tmp_path / "deck.json")
    stored = Result.load(tmp_path / "deck.json")
    stored.to_uff(tmp_path / "modes.uff")
    sets = pyuff.UFF(str(tmp_path / "modes.uff")).read_sets()
    assert [one["node_nums"].tolist() for one in sets if one["type"] in (2411, 55)] == 6 * [numbers.tolist()]
    assert sets[2]["nodes"][:5].tolist() == [9000, 8990, 0, 8990, 8980]
    assert stored.to_dataframe("shapes").loc[2].node_number.tolist() == numbers.tolist()


def test_without_a_geometry(bare, tmp_path):
    bare.to_uff(tmp_path / "modes.uff")
    back = pyuff.UFF(str(tmp_path / "modes.uff")).read_sets()[1]
    assert back["node_nums"].tolist() == [1, 2, 4, 5]
    np.testing.assert_allclose(back["r1"], bare.modes[0].sensor_shape[[0, 1, 3, 4]], 1e-5)
    with pytest.raises(InputError, match="need a geometry"):
        bare.to_dataframe("shapes")


def test_a_uff_record_gets_its_modes_at_its_own_nodes(tmp_path):
    common = {"type": 58, "func_type": 1, "ref_node": 0, "ref_dir": 0, "abscissa_spacing": 1, "binary": 0}
    common |= {"ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0, "abscissa_spec_data_type": 17}
    values, places = chain.ambient(300), [(30, 3), (30, -1), (7, 2), (8, 2), (9, 2)]
    sets = [
        common | {"rsp_node": node, "rsp_dir": direction, "data": data, "x": np.arange(len(data)) / chain.FS}
        for (node, direction), data in zip(places, values.T, strict=True)
    ]
    pyuff.UFF(str(tmp_path / "chain.uff")).write_sets(sets, mode="add")
    result = identify(read(tmp_path / "chain.uff"))
    result.to_uff(tmp_path / "modes.uff")
    modes = pyuff.UFF(str(tmp_path / "modes.uff")).read_sets()[1:]
    np.testing.assert_allclose([mode["freq"] for mode in modes], chain.FREQUENCIES, 0.01)
    first = modes[0]
    assert first["node_nums"].tolist() == [7, 8, 9, 30]
    np.testing.assert_allclose([first["r3"][3], -first["r1"][3], *first["r2"][:3]], result.modes[0].sensor_shape, 1e-5)


def test_without_modes(result, tmp_path):
    empty = replace(result, modes=(), rejected=())
    for table in ("modes", "shapes", "rejected"):
        empty.to_csv(tmp_path / "table.csv", table)
        assert list(pd.read_csv(tmp_path / "table.csv")) == list(result.to_dataframe(table).reset_index())
    assert "no modes" in empty._repr_html_()
    with pytest.raises(InputError, match="no modes to draw"):
        empty.plot_shapes()


def test_the_notebook_table(result):
    shown = result._repr_html_()
    assert f"{result.modes[0].frequency_hz:.3f}" in shown
    assert "Brücke &lt;b&gt;" in shown
    assert "dead" in shown


def test_figures(result, bare):
    had_pyplot = "matplotlib.pyplot" in sys.modules
    figures = [result.plot_spectra(), result.plot_stabilisation(), result.plot_shapes(), result.plot_mac()]
    figures.append(bare.plot_shapes())
    assert all(figure._repr_png_().startswith(b"\x89PNG") for figure in figures)
    marked = [text.get_position()[0] for text in figures[0].axes[0].texts]
    assert marked == [mode.frequency_hz for mode in result.modes]
    assert len(figures[2].axes) == 5
    assert [label.get_text() for label in figures[4].axes[0].get_xticklabels()] == NAMES
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot


@pytest.fixture
def run(result, tmp_path, monkeypatch, capsys):
    """Run a command beside `out/deck.json`, whose first mode was outside the band. Gives the status and the text."""

    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    result.record.save("deck.npz")
    assert run("identify deck.npz --out out --band 2 20")[0] == 0
    return run


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("deck.*"))


def test_identify_and_the_later_commands_write_the_same_files(run):
    assert run("identify deck.npz --out all --band 2 20 --report --export csv,uff --export shapes-csv")[0] == 0
    assert run("export out --to csv --to uff --to shapes-csv")[0] == run("report out/deck.json")[0] == 0
    expected = ["deck.html", "deck.json", "exports/deck.csv", "exports/deck.uff", "exports/shapes/deck.csv"]
    assert files("all") == files("out") == expected
    assert Path("all/exports/deck.csv").read_text() == Path("out/exports/deck.csv").read_text()
    assert 'id="second-opinion"' in Path("out/deck.html").read_text()
    assert run("export out --to csv,uff,shapes-csv")[0] == run("report out")[0] == 0


def test_a_users_own_files_are_kept(run):
    Path("out/exports").mkdir()
    for path, line in (("out/deck.html", "report out"), ("out/exports/deck.csv", "export out --to csv")):
        Path(path).write_text("mine")
        status, said = run(line)
        assert (status, Path(path).read_text()) == (2, "mine")
        assert "was not written by modalfw" in said
    assert "the choices are csv" in run("export out --to xlsx")[1]


def test_a_record_that_moved_or_changed(run, result):
    Path("deck.npz").rename("moved.npz")
    assert "--record" in run("report out")[1]
    result.record.replace(acceleration=chain.ambient(300, seed=1)).save("deck.npz")
    assert "differs in its values" in run("report out")[1]
    assert files("out") == ["deck.json"]
    assert run("report out --no-signals")[0] == run("report out --record moved.npz")[0] == 0


def test_the_demo_ends_by_naming_its_report(run):
    status, said = run("demo")
    assert status == 0
    assert 'id="mode-5"' in Path(said.splitlines()[-1].split(": ", 1)[1]).read_text()


def test_picked_channels_are_read_again(run):
    assert run("identify deck.npz --channels Süd,<i> --out picked")[0] == run("report picked")[0] == 0
    assert Path("picked/deck.html").read_text().count('class="signal"') == 2


def test_review(run):
    before = Path("out/deck.json").read_bytes()
    line = "review out/deck.json --drop 6.59 --accept 1.43 --note AB --out signed/one --report"
    assert run(line)[0] == 0
    reviewed = Result.load("signed/one/deck.json")
    np.testing.assert_allclose([mode.frequency_hz for mode in reviewed.modes], chain.FREQUENCIES[[0, 1, 3, 4]], 0.01)
    assert [(choice["action"], choice["note"]) for choice in reviewed.review] == [("drop", "AB"), ("accept", "AB")]
    assert "Dropped in review" in Path("signed/one/deck.html").read_text()
    assert run("report signed/one")[0] == 0  # it still finds its record

    assert "earlier review" in run(line)[1]
    assert run(f"{line} --overwrite")[0] == 0
    assert "would be replaced" in run("review out/deck.json --drop 6.59 --out out --overwrite")[1]
    assert "never reviewed" in run("review signed/one/deck.json --drop 4.18 --out out --overwrite")[1]
    assert run("review out/deck.json --drop 3 --out none")[0] == 2
    assert (Path("out/deck.json").read_bytes(), Path("none").exists()) == (before, False)
