import json
import subprocess
import sys
from dataclasses import replace

import jsonschema
import numpy as np
import pytest

from helpers import chain
from helpers.places import RELEASED
from modalfw import InputError, Record, Result, identify, merge, result_schema

FORMAT_1 = RELEASED / "result-format-1.json"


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


def assert_holds(new, old):
    """Every field of `old` is in `new`, which may have more."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, abs=2e-5) if isinstance(old, float) else old)


def test_format_1_stays_readable(tmp_path):
    loaded = Result.load(FORMAT_1)
    np.testing.assert_allclose([mode.frequency_hz for mode in loaded.modes], chain.FREQUENCIES[[0, 1, 2, 4]], rtol=0.01)
    assert [choice["action"] for choice in loaded.review] == ["drop", "accept"]
    assert_holds(loaded.to_dict(), json.loads(FORMAT_1.read_text()))
    loaded.report(tmp_path / "old.html")
    assert "Accepted in review" in (tmp_path / "old.html").read_text()


def test_unknown_fields_are_kept_and_optional_ones_may_be_absent():
    stored = json.loads(FORMAT_1.read_text())
    stored["sensors"] = [{"name": "ch1"}]
    stored["modes"][0]["later"] = {"a": 1}
    del stored["geometry"], stored["review"], stored["source"]["checksum"], stored["modes"][1]["accepted"]
    assert_holds(Result.from_dict(stored).to_dict(), stored)
    jsonschema.validate(stored, result_schema())


def test_results_fit_the_schema(result):
    noise = identify(Record(np.random.default_rng(0).standard_normal((5000, 3)), 50))
    reviewed = result.drop(result.modes[0]).accept(9.65)
    merged = merge([result.record.pick([0, 1, 3]), result.record.pick([3, 4]).replace(name="upper")])
    assert_holds(Result.from_dict(merged.to_dict()).to_dict(), merged.to_dict())
    for one in (result, noise, reviewed, merged, identify(result.record), Result.load(FORMAT_1)):
        jsonschema.validate(one.to_dict(), result_schema())
    assert set(reviewed.to_dict()) <= set(result_schema()["properties"])
    assert set(reviewed.to_dict()["modes"][0]) == set(result_schema()["$defs"]["mode"]["properties"])


@pytest.mark.parametrize(
    "change", [{"frequency_hz": None}, {"frequency_hz": -1}, {"sensor_shape": [0] * 5}, {"shape": [[0, 1]] * 6}]
)
def test_a_damaged_mode_is_refused_by_the_schema_and_by_load(tmp_path, change):
    stored = json.loads(FORMAT_1.read_text())
    stored["modes"][0] |= change
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(stored, result_schema())
    (tmp_path / "damaged.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="Cannot read"):
        Result.load(tmp_path / "damaged.json")


def test_another_record_of_the_same_size_is_refused(result):
    other = result.record.replace(acceleration=chain.ambient(seed=1))
    with pytest.raises(InputError, match="differs in its values"):
        replace(result, record=None).responses(other)


def test_loading_imports_nothing_heavy():
    heavy = {"torch", "scipy", "pandas", "matplotlib", "jinja2"}
    code = f"import sys, modalfw; modalfw.Result.load({str(FORMAT_1)!r}); print(*{heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_doubts_are_stored_and_released_results_have_none(result):
    doubted = replace(result, modes=(replace(result.modes[0], doubts=("faint", "vague")), *result.modes[1:]))
    assert [mode.doubts for mode in Result.from_dict(doubted.to_dict()).modes[:2]] == [("faint", "vague"), ()]
    assert not any(mode.doubts for mode in Result.load(FORMAT_1).modes)
