"""One small building, in every form that a geometry may take."""

import json
import tomllib

import numpy as np
import openpyxl
import pandas as pd
import pytest

import modalfw
from helpers import chain
from helpers.places import ROOT
from helpers.writers import time_history, uff_sets
from modalfw import InputError, Mode, Record, read
from modalfw.io.read import read_geometry

VALUES = chain.ambient(8)[:, :2]
FRAME = pd.DataFrame(VALUES, columns=["west", "east"])
NODES, EDGES = [[0, 0, 0], [1, 0, 0], [2, 0, 1]], [[0, 1], [1, 2]]
ARRAYS = {"nodes": NODES, "edges": EDGES, "sensor_nodes": [1, 2], "sensor_directions": [[0, 0, 1], [-1, 0, 0]]}
TOML = """
lines = [["A", "B", "C"]]
[nodes]
A = [0, 0, 0]
B = [1, 0, 0]
C = [2, 0, 1]
[supports]
A = "xz"
[sensors]
east = { node = "C", direction = "-x" }
west = ["B", [0, 0, 2]]
"""
UFF_NODES = {"node_nums": [10, 20, 35], **dict(zip("xyz", np.transpose(NODES) * 1.0, strict=True))}
UFF_NODES |= {"def_cs": [0] * 3, "disp_cs": [0] * 3, "color": [0] * 3}


def assert_is_the_structure(geometry):
    for name, expected in ARRAYS.items():
        np.testing.assert_allclose(getattr(geometry, name), expected, atol=1e-9, err_msg=name)


def placed(tmp_path, text, suffix=".toml", source=FRAME):
    (tmp_path / f"deck{suffix}").write_text(text)
    return read(source, fs=50, geometry=tmp_path / f"deck{suffix}")


def workbook(path, sheets):
    book = openpyxl.Workbook()
    book.active.title = "INFO"
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows if title == "constraints" else [["label", "x", "y", "z"], *rows, [None] * 4]:
            sheet.append(row)
    book.save(path)
    return path


LABELLED = pd.DataFrame(NODES, columns=list("xyz"), index=list("ABC"))
TYPES = {
    "lists": {},
    "arrays": {name: np.array(value) for name, value in ARRAYS.items()},
    "frames": {name: pd.DataFrame(value) for name, value in ARRAYS.items()},
    "frame in another order": {"nodes": LABELLED[["z", "x", "y"]].reset_index()},
    "labelled frame": {"nodes": LABELLED, "edges": [["A", "B"], ["B", "C"]], "sensor_nodes": ["B", "C"]},
    "frame from 1": {"nodes": LABELLED.set_axis([1, 2, 3]), "edges": [[1, 2], [2, 3]], "sensor_nodes": [2, 3]},
    "by name": {"sensor_nodes": {"east": 2, "west": 1}, "sensor_directions": {"west": "z", "east": "-x"}},
    "series by name": {"sensor_nodes": pd.Series({"east": 2, "west": 1})},
}


@pytest.mark.parametrize("form", TYPES)
def test_geometry_types_give_one_structure(form):
    assert_is_the_structure(Record(FRAME, 50, **ARRAYS | TYPES[form]).geometry)
    assert_is_the_structure(read(FRAME, fs=50, geometry=ARRAYS | TYPES[form]).geometry)


def test_a_misspelt_channel_is_named(tmp_path):
    misspelt = ARRAYS | {"sensor_nodes": {"west": 1, "esat": 2}}
    with pytest.raises(InputError, match="'esat'"):
        Record(FRAME, 50, **misspelt)
    with pytest.raises(InputError, match=r"'east'.*'esat'"):
        read(FRAME, fs=50, geometry=misspelt)
    with pytest.raises(InputError, match=r"'east'.*'esat'"):
        placed(tmp_path, TOML.replace("east", "esat"))


def test_node_numbers_that_may_be_labels_or_positions_are_refused():
    with pytest.raises(InputError, match="positions or the labels"):
        Record(FRAME, 50, **ARRAYS | {"nodes": LABELLED.set_axis([1, 2, 3]), "edges": None})


