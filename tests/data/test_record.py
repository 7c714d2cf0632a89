import numpy as np
import pandas as pd
import pytest

from modalfw import InputError, Record
from modalfw.base.atomic_files import atomic_write

VALUES = np.random.default_rng(0).standard_normal((100, 2))
GOOD = {
    "acceleration": VALUES,
    "fs": 50,
    "channel_names": ["a", "b"],
    "nodes": [[0, 0, 0], [1, 0, 0], [2, 0, 0]],
    "edges": [[0, 1], [1, 2]],
    "sensor_nodes": [1, 2],
    "sensor_directions": [[0, 0, 2], [0, 1, 0]],
}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"acceleration": VALUES.T}, "transpose"),
        ({"acceleration": VALUES[:0]}, r"shape \[samples, channels\]"),
        ({"acceleration": VALUES[None]}, r"not \[1, 100, 2\]"),
        ({"acceleration": VALUES * 1j}, "real numbers"),
        ({"acceleration": [[1, 2], [3]]}, "rectangular"),
        ({"fs": None}, "--fs"),
        ({"fs": 0}, "positive"),
        ({"fs": np.nan}, "positive"),
        ({"fs": [50, 100]}, "one positive"),
        ({"channel_names": ["a"]}, "1 entries for 2 channels"),
        ({"channel_names": ["a", "a"]}, "must differ"),
        ({"nodes": None}, "lacks nodes"),
        ({"nodes": np.zeros((3, 2))}, r"nodes must have shape \[n, 3\]"),
        ({"nodes": np.full((3, 3), np.nan)}, "not finite"),
        ({"edges": [[0, 3]]}, "Edge 0 ends on node 3"),
        ({"edges": [[0, 1.5]]}, "whole node numbers"),
        ({"fixed": np.zeros((2, 3))}, r"fixed must have shape \[3, 3\]"),
        ({"sensor_nodes": [1, -1]}, "Sensor 'b' is on node -1"),
        ({"sensor_nodes": [1]}, "1 entries for 2 channels"),
        ({"sensor_nodes": {"a": 1, "B": 2}}, "names the channel 'B'"),
        ({"sensor_directions": [[0, 0, 0], [0, 0, 1]]}, "Sensor 'a' has the direction"),
    ],
)
def test_a_fault_is_named(change, cause):
    with pytest.raises(InputError, match=cause):
        Record(**GOOD | change)


def test_a_record_cannot_change():
    values = VALUES.copy()
    record = Record(**GOOD | {"acceleration": values})
    values[:] = 0
    np.testing.assert_array_equal(record.acceleration, VALUES)
    with pytest.raises(AttributeError):
        record.fs = 1
    for array in (record.acceleration, record.geometry.nodes):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_frames_and_masked_arrays():
    frame = pd.DataFrame(VALUES, columns=["a", "b"])
    record = Record(**GOOD | {"acceleration": frame, "channel_names": None, "sensor_nodes": {"b": 2, "a": 1}})
    np.testing.assert_equal(record.arrays(), Record(**GOOD).arrays())
    masked = Record(np.ma.masked_greater(VALUES, 1), 50)
    np.testing.assert_array_equal(np.isnan(masked.acceleration), VALUES > 1)


def test_pick_and_crop():
    record = Record(**GOOD, units=["counts", "mg"], start_time="2024-01-01T00:00:00").pick(["b"]).crop(0.5, 1.5)
    np.testing.assert_array_equal(record.acceleration, VALUES[25:75, 1:])
    assert (record.units, record.geometry.sensor_nodes.tolist()) == (("mg",), [2])
    assert record.start_time == "2024-01-01T00:00:00.500000"
    with pytest.raises(InputError, match="no channel 'a'"):
        record.pick(["a"])
    with pytest.raises(InputError, match="Cannot crop"):
        record.crop(5)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [item.read_bytes() for item in tmp_path.iterdir()] == [b"old"]
