"""The setups that `merge` stores beside its result."""

from pathlib import Path

from helpers import chain
from helpers.commands import QUICK
from modalfw import Record, Result


def test_setups_are_stored_and_a_review_of_one_is_never_lost(run):
    for seed, (name, masses) in enumerate({"low": "abc", "high": "cde"}.items()):
        Record(chain.ambient(60, seed), chain.FS, channel_names=list("abcde")).pick(list(masses)).save(f"in/{name}.npz")
    assert run(f"merge in --out out {QUICK}").status == 0
    low = Result.load("out/merged-setups/low.json")
    low.drop(low.modes[0]).save("out/merged-setups/low.json")
    reviewed = Path("out/merged-setups/low.json").read_bytes()

    assert run(f"merge out/merged-setups --out out --report {QUICK}").status == 0
    assert 'href="merged-setups/low.html"' in Path("out/merged.html").read_text("utf-8")
    assert 'id="spectra"' in Path("out/merged-setups/low.html").read_text("utf-8")

    assert run(f"merge in --out out {QUICK}").status == 0
    assert Path("out/merged-setups/low.json").read_bytes() == reviewed
    assert 'href="merged-setups/low-1.html"' in Path("out/merged.html").read_text("utf-8")