WRITTEN = {
    "toml": (TOML, ".toml"),
    "windows": ("\ufeff" + TOML.replace("\n", "\r\n"), ".toml"),
    "as typed": (TOML.replace("east", '"East [g]"').replace("-x", "X-").replace("[nodes]", "[Nodes]"), ".toml"),
    "millimetres": (
        'unit = "mm"' + TOML.replace("[1, 0, 0]", "[1e3, 0, 0]").replace("2, 0, 1", "2e3, 0, 1e3"),
        ".toml",
    ),
    "numbered nodes": (TOML.replace('"A"', "7").replace("A =", "7 ="), ".toml"),
    "another setup's sensor": (TOML + 'mid = ["A", "y"]', ".toml"),
    "json": (json.dumps(tomllib.loads(TOML)), ".json"),
    "json of arrays": (json.dumps(ARRAYS | {"fixed": [[1, 0, 1], [0, 0, 0], [0, 0, 0]]}), ".json"),
}


@pytest.mark.parametrize("form", WRITTEN)
def test_a_written_geometry(tmp_path, form):
    record = placed(tmp_path, *WRITTEN[form])
    assert_is_the_structure(record.geometry)
    assert (np.argwhere(record.geometry.fixed).tolist(), record.warnings) == ([[0, 0], [0, 2]], ())


def test_the_manuals_example(tmp_path):
    page = (ROOT / "docs" / "formats.md").read_text("utf-8")
    frame = pd.DataFrame(chain.ambient(8)[:, :3], columns=["north", "skew", "south"])
    geometry = placed(tmp_path, page.split("```toml")[1].split("```")[0], source=frame).geometry
    assert (geometry.sensor_nodes.tolist(), len(geometry.edges), geometry.fixed.sum()) == ([6, 5, 4], 8, 12)


