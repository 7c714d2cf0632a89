"""Training with `--preset paper`, and identifying with its model."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.signal import resample_poly

from modalfw import Decomposition, Engine, InputError, Mode, ModelError, PluginError, Record, hookimpl, testing
from modalfw.cli import main
from modalfw.registry import Registry
from modalfw.simulation import paper_truss
from modalfw.training import Settings, fit
from modalfw.training.loop import _batches
from modalfw.training.presets import resolve
from modalfw_plugins.cleaners.standard.cleaner import clean

RECORDS = [paper_truss((0, index)).record for index in range(3)]
SMALL = {"paper": {"samples": 256, "modes": 5}}


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return fit(RECORDS, tmp_path_factory.mktemp("model"), preset="paper", epochs=60, options=SMALL)


def responses(model, record):
    found = Engine(model=model).stages["decomposer"].decompose(clean(record).signals)
    return np.array([mode.response for mode in found.modes])


def test_simulate_fit_and_identify_at_the_published_size(tmp_path):
    records, model = tmp_path / "records", tmp_path / "model"
    assert command("simulate", "--preset", "paper", "--count", 3, "--out", records) == 0
    assert command("fit", records, "--preset", "paper", "--epochs", 1, "--out", model) == 0
    assert command("identify", records / "paper-0000-0000.npz", "--model", model, "--out", tmp_path) == 0
    result = json.loads((tmp_path / "paper-0000-0000.json").read_text())
    names = [plugin["name"] for plugin in result["produced_by"]["plugins"].values()]
    assert names == ["standard", "feature-propagation", "paper", "peak-rdt", "paper"]
    assert len(result["modes"]) + len(result["rejected"]) == 7
    assert not result["warnings"]
    assert load_file(model / "paper.safetensors")["sage.first.fc_pool.weight"].shape == (2000, 2000)


def test_the_schedule_is_the_published_one():
    settings = Settings(**resolve("paper", {})[1])
    assert [settings.rate(epochs) for epochs in (0, 999.5, 1000, 4999)] == pytest.approx(
        [3e-4, 3e-4, 3e-4 * 0.92, 3e-4 * 0.92**4]
    )
    assert settings.epochs == 5000
    assert [len(batch) for batch in _batches(range(80), settings.batch_size, settings.even_batches)] == [64, 16]
    assert Settings(**resolve("paper", {"half_life": 10})[1]).rate(10) == pytest.approx(1.5e-4)


def test_training_lowers_the_loss_and_keeps_the_last_epoch(fitted):
    history = fitted.histories["decomposer"]
    assert history.epochs[-1].training["total"] < 0.6 * history.epochs[1].training["total"]
    assert history.best.number == 60


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    for folder, epochs in [("whole", 3), ("parts", 1), ("parts", 3)]:
        fit(RECORDS, tmp_path / folder, preset="paper", epochs=epochs, options=SMALL, resume=True)
    whole, parts = (load_file(tmp_path / folder / "paper.safetensors") for folder in ("whole", "parts"))
    np.testing.assert_equal(parts, whole)
    with pytest.raises(InputError, match=r"Cannot resume .* options="):
        fit(RECORDS, tmp_path / "parts", preset="paper", epochs=4, options={"paper": {"samples": 64}}, resume=True)


def test_the_shapes_are_the_networks_own(fitted):
    own, spread = (Engine(model=fitted.folder, shape_encoder=name).identify(RECORDS[0]) for name in (None, "none"))
    geometry = RECORDS[0].geometry
    assert own.modes
    for mode, other in zip(own.modes, spread.modes, strict=True):
        read = geometry.at_sensors(mode.shape)
        np.testing.assert_allclose(read / read[np.abs(read).argmax()], mode.sensor_shape, atol=1e-6)
        assert np.abs(mode.shape - other.shape).max() > 0.05


def test_the_users_choices_override_the_models(fitted):
    assert Engine(model=fitted.folder).options == SMALL | {"peak-rdt": {"segment_share": 0.128}}
    other = Engine(model=fitted.folder, decomposer="ssi", estimator="none")
    assert list(other.names.values()) == ["standard", "feature-propagation", "ssi", "none", "paper"]
    assert "peak-rdt" not in other.options
    with pytest.raises(InputError, match="choose another with --shape-encoder"):
        other.identify(RECORDS[0])
    with pytest.raises(ModelError, match="Cannot load the weights"):
        Engine(model=fitted.folder, options={"paper": {"modes": 9}})


def test_a_damaged_list_of_choices_is_named(tmp_path):
    (tmp_path / "model.json").write_text("[]")
    with pytest.raises(ModelError, match=r"model\.json is damaged"):
        Engine(model=tmp_path)


def test_an_outside_plugin_can_offer_a_preset():
    class Brief:
        @hookimpl
        def modalfw_presets(self):
            return {"brief": lambda setup: self}

        def settings(self):
            return {"epochs": 2, "seed": 1, "estimator": "peak-rdt", "options": {"peak-rdt": {"segment_length": 9}}}

    plugins, schedule = resolve("brief", {"registry": Registry([Brief()]), "seed": 5, "estimator": "none"})
    assert schedule == {"epochs": 2, "seed": 5}
    assert Engine(**plugins).names["estimator"] == "none"
    with pytest.raises(PluginError, match="no preset 'brief'; the choices are paper"):
        resolve("brief", {})


def test_without_independence_only_reconstruction_trains(tmp_path):
    options = {"paper": {"samples": 64, "independence": False}}
    history = fit(RECORDS, tmp_path, preset="paper", epochs=1, options=options).histories["decomposer"]
    assert history.epochs[1].training.keys() == {"reconstruction", "total"}


@pytest.mark.parametrize(("up", "down"), [(5, 1), (32, 25), (1, 2)])
def test_another_rate_is_resampled(fitted, up, down):
    record = RECORDS[0]
    moved = record.replace(acceleration=resample_poly(record.acceleration, up, down), fs=record.fs * up / down)
    expected, found = resample_poly(responses(fitted.folder, record), up, down, axis=1), responses(fitted.folder, moved)
    assert found.shape == expected.shape
    assert min(np.corrcoef(one, other)[0, 1] for one, other in zip(found, expected, strict=True)) > 0.98


@pytest.mark.parametrize(("fs", "seconds"), [(2000, 10), (50, 10), (200, 300)])
def test_the_estimates_depend_on_the_window_alone(fs, seconds):
    estimator = Engine(**resolve("paper", {"options": SMALL})[0]).stages["estimator"]

    def estimated(fs, seconds):
        time = np.arange(fs * seconds) / fs
        signals = clean(Record(np.random.default_rng(0).standard_normal(len(time)), fs)).signals
        response = np.exp(-0.005 * 2 * np.pi * 2.5 * time) * np.cos(2 * np.pi * 2.5 * time) * (time < 10)
        (mode,) = estimator.estimate(signals, Decomposition((Mode(2, 0.1, np.ones(1), response=response),))).modes
        return mode.frequency_hz, mode.damping_ratio

    assert estimated(200, 10) == pytest.approx((2.5, 0.005), rel=0.1)
    assert estimated(fs, seconds) == pytest.approx(estimated(200, 10), rel=0.03)


def test_a_longer_record_gives_its_strongest_window(fitted):
    values = 1e-3 * np.random.default_rng(0).standard_normal((3000, len(RECORDS[0].channel_names)))
    values[1400:1656] += np.sin(0.3 * np.arange(256) + 1)[:, None]
    record = RECORDS[0].replace(acceleration=values)
    used = np.flatnonzero(responses(fitted.folder, record).any(0))
    assert len(used) == 256
    assert used[0] == pytest.approx(1400, abs=3)
    assert any(f"from {used[0] / 200:g} s" in line for line in Engine(model=fitted.folder).identify(record).warnings)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"fs": 2000.0}, "takes 1.28 s .* has only 1 s"),
        ({"fs": 10.0}, "up to 20 Hz .* at 10 Hz"),
        ({"edges": None}, "needs the structure's graph"),
        ({"sensor_directions": [[1, 0, 1]] * len(RECORDS[0].channel_names)}, "measure x and z"),
    ],
)
def test_a_record_that_cannot_be_used_is_refused_with_the_reason(fitted, changes, reason):
    with pytest.raises(InputError, match=reason):
        Engine(model=fitted.folder).identify(RECORDS[0].replace(**changes))


def test_it_does_not_identify_without_weights():
    with pytest.raises(ModelError, match="fit --preset paper"):
        Engine(decomposer="paper", options=SMALL).identify(RECORDS[0])


@pytest.mark.parametrize(
    "wrong", [{"modes": 0}, {"modes": 2.5}, {"backend": "jax"}, {"independence": "no"}, {"rate_hz": -1}, {"depth": 3}]
)
def test_a_wrong_option_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Engine(decomposer="paper", options={"paper": wrong})


def test_it_keeps_the_contracts_that_do_not_ask_for_general_weights(fitted):
    decomposer = Engine(model=fitted.folder).stages["decomposer"]
    testing.check_trainable(decomposer)
    checks = {check.__name__: check for check in testing.check_decomposer.checks}
    for name in ("takes_one_channel", "ignores_channel_order", "repeats_itself", "leaves_its_input_alone"):
        checks[name](decomposer)
