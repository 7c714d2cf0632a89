"""Writing named columns in each format, with the library that its users would."""

import h5py
import numpy as np
import pandas as pd
import pytest
import pyuff
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

FS = 50.0


def timed(columns):
    return pd.DataFrame({"time": np.arange(len(next(iter(columns.values())))) / FS} | columns)


def csv(path, columns):
    timed(columns).to_csv(path, index=False)


def aligned_text(path, columns):
    path.write_text(timed(columns).to_string(index=False, float_format="%.10f"))


def workbook(path, columns):
    timed(columns).to_excel(path, index=False)


def npy(path, columns):
    np.save(path, timed(columns).to_records(index=False))


def parquet(path, columns):
    timed(columns).to_parquet(path)


def mat(path, columns):
    savemat(path, columns | {"Fs": FS})


def hdf5(path, columns):
    with h5py.File(path, "w") as file:
        file["run/data"] = np.column_stack(list(columns.values()))
        file["run/data"].attrs["channel_names"] = list(columns)
        file.attrs["sample_rate"] = FS


def time_history(values, node=0, direction=0, fs=FS, **fields):
    """A UFF dataset 58."""
    return {
        "type": 58,
        "binary": 0,
        "func_type": 1,
        "rsp_node": node,
        "rsp_dir": direction,
        "ref_node": 0,
        "ref_dir": 0,
        "data": np.array(values, float),
        "x": np.arange(len(values)) / fs,
        "abscissa_spacing": 1,
        "abscissa_spec_data_type": 17,
        "ordinate_spec_data_type": 12,
        "orddenom_spec_data_type": 0,
    } | fields


def uff_sets(path, sets):
    pyuff.UFF(str(path)).write_sets(sets, mode="add")
    return path


def uff(path, columns, binary=0):
    uff_sets(path, [time_history(values, id1=name, binary=binary) for name, values in columns.items()])


def tdms_channels(path, channels):
    """Each is a group, a name, values and properties."""
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject(g, name, np.array(values), p) for g, name, values, p in channels])
    return path


def tdms(path, columns):
    tdms_channels(path, [("run", name, values, {"wf_increment": 1 / FS}) for name, values in columns.items()])


def lvm_text(columns, x_columns="No", separator="\t", decimal=".", starts=(0,)):
    """The samples in equal segments, which start at these seconds."""
    lines = ["LabVIEW Measurement\t", "Writer_Version\t2", "Separator\t" + ("Tab" if separator == "\t" else "Comma")]
    lines += ["Decimal_Separator\t.", f"X_Columns\t{x_columns}", "***End_of_Header***\t"]
    between = "\tX_Value\t" if x_columns == "Multi" else "\t"
    gap = "\t\t" if x_columns == "Multi" else "\t"
    for start, rows in zip(starts, np.split(np.column_stack(list(columns.values())), len(starts)), strict=True):
        facts = {"Date": "2024/03/04", "Time": f"10:00:{start:09.6f}", "X_Dimension": "Time", "X0": "0.0"}
        lines += ["\t", f"Channels\t{len(columns)}" + "\t" * len(columns)]
        lines += [f"{key}\t" + gap.join([text] * len(columns)) for key, text in (facts | {"Delta_X": "0.02"}).items()]
        lines += ["***End_of_Header***\t", f"X_Value\t{between.join(columns)}\tComment"]
        for number, row in enumerate(rows):
            x = "" if x_columns == "No" else f"{number / FS:.6f}"
            cells = (f"\t{x}\t" if x_columns == "Multi" else "\t").join(f"{value:.6f}" for value in row)
            lines.append(f"{x}\t{cells}" + "\ta remark" * (number == 3))
    return ("\n".join(lines) + "\n").replace(".", decimal).replace("\t", separator)


def lvm(path, columns):
    path.write_text(lvm_text(columns))


def miniseed_traces(path, traces, version=3, record_bytes=512):
    """Each is a station and a channel's code, values, a rate, and a start in seconds."""
    pymseed = pytest.importorskip("pymseed")
    found = pymseed.MS3TraceList()
    for station, code, values, fs, start in traces:
        source = pymseed.nslc2sourceid("XX", station, "", code)
        found.add_data(source, np.array(values, float), "d", fs, starttime_seconds=1.7e9 + start)
    found.to_file(path, format_version=version, encoding=pymseed.DataEncoding.FLOAT64, max_record_length=record_bytes)
    return path


def miniseed(path, columns):
    traces = [(name[:5], "HKO" if name == "temp" else "HNZ", values, FS, 0) for name, values in columns.items()]
    miniseed_traces(path, traces)


WRITERS = {
    ".csv": csv,
    ".asc": aligned_text,
    ".xlsx": workbook,
    ".npy": npy,
    ".parquet": parquet,
    ".mat": mat,
    ".h5": hdf5,
    ".uff": uff,
    ".bunv": lambda path, columns: uff(path, columns, binary=1),
    ".tdms": tdms,
    ".lvm": lvm,
    ".mseed": miniseed,
}
