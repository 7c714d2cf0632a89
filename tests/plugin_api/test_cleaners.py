"""Cleaning is a hook."""

from dataclasses import replace

import numpy as np
import pytest

from helpers.commands import QUICK
from modalfw import Engine, PluginError, Result
from modalfw.registry import Registry
from modalfw.testing.samples import beam_record


def humming():
    beam = beam_record()
    hum = np.sin(2 * np.pi * 9.1 * np.arange(len(beam.acceleration)) / beam.fs)
    return beam.replace(acceleration=beam.acceleration + hum[:, None])


def test_none_leaves_the_samples_as_they_are():
    cleaned = Engine(cleaner="none", lazy=True).clean(humming())
    np.testing.assert_allclose(cleaned.scale * cleaned.signals.values, humming().acceleration, atol=1e-5)
    assert Engine(lazy=True).clean(humming()).harmonics_hz == pytest.approx([9.1], abs=0.01)


@pytest.mark.parametrize(("given", "name"), [("", "standard"), ("--cleaner none", "none")])
def test_the_result_names_its_cleaner(run, given, name):
    beam_record().save("beam.npz")
    assert run(f"identify beam.npz --out out {QUICK} {given}").status == 0
    assert Result.load("out/beam.json").produced_by["plugins"]["cleaner"]["name"] == name


class Dropping:
    def __init__(self, setup):
        self.channel, self.standard = setup.options["channel"], setup.start("cleaner", "standard")

    def clean(self, record):
        kept = np.arange(len(record.channel_names)) != self.channel
        return replace(self.standard.clean(record.pick(np.flatnonzero(kept).tolist())), kept=kept)


def test_all_that_a_result_offers_goes_through_its_cleaner(tmp_path):
    registry = Registry()
    registry.add("cleaner", "dropping", Dropping)
    result = Engine(cleaner="dropping", options={"dropping": {"channel": 1}}, registry=registry).identify(beam_record())
    assert [np.isnan(mode.sensor_shape).tolist() for mode in result.modes] == [[False, True, False, False]] * 3
    assert np.isfinite(result.responses()).all()  # the default cleaner would keep the channel that has no shape
    accepted = result.accept(result.rejected[0])
    assert all(np.isnan(mode.sensor_shape[1]) for mode in accepted.modes)
    result.report(tmp_path / "report.html")
    assert "dropping" in (tmp_path / "report.html").read_text("utf-8")


def test_a_cleaner_that_breaks_its_contract_is_named():
    registry = Registry()
    registry.add("cleaner", "lazy", type("Lazy", (), {"clean": lambda self, record: record}))
    with pytest.raises(PluginError, match=r"cleaner 'lazy' failed.*not a Cleaned"):
        Engine(cleaner="lazy", registry=registry).identify(beam_record(300))
