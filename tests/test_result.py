import json

import numpy as np
import pytest

import chain
from modalfw import InputError, Record, Result, identify


@pytest.fixture(scope="module")
def result():
    values = chain.ambient()
    values[:, 2] = 0
    record = Record(
        values,
        chain.FS,
        nodes=[[x, 0, 0] for x in range(6)],
        edges=[[x, x + 1] for x in range(5)],
        sensor_nodes=[1, 2, 3, 4, 5],
        sensor_directions=[[1, 0, 0]] * 5,
    )
    return identify(record, decomposer="ssi", estimator="none", shape_encoder="none", band=(0, 9))


def test_the_stored_form(result, tmp_path):
    result.save(tmp_path / "chain.json")
    stored = json.loads((tmp_path / "chain.json").read_text(), parse_constant=pytest.fail)
    assert (stored["format"], stored["unobserved_directions"], len(stored["modes"])) == (1, ["y", "z"], 4)
    assert any("outside the band" in candidate["reason"] for candidate in stored["rejected"])
    for mode in stored["modes"]:
        assert mode["sensor_shape"][2] is None
        assert np.nanmax(np.abs(np.array(mode["sensor_shape"], float))) == 1
        assert 1 in mode["sensor_shape"]
        assert (np.shape(mode["shape"]), np.max(mode["shape"])) == ((6, 3), 1)


def test_round_trip(result, tmp_path):
    result.save(tmp_path / "chain.json")
    loaded = Result.load(tmp_path / "chain.json")
    for name in ("rejected", "warnings", "harmonics_hz", "unobserved_directions", "source", "produced_by"):
        assert getattr(loaded, name) == getattr(result, name)
    for mode, original in zip(loaded.modes, result.modes, strict=True):
        assert (mode.frequency_hz, mode.damping_ratio) == (original.frequency_hz, original.damping_ratio)
        np.testing.assert_allclose(mode.complex_shape, original.complex_shape, atol=1e-12)
        np.testing.assert_array_equal(mode.shape, original.shape)
    np.testing.assert_allclose(loaded.responses(result.record), result.responses(), atol=1e-4)
    with pytest.raises(InputError, match="pass its record"):
        loaded.responses()


@pytest.mark.parametrize(("text", "cause"), [("{", "Cannot read"), ("{}", "lacks"), ('{"format": 2}', "format 2")])
def test_other_files_are_refused(tmp_path, text, cause):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        Result.load(tmp_path / "other.json")
