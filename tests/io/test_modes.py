"""Reading the modes of other tools."""

import numpy as np
import pytest

from helpers.mode_files import HERTZ, along_x, write_uff
from helpers.places import MEASURED, needs_measurements
from modalfw import InputError
from modalfw.io.drawings.universal import numbers_in
from modalfw.io.modes import read_modes

FIELDS = np.random.default_rng(0).normal(size=(3, 4, 6))


@pytest.mark.parametrize("kind", [55, 2414])
@pytest.mark.parametrize("values", [3, 6])
@pytest.mark.parametrize("factor", [1.0, 0.6 + 0.8j])
def test_universal_files(tmp_path, kind, values, factor):
    fields, path = factor * FIELDS[..., :values], tmp_path / "model.unv"
    write_uff(path, HERTZ, fields, [40, 30, 20, 10], along_x([0, 100, 200, 300]), 1000, kind)
    write_uff(path, HERTZ, fields, [40, 30, 20, 10], kind=kind, quantity=9)  # reaction forces
    modes = read_modes(path)
    assert modes.frequency_hz == pytest.approx(HERTZ, rel=1e-5)
    assert modes.damping_ratio == pytest.approx([np.nan if factor == 1 else 0.02] * 3, rel=1e-4, nan_ok=True)
    assert (modes.nodes.names.tolist(), modes.nodes.positions[:, 0].tolist()) == (
        ["10", "20", "30", "40"],
        [0.3, 0.2, 0.1, 0],
    )
    np.testing.assert_allclose(modes.fields, fields[:, ::-1, :3], rtol=1e-5)


@pytest.mark.parametrize("repeats", [1, 5000])
def test_numbers_as_fortran_writes_them(repeats):
    text = b"  7\r\n-1.234567E-01-2.000000E+001.0000000E+01 1.5D+02 -1.00000-100 3.0E+000\n"
    assert numbers_in(text * repeats).tolist() == [7, -0.1234567, -2, 10, 150, -1e-100, 3] * repeats


def test_nodes_that_a_mode_leaves_out_stand_still_and_conjugates_go(tmp_path):
    path = write_uff(tmp_path / "a.uff", [2], FIELDS[:1, :2] + 0j, [1, 2])
    write_uff(path, [5], FIELDS[1:2, :2] + 0j, [2, 3])
    first = path.read_text().split("    -1\n    -1\n")[0]
    path.write_text(first.replace(" 1.25639E+01", "-1.25639E+01") + "    -1\n" + path.read_text())
    modes = read_modes(path)
    assert modes.frequency_hz == pytest.approx([2, 5], rel=1e-5)
    assert (modes.fields != 0).all(2).tolist() == [[True, True, False], [False, True, True]]


def test_damaged_universal_files(tmp_path):
    path = write_uff(tmp_path / "a.uff", HERTZ, FIELDS, [1, 2, 3, 4])
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:11] + lines[12:]))
    with pytest.raises(InputError, match=r"a\.uff: Its dataset 1, of type 55, is damaged"):
        read_modes(path)
    with pytest.raises(InputError, match=r"no modes: none of its datasets \(2411\)"):
        read_modes(write_uff(tmp_path / "b.uff", [], [], [1], along_x([0])))


@needs_measurements
def test_a_file_of_another_writer():
    modes = read_modes(MEASURED / "files" / "uff55_modes.uff")
    assert (modes.frequency_hz.tolist(), modes.fields[0, :3, 0].tolist()) == (
        [10, 12, 13],
        [-1.46518, 0.150162, -0.376396],
    )
    assert read_modes(MEASURED / "files" / "uff58_short_last_line.uff") is None


# Two modes, at 2.5 and 8 Hz. In z they are (1, 0.5) and (-0.25, 1) at the nodes 7 and 9.
TABLES = {
    "long": "mode,frequency_hz,node,ux,uy,uz\n1,2.5,7,0,0,1\n1,2.5,9,0,0,.5\n2,8,7,0,0,-.25\n2,8,9,0,0,1",
    "spreadsheet": "Modes of the deck\n\nMode No.;Freq. [Hz];Node ID;DZ (mm);RX\n"
    "1;2,5;N7;1;3\n;;N9;0,5;3\n;;;;\n2;8;N7;-0,25;3\n;;N9;1;3\nTotal;;;2,25;",
    "units twice": "Mode,Freq (Hz),Node,UZ\n-,Hz,-,mm\n1,2.5 Hz,7,1\n1,2.5 Hz,9,.5\n2,8 Hz,7,-.25\n2,8 Hz,9,1",
    "no mode column": "f\tjoint\tx\ty\tz\n2.5\t7\t0\t0\t1\n2.5\t9\t0\t0\t.5\n8\t7\t0\t0\t-.25\n8\t9\t0\t0\t1",
    "period and units": "Joint,StepNum,Period,U1,U3,R3\nText,Unitless,Sec,m,m,rad\n"
    "7,1,.4,0,1,2\n7,2,.125,0,-.25,2\n9,1,.4,0,.5,2\n9,2,.125,0,1,2",
    "directions": "mode,freq,node,dof,value\n1,2.5,7,-Z,-1\n1,2.5,9,3,.5\n1,2.5,9,RX,4\n2,8,7,UZ,-.25\n2,8,9,z,1",
    "complex": "mode,freq,node,uz_re,uz_im\n1,2.5,7,1,0\n1,2.5,9,.5,0\n2,8,7,-.25,0\n2,8,9,1,0",
    "phase": "mode,freq,node,dir,amplitude,phase (deg)\n1,2.5,7,z,1,0\n1,2.5,9,z,.5,0\n2,8,7,z,.25,180\n2,8,9,z,1,0",
    "titles": "Mode 1, 2.5 Hz\nnode,ux,uz\n7,0,1\n9,0,.5\n\nMode 2, 8 Hz\nnode,ux,uz\n7,0,-.25\n9,0,1",
    "wide": "Node,Mode 1 (2.5 Hz),Mode 2 - 8 Hz\n7,1,-.25\n9,.5,1",
    "wide, bare": "node,2.5,8.0\n7,1,-.25\n9,.5,1",
    "wide, a row": "node,x,mode1_x,mode1_z,mode2_x,mode2_z\nfrequency,,2.5,,8,\n7,0,0,1,0,-.25\n9,1,0,.5,0,1",
    "wide, by axis": "Frequency (Hz),2.5,8,2.5,8\nnode,ux_1,ux_2,uz_1,uz_2\n7,0,0,1,-.25\n9,0,0,.5,1",
    "wide, merged cells": ",Mode 1 (2.5 Hz),,Mode 2 (8 Hz),\nnode,ux,uz,ux,uz\n7,0,1,0,-.25\n9,0,.5,0,1",
    "wide, axes below": "node,2.5 Hz,,8 Hz,\n,x,z,x,z\n7,0,1,0,-.25\n9,0,.5,0,1",
    "wide, counted": "mode,1,2\nfrequency,2.5,8\ndamping %,1,2\n7,1,-.25\n9,.5,1",
    "wide, directions": "node,dir,phi1,phi2\n7,z,1,-.25\n9,z,.5,1\nf [Hz],,2.5,8",
    "aligned with blanks": "  mode  freq  node   uz\n  1  2.5  7  1\n  1  2.5  9  .5\n  2  8  7  -.25\n  2  8  9  1",
}


