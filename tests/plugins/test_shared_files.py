"""Files as other programs wrote them, against what each format's usual library reads from them."""

import json

import numpy as np
import pytest

import modalfw
from helpers.places import MEASURED, needs_measurements
from modalfw import InputError, read
from modalfw.io.read import read_again, read_geometry

FILES = MEASURED / "files"
EXPECTED = json.loads((FILES / "expected.json").read_text()) if FILES.exists() else {}
pytestmark = needs_measurements


def test_every_file_is_listed():
    assert {file.name for file in FILES.iterdir()} == {*EXPECTED, "expected.json"}


@pytest.mark.parametrize("name", [name for name in EXPECTED if "samples" in EXPECTED[name]])
def test_a_record(name):
    expected = EXPECTED[name]
    if not expected.get("fs_in_file", True):
        with pytest.raises(InputError, match="--fs"):
            read(FILES / name)
    record = read(FILES / name, fs=None if expected.get("fs_in_file", True) else expected["fs"])
    assert record.acceleration.shape == (expected["samples"], expected["channels"])
    assert record.fs == pytest.approx(1024 if name == "three_channels.lvm" else expected["fs"], rel=1e-5)
    np.testing.assert_allclose(record.acceleration[:3, 0], expected["first_values"], rtol=1e-12)
    assert list(record.channel_names) == expected.get("names", list(record.channel_names))
    assert "units" not in expected or list(record.units) == expected["units"]


@pytest.mark.parametrize("name", [name for name in EXPECTED if "samples" not in EXPECTED[name]])
def test_a_file_without_a_record(name):
    expected = EXPECTED[name]
    with pytest.raises(InputError, match="holds no vibration record"):
        read(FILES / name)
    if "first_node" in expected:
        drawn = read_geometry(FILES / name).structure
        assert len(drawn.nodes) == expected["nodes"]
        assert drawn.nodes[0].tolist() == expected["first_node"]["xyz"]
        lines = expected.get("distinct_edges") or expected["lines"] or expected["sheet_rows"]["BG lines"]
        assert len(drawn.edges) == lines


MISREAD = MEASURED / "misread"
DATED = {"amplifier", "date_and_time", "day_first", "milliseconds_apart", "spreadsheet_days", "tables_above"}
OTHERS = {
    "analyser.mat": (("Time_chan_1", "Time_chan_2"), 4096, 1280),
    "char3d_beside_acc_v73.mat": (("ch1", "ch2"), 6000, 100),
    "complex_beside_vectors_v73.mat": (("ch1", "ch2"), 6000, 100),
    "function_handle.mat": (("ch1", "ch2", "ch3", "ch4"), 4000, 100),
    "three_channels.mseed3": (("IU.COLA.00.LH1", "IU.COLA.00.LH2", "IU.COLA.00.LHZ"), 4200, 1),
}
NAMES = {"sound_card": ("ch1", "ch2", "ch3"), "windows_1252": ("Süd", "Brücke", "Träger")}


APART = ("runs_in_cells.mat", "wrapped_rows.txt", "year_first.csv")


@pytest.mark.parametrize("name", sorted(file.name for file in MISREAD.glob("*") if file.name not in APART))
def test_a_loggers_manner(name):
    if name.endswith(".mseed3"):
        pytest.importorskip("pymseed")
    record = read(MISREAD / name)
    if name in OTHERS:
        assert (record.channel_names, len(record.acceleration), record.fs) == OTHERS[name]
        return
    assert (record.fs, record.channel_names) == (100, NAMES.get(record.name, ("a", "b", "c")))
    assert record.start_time == ("2025-04-18T09:30:00" if record.name in DATED else None)
    clean = np.loadtxt(MISREAD / "clean.csv", delimiter=",", skiprows=1)[:, 1:]
    np.testing.assert_allclose(record.acceleration[: -1 if record.name == "cut_short" else None], clean, atol=1e-6)


@pytest.mark.xfail(strict=True, reason="rows that wrap are read as channels")
def test_wrapped_rows():
    assert read(MISREAD / "wrapped_rows.txt", fs=100).acceleration.shape == (1800, 1)


@pytest.mark.xfail(strict=True, reason="a year of two digits is taken to come last")
def test_a_year_that_may_come_first():
    assert read(MISREAD / "year_first.csv").start_time is None


def test_runs_in_cells():
    with pytest.raises(InputError, match=r"choose one with --option \.mat\.variable"):
        read(MISREAD / "runs_in_cells.mat")


def test_the_bridge_logger():
    assert "'ch14', 'ch15', 'ch16'" in read(FILES / "bridge_logger.mat", fs=200).warnings[0]
    record = read(FILES / "bridge_logger.mat", fs=200, channels="13,12,10,9,30,27")
    np.testing.assert_allclose(record.acceleration, read(MEASURED / "lab_bridge/test-07.npz").acceleration, rtol=1e-6)


def test_sensors_follow_their_nodes_own_axes():
    geometry = read_geometry(FILES / "uff15_82_testlab.uff").geometry_of(["1+X", "1-Z"])
    np.testing.assert_allclose(geometry.sensor_directions, [[-1, 0, 0], [0, 0, 1]], atol=1e-6)


@pytest.mark.parametrize("setup", [1, 2, 3, 4])
def test_the_workbook_places_each_setup(setup):
    own = read(path := MEASURED / f"heritage_court/setup-{setup}.npz").geometry
    record = read(path, geometry=FILES / "heritage_geo2.xlsx")
    assert record.channel_names[-2:] == ("REF1", "REF2")
    np.testing.assert_allclose(record.geometry.nodes, own.nodes, atol=1e-4)
    np.testing.assert_array_equal(record.geometry.sensor_directions, own.sensor_directions)
    apart = own.nodes[own.sensor_nodes] - own.nodes[record.geometry.sensor_nodes]
    np.testing.assert_allclose(np.cross(apart, own.sensor_directions), 0, atol=1e-4)  # on the same line of action


def test_the_tower_has_rigid_floors():
    record = read(FILES / "heritage_setup1.asc", fs=40, geometry=FILES / "heritage_geo2.xlsx")
    result = modalfw.identify(record)
    assert len(result.modes) >= 5
    for mode in result.modes:
        floors = mode.shape[14:].reshape(8, 4, 3)
        np.testing.assert_allclose(floors[:, [0, 2], 0], floors[:, [1, 3], 0], atol=1e-6)
        turn = 0.897 * (floors[:, 2, 0] - floors[:, 0, 0])
        np.testing.assert_allclose(floors[:, 0, 1], floors[:, 1, 1] + turn, atol=1e-3)
        assert not mode.shape[:14].any()
    assert read_again(FILES / "heritage_setup1.asc", result.source).channel_names == record.channel_names