def test_channels_without_names_go_in_the_order_of_the_sensors(tmp_path):
    record = placed(tmp_path, TOML, source=VALUES)
    assert record.geometry.sensor_nodes.tolist() == [2, 1]
    assert "in turn for east, west" in record.warnings[0]
    with pytest.raises(InputError, match="2 sensors for 1 channels"):
        placed(tmp_path, TOML, source=VALUES[:, 0])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"B", "C"]]', '"B", "D"]]', "lines names the node 'D'"),
        ('[["A", "B", "C"]]', '["A", "B"]', "lists of two nodes"),
        ("[1, 0, 0]", "[1, 0]", "Node 'B' must be three numbers"),
        ("[1, 0, 0]", "[1,5, 0, 0]", "Node 'B' must be three numbers"),
        ("[1, 0, 0]", "[nan, 0, 0]", "not finite"),
        ('"-x"', '"up"', "Sensor 'east' has the direction 'up'"),
        ("direction", "axis", "a node and a direction"),
        ('"xz"', '"pinned"', "axes that it holds"),
        ("[supports]", "[support]", "no field 'support'"),
        ("lines", 'unit = "kg"\nlines', "unit must be a length"),
        ("[sensors]", "[sensors]\nrigid_floors = []", "move it above"),
        ("B = ", "A = ", "not TOML.*line 5"),
        ('west = ["B", [0, 0, 2]]', "", "no sensor for the channel 'west'; add one"),
    ],
)
def test_a_slip_in_a_written_geometry_is_named(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        placed(tmp_path, TOML.replace(old, new))


def test_json_may_not_define_a_node_twice(tmp_path):
    with pytest.raises(InputError, match="defines 'A' 2 times"):
        placed(tmp_path, '{"nodes": {"A": [0, 0, 0], "A": [1, 0, 0]}}', ".json")


ROD = {"fe_descriptor": 11, "phys_table": 1, "mat_table": 1, "color": 0, "num_nodes": 2}
ROD |= {"beam_orientation": 0, "beam_foreend_cross": 0, "beam_aftend_cross": 0}
RODS = [ROD | {"element_nums": 1, "nodes_nums": [10, 20]}, ROD | {"element_nums": 2, "nodes_nums": [20, 35]}]
IN_MM = {axis: 1000 * UFF_NODES[axis] for axis in "xyz"}
MILLIMETRES = {"type": 164, "units_code": 5, "length": 1e3, "force": 1e3, "temp": 1, "temp_offset": 0}
TRACE = {"type": 82, "trace_num": 1, "nodes": np.array([10, 20, 0, 20, 35, 20])}
UFF_DRAWINGS = {
    "trace lines": [{"type": 15, **UFF_NODES}, TRACE],
    "elements": [{"type": 2411, **UFF_NODES}, {"type": 2412, 11: RODS}],
    "millimetres": [MILLIMETRES, {"type": 15, **UFF_NODES, **IN_MM}, TRACE],
}


@pytest.mark.parametrize(
    ("size", "metres", "unit"), [(38_000, 38, "millimetres"), (900, 900, "metres"), (38, 38, None)]
)
def test_a_universal_file_without_a_unit(tmp_path, size, metres, unit):
    points = {"x": np.array([0, size / 2, size]), "y": np.zeros(3), "z": np.zeros(3)}
    drawing = read_geometry(uff_sets(tmp_path / "deck.uff", [{"type": 15, **UFF_NODES, **points}, TRACE]))
    assert drawing.structure.nodes.max() == metres
    assert [note.split()[-1] for note in drawing.notes] == ([f"{unit}."] if unit else [])


@pytest.mark.parametrize(
    ("names", "numbers"),
    [("30 7 8", [30, 7, 8]), ("30 7 C", []), ("0 1 2", []), ("7 07 8", []), ("1 2 1234567890", [])],
)
def test_names_are_node_numbers_if_other_tools_take_them_all(names, numbers):
    first, second, _ = names.split()
    sensors = {"west": [first, "z"], "east": [second, "z"]}
    drawing = {"nodes": dict(zip(names.split(), NODES, strict=True)), "sensors": sensors}
    assert read(FRAME, fs=50, geometry=drawing).geometry.node_numbers.tolist() == numbers


@pytest.mark.parametrize("numbers", [[1, 2], [1, 2, 2], [0, 1, 2], [1, 2, 2.5]])
def test_wrong_node_numbers_are_named(numbers):
    with pytest.raises(InputError, match="node_numbers must"):
        Record(VALUES, 50, **ARRAYS, node_numbers=numbers)


@pytest.mark.parametrize("form", UFF_DRAWINGS)
def test_uff_geometry_goes_by_node_and_direction(tmp_path, form):
    def histories():
        return [time_history(VALUES[:, 0], 20, 3, id1="west"), time_history(VALUES[:, 1], 35, -1, id1="east")]

    drawing = uff_sets(tmp_path / "drawing.unv", [dict(one) for one in UFF_DRAWINGS[form]])
    together = uff_sets(tmp_path / "together.uff", [*map(dict, UFF_DRAWINGS[form]), *histories()])
    for record in (read(together), read(uff_sets(tmp_path / "apart.uff", histories()), geometry=drawing)):
        assert_is_the_structure(record.geometry)
        assert (record.channel_names, record.warnings) == (("west", "east"), ())
        assert record.geometry.node_numbers.tolist() == [10, 20, 35]
    assert_is_the_structure(read(FRAME.set_axis(["Deck:20:+Z", "35 X-"], axis=1), fs=50, geometry=drawing).geometry)
    assert read(together, channels="east").geometry.sensor_nodes.tolist() == [2]
    with pytest.raises(InputError, match=r"channel 'west'; .*12\+Z"):
        read(FRAME, fs=50, geometry=drawing)


def test_a_uff_channel_off_the_files_own_geometry(tmp_path):
    record = read(uff_sets(tmp_path / "deck.uff", [{"type": 15, **UFF_NODES}, time_history(VALUES[:, 0], 99, 3)]))
    assert record.geometry is None
    assert "no node for its place 99+Z" in record.warnings[0]


GEO1 = {
    "sensors names": [[1, "west", "east"]],
    "sensors coordinates": [["east", 2, 0, 1], ["west", 1, 0, 1]],
    "sensors directions": [["east", -1, 0, 0], ["west", None, None, 1]],
    "sensors lines": [[1, 1, 2]],
    "BG nodes": [[1, 1, 0, 0], [2, 1, 0, 1]],
    "BG lines": [[1, 1, 2]],
}


@pytest.mark.parametrize("source", [FRAME, FRAME[["east", "west"]], VALUES])
def test_geo1(tmp_path, source):
    geometry = read(source, fs=50, geometry=workbook(tmp_path / "g.xlsx", GEO1)).pick(["west", "east"]).geometry
    assert geometry.nodes.tolist() == [[2, 0, 1], [1, 0, 1], [1, 0, 0]]
    assert (geometry.edges.tolist(), geometry.sensor_nodes.tolist()) == ([[1, 0], [2, 1]], [1, 0])
    assert geometry.sensor_directions.tolist() == ARRAYS["sensor_directions"]
    assert geometry.fixed.all(1).tolist() == [False, False, True]


# Two floors of 4 by 2 m. Each has two sensors along x and one along y, and the upper one's are the references.
PLAN = [[0, 0], [4, 0], [4, 2], [0, 2]]
TOWER = np.array([[x, y, z] for z in (0, 3, 6) for x, y in PLAN], float)
LINES = [[n, n + 4] for n in range(8)] + [[n, n // 4 * 4 + (n + 1) % 4] for n in range(4, 12)]
CELLS = [[0, 0]] * 4 + [["a", "s1"], ["a", "c"], ["b", "c"], ["b", "s1"]]
CELLS += [["REF1", "s2"], ["REF1", "REF3"], ["REF2", "REF3"], ["REF2", "s2"]]
GEO2 = {
    "sensors names": [[1, "a", "b", "r1", "r2", "r3"], [2, "c", "q1", "q2", "q3"]],
    "points coordinates": [[n, *point] for n, point in enumerate(TOWER.tolist(), 1)],
    "mapping": [[n, *cells, None] for n, cells in enumerate(CELLS, 1)],
    "sensors sign": [[n, -1 if "b" in cells else 1, 1, 0] for n, cells in enumerate(CELLS, 1)],
    "constraints": [
        [None, "a", "b", "c", "REF1", "REF2", "REF3"],
        ["s1", -2, -2, 1],
        ["s2", None, None, None, -2, 2, 1],
    ],
    "sensors lines": [[0, start + 1, end + 1] for start, end in LINES],
}


def floor_motion(x, y, turn):
    """[12, 3] growing with height."""
    return np.stack([x - turn * TOWER[:, 1], y + turn * TOWER[:, 0], 0 * TOWER[:, 2]], 1) * TOWER[:, 2:] ** 1.5


def expanded(geometry, truth, **plugins):
    mode = Mode(2.0, 0.01, geometry.at_sensors(truth).astype(complex))
    return modalfw.Engine(**plugins).expand(geometry, (mode,))[0].shape


def assert_same_shape(shape, truth):
    np.testing.assert_allclose(shape, truth / truth.flat[np.abs(shape).argmax()], atol=1e-4)


@pytest.mark.parametrize("encoder", ["graphsage", "none"])
def test_geo2_constraints_give_the_whole_floor(tmp_path, encoder):
    drawing, truth = read_geometry(workbook(tmp_path / "g.xlsx", GEO2)), floor_motion(1, -0.4, 0.3)
    whole = drawing.geometry_of(["a", "b", "c", "REF1", "REF2", "REF3"])
    assert whole.sensor_directions[1].tolist() == [-1, 0, 0]
    assert_same_shape(expanded(whole, truth, shape_encoder=encoder), truth)

    shape = expanded(whole.pick([2, 3, 4, 5]), truth, shape_encoder=encoder)  # the lower floor has one sensor left
    assert_same_shape(shape[8:] / np.abs(shape[8:]).max(), truth[8:])
    for first, second in ((4, 5), (5, 6), (4, 6), (5, 7)):
        assert (shape[first] - shape[second]) @ (TOWER[first] - TOWER[second]) == pytest.approx(0, abs=1e-6)


def test_a_written_rigid_floor_is_honoured_and_stored(tmp_path):
    sensors = {"a": [8, "x"], "b": [10, "-x"], "c": [9, "y"], "d": [4, "x"], "e": [6, "x"], "f": [7, "y"]}
    floors = [[4, 5, 6, 7], [8, 9, 10, 11]]
    drawing = {"nodes": TOWER, "lines": LINES, "supports": [0, 1, 2, 3], "rigid_floors": floors, "sensors": sensors}
    truth = floor_motion(0.2, 1, -0.3)
    readings = read_geometry(drawing).geometry_of(list(sensors)).at_sensors(truth)
    samples = np.outer(chain.free_decay() @ chain.SHAPES[1], readings)
    read(pd.DataFrame(samples, columns=list(sensors)), fs=50, geometry=drawing).save(tmp_path / "tower.npz")
    modalfw.identify(read(tmp_path / "tower.npz")).save(tmp_path / "tower.json")
    stored = modalfw.Result.load(tmp_path / "tower.json")
    assert_same_shape(stored.modes[0].shape, truth)
    assert_same_shape(expanded(stored.geometry, truth), truth)


def test_numbered_columns_are_not_taken_for_a_workbooks_sensors_of_those_names(tmp_path):
    names = ["REF1", "ch1", "ch2", "ch3"]
    sheets = {
        "sensors names": [[1, "ch1", "ch2", "r1"], [2, "ch3", "r2"]],
        "sensors coordinates": [[name, x, 0, 0] for x, name in enumerate(names)],
        "sensors directions": [[name, 0, 0, 1] for name in names],
        "sensors lines": [[1, 1, 4]],
    }
    record = read(VALUES, fs=50, geometry=workbook(tmp_path / "g.xlsx", sheets))
    assert (record.channel_names, record.geometry.edges.tolist()) == (("ch3", "REF1"), [[0, 3]])


def test_titles_above_a_workbooks_headers_change_nothing(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path / "g.xlsx", GEO2))
    plain = read_geometry(path)
    for sheet in book:
        sheet.insert_rows(1, 2)
        sheet["A1"] = "Tower, spring survey"
    book.save(path)
    np.testing.assert_equal(vars(read_geometry(path).structure), vars(plain.structure))
    assert read_geometry(path).setups == plain.setups


def test_a_setup_is_told_by_its_names_its_size_or_its_file(tmp_path):
    book, samples = workbook(tmp_path / "g.xlsx", GEO2), chain.ambient(8)
    second = ("c", "REF1", "REF2", "REF3")
    assert read(samples[:, :4], fs=50, geometry=book).channel_names == second
    named = pd.DataFrame(samples[:, :2], columns=["q3", "c"])
    assert read(named, fs=50, geometry=book).channel_names == ("REF3", "c")

    alike = workbook(
        tmp_path / "h.xlsx", GEO2 | {"sensors names": [[n, name, *second[1:]] for n, name in enumerate("acb")]}
    )
    for stem in ("run2", "2024-03-01 setup 2", "2024-03-01"):
        np.save(tmp_path / f"{stem}.npy", samples[:, :4])
    assert read(tmp_path / "run2.npy", fs=50, geometry=alike).channel_names == second
    assert read(tmp_path / "2024-03-01 setup 2.npy", fs=50, geometry=alike).channel_names == second
    with pytest.raises(InputError, match="Cannot tell which"):
        read(tmp_path / "2024-03-01.npy", fs=50, geometry=alike)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mapping": []}, "'mapping' is missing or blank"),
        ({"mapping": GEO2["mapping"][1:]}, "11 rows for 12 points"),
        ({"mapping": [[1, "typo", 0, 0], *GEO2["mapping"][1:]]}, "names 'typo'"),
        ({"sensors lines": [[1, 0, 1]]}, "names row 0"),
        ({"sensors lines": [[1, "one", 2]]}, "holds 'one'"),
        ({"sensors lines": [[1, "=1+1", 3]]}, "formulas with no value"),
        ({"sensors names": [[1, "a", "b", "c", "r1"]]}, "3 references to fill"),
        ({"sensor lines": [[1, 1, 2]]}, "no sheet 'sensor lines'"),
    ],
)
def test_a_slip_in_a_workbook_is_named(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"g.xlsx: .*{cause}"):
        read_geometry(workbook(tmp_path / "g.xlsx", GEO2 | change))


@pytest.mark.parametrize("suffix", [".toml", ".json", ".xlsx", ".uff", ".npz", ".dxf"])
def test_other_content_is_no_geometry(tmp_path, suffix):
    (tmp_path / f"deck{suffix}").write_bytes(b"\xff\xfe no geometry")
    with pytest.raises(InputError, match=f"deck{suffix}: "):
        read_geometry(tmp_path / f"deck{suffix}")