def table(tmp_path, text):
    (path := tmp_path / "modes.csv").write_text(text)
    return read_modes(path)


@pytest.mark.parametrize("layout", TABLES)
def test_tables_at_nodes(tmp_path, layout):
    modes = table(tmp_path, TABLES[layout])
    assert (modes.frequency_hz.tolist(), modes.numbers.tolist()) == ([2.5, 8], [1, 2])
    assert modes.nodes.names.tolist() == ["7", "9"]
    np.testing.assert_allclose(modes.fields[..., -1], [[1, 0.5], [-0.25, 1]], atol=1e-12)
    assert not np.nan_to_num(modes.fields[..., :-1]).any()


@pytest.mark.parametrize(
    "text",
    [
        "Mode,Frequency (Hz),Damping (%),Modal mass,west,east\n1,2.5,1,9,1,.5\n2,8,2,9,-.25,1",
        "sensor,Mode 1,Mode 2\nfrequency_hz,2.5,8\ndamping_ratio,.01,.02\nwest,1,-.25\neast,.5,1",
        "mode,f,zeta,channel,shape\n1,2.5,1%,west,1\n1,2.5,1%,east,.5\n2,8,2%,west,-.25\n2,8,2%,east,1",
    ],
)
def test_tables_at_sensors(tmp_path, text):
    modes = table(tmp_path, text)
    assert (modes.frequency_hz.tolist(), modes.damping_ratio.tolist()) == ([2.5, 8], [0.01, 0.02])
    assert (modes.sensors.names, modes.sensors.values.tolist()) == (["west", "east"], [[1, 0.5], [-0.25, 1]])


def test_positions_with_their_unit_and_without_names(tmp_path):
    modes = table(tmp_path, "mode,freq,X [mm],Y [mm],uz\n1,2,500,0,1\n1,2,900,40,2\n2,5,900,40,3\n2,5,500,0,4")
    assert (modes.nodes.names, modes.nodes.in_metres) == (None, True)
    assert (modes.nodes.positions.tolist(), modes.fields[..., 2].tolist()) == (
        [[0.5, 0, 0], [0.9, 0.04, 0]],
        [[1, 2], [4, 3]],
    )


@pytest.mark.parametrize(
    "text",
    [
        "time,mode1,mode2\n0,1,2\n1,2,3",
        "Frequency,100\nMode,continuous\na,b\n1,2\n3,4",
        "id,x,y,z\n1,1,2,3\n2,2,3,4",
        "name,deck\nfrequency,100\nu1,u2,u3\n1,2,3\n3,4,5",
        "1,2\n3,4",
    ],
)
def test_a_record_is_no_table_of_modes(tmp_path, text):
    assert table(tmp_path, text) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,mode 1,mode 2\n7,1,2\n9,2,1", "'mode 1' has no frequency"),
        ("mode,node,uz\n1,7,2\n1,9,1", "gives no frequencies"),
        ("mode,freq,node,ux,uz\n1,2,7,1,1\n1,2,9,1,1.O", "'uz' holds '1.O'"),
        ("mode,freq,node,uz\n1,2,7,1\n1,2,9,1.O", "'uz' holds '1.O'"),
        ("mode,freq,node,uz\n1,2,7,1\n1,3,9,1", "has both 2 and 3"),
        ("mode,freq,west\n1,,1\n2,5,1", "mode 1 has no frequency"),
        ("freq,node,uz\n2,7,1\n2,7,3", "two values for mode 1 at '7'"),
        ("mode,freq,node,dir,value\n1,2,7,up,1", "direction 'up'"),
        ('mode,freq,node,x,uz\n1,2,7,"1,500",1\n1,2,9,20.5,1', "mark for thousands"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text)
