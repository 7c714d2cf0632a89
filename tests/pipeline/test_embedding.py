"""The library inside another program: threads, processes, global state, errors and plugins registered by hand."""

import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
import torch

import modalfw
from helpers import toy_plugins
from modalfw import Decomposition, Engine, InputError, Mode, ModelError, PluginError, Setup
from modalfw.cli import main
from modalfw.registry import installed_plugins
from modalfw.simulation import simulate
from modalfw.testing.samples import beam_record
from modalfw.training import fit
from modalfw.weights import load_network, save_network

BEAM = beam_record(4000)


@pytest.fixture(autouse=True)
def forget_registered_plugins():
    yield
    installed_plugins.cache_clear()


class Fixed:
    """One mode, at the frequency of its option."""

    starts = 0

    def __init__(self, setup):
        Fixed.starts += 1
        self.hz = setup.options.get("hz", 3.0)

    def decompose(self, signals):
        return Decomposition((Mode(self.hz, 0.02, signals.values[0]),))


def first_hz(**settings):
    return modalfw.identify(BEAM, estimator="none", **settings).modes[0].frequency_hz


def python(script, folder):
    (folder / "script.py").write_text(script)
    return subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, timeout=300)


def test_threads_share_an_engine():
    records = [simulate(seed, sensors=4 + seed, fs=50, duration_s=60).record for seed in range(4)] * 4
    alone = [Engine().identify(record).to_dict() for record in records[:4]] * 4
    assert any(result["modes"] for result in alone)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert [result.to_dict() for result in pool.map(Engine(lazy=True).identify, records)] == alone
    finally:
        sys.setswitchinterval(interval)


NOTEBOOK = """
import multiprocessing, threading
from concurrent.futures import ProcessPoolExecutor

if __name__ == "__main__":  # so a worker knows none of this, as with a notebook
    import modalfw, torch
    from modalfw.testing.samples import beam_record
    from modalfw.weights import save_network

    class Locked:
        def __init__(self):
            self.lock = threading.Lock()  # cannot be pickled

        def estimate(self, signals, decomposition):
            return modalfw.Decomposition(decomposition.modes[:2], warnings=("mine",))

    modalfw.register("estimator", "locked", Locked)
    network = modalfw.Engine().stages["decomposer"].network
    with torch.no_grad():
        network.gate[1].bias -= 1
    save_network(network, modalfw.base.atomic_files.make_folder("model"), "set-transformer")
    engine, record = modalfw.Engine(estimator="locked", model="model"), beam_record(4000)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = pool.submit(engine.identify, record).result()
    assert there.to_dict() == engine.identify(record).to_dict()
    assert "mine" in there.warnings
    assert there.modes[0].confidence < modalfw.identify(record).modes[0].confidence
"""


def test_an_engine_goes_to_a_process_with_its_model_and_notebook_plugins(tmp_path):
    ran = python(NOTEBOOK, tmp_path)
    assert ran.returncode == 0, ran.stderr


def test_weights_travel_with_the_engine(tmp_path):
    fit([BEAM], tmp_path / "model", **toy_plugins.settings(), epochs=1)
    engine = Engine(**toy_plugins.settings(), model=tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(engine))))
    assert twice.identify(BEAM).to_dict() == engine.identify(BEAM).to_dict()


def test_a_worker_with_another_version_of_a_plugin_refuses():
    packed = pickle.dumps(Engine(decomposer="ssi", lazy=True))
    offers = installed_plugins().offers["decomposer"]
    object.__setattr__(offers["ssi"], "version", "0.0.1")
    with pytest.raises(PluginError, match=r"a worker has 0\.0\.1"):
        pickle.loads(packed).identify(BEAM)


QUIET = """
import gc, logging, os, random, signal, sys, threading, warnings
import numpy as np, scipy.linalg, threadpoolctl, torch

def state():
    return {
        "logging": (logging.root.level, logging.root.handlers[:], logging.root.manager.disable),
        "random": (random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()),
        "threads": (torch.get_num_threads(), threading.active_count()),
        "pools": [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        "torch": (torch.get_default_dtype(), torch.is_grad_enabled(), torch.are_deterministic_algorithms_enabled()),
        "numpy": (np.geterr(), np.get_printoptions()),
        "process": (os.getcwd(), sys.path[:], signal.getsignal(signal.SIGINT), gc.get_threshold(), sys.excepthook),
        "environment": {key: value for key, value in os.environ.items() if not key.startswith("TORCHINDUCTOR")},
        "warnings": [one for one in warnings.filters if one[1] is None and one[2] is Warning],
    }

before = state()
import modalfw
for name in dir(modalfw):
    getattr(modalfw, name)
record = modalfw.testing.samples.beam_record(4000)
np.savetxt("beam.csv", record.acceleration, delimiter=",")
modalfw.identify(modalfw.read("beam.csv", fs=50), decomposer="ssi")
result = modalfw.identify(record)
result.report("beam.html")
result.to_csv("modes.csv")
modalfw.training.fit([record, record.crop(10)], "model", epochs=1, from_scratch=True)
after = state()
after["pools"] = after["pools"][: len(before["pools"])]
sys.exit(" ".join(key for key in before if before[key] != after[key]) or 0)
"""


def test_the_library_prints_nothing_and_changes_no_global_state(tmp_path):
    ran = python(QUIET, tmp_path)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")


def test_another_threads_random_numbers_are_its_own(tmp_path):
    drawn = []

    def draw_elsewhere(*_):
        thread = threading.Thread(target=lambda: drawn.append(torch.rand(1).item()))
        thread.start()
        thread.join()

    def build():
        draw_elsewhere()
        return toy_plugins.build()

    torch.manual_seed(1)
    disturbed = load_network(build, "toy", Setup())
    fit([BEAM], tmp_path / "disturbed", **toy_plugins.settings(), epochs=2, progress=draw_elsewhere)
    draw_elsewhere()
    torch.manual_seed(1)
    assert drawn == [torch.rand(1).item() for _ in drawn]

    torch.manual_seed(0)
    assert torch.equal(disturbed[0].weight, toy_plugins.build()[0].weight)
    fit([BEAM], tmp_path / "alone", **toy_plugins.settings(), epochs=2)
    assert len({(tmp_path / run / "toy.history.json").read_text() for run in ("alone", "disturbed")}) == 1


def test_identify_keeps_its_engine_until_something_changes():
    modalfw.register("decomposer", "mine", Fixed)
    Fixed.starts, options = 0, {"mine": {"hz": 4.0}}
    assert ([first_hz(decomposer="mine", options=options) for _ in range(3)], Fixed.starts) == ([4.0] * 3, 1)
    options["mine"]["hz"] = 5.0
    assert first_hz(decomposer="mine", options=options) == 5.0
    modalfw.register("decomposer", "mine", Fixed(Setup(options={"hz": 6.0})))
    assert first_hz(decomposer="mine") == 6.0


def test_identify_notices_new_weights(tmp_path):
    modalfw.register("decomposer", "toy", toy_plugins.ToyDecomposer)
    found = set()
    for seed in range(2):
        save_network(load_network(toy_plugins.build, "toy", Setup(untrained_seed=seed)), tmp_path, "toy")
        found.add(first_hz(decomposer="toy", model=tmp_path))
    assert len(found) == 2


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: modalfw.register("decomposer", "ssi", Fixed), PluginError),
        (lambda: modalfw.register("decomposr", "mine", Fixed), PluginError),
        (lambda: modalfw.register("decomposer", "mine", 3), PluginError),
        (lambda: modalfw.register("reader", "raw", Fixed), PluginError),
        (lambda: modalfw.identify(BEAM.acceleration), InputError),
        (lambda: modalfw.identify(BEAM, options={"ssi": 3}), InputError),
        (lambda: modalfw.identify(BEAM, band="low"), InputError),
        (lambda: modalfw.identify(BEAM, decomposer=Fixed), PluginError),
        (lambda: modalfw.identify(BEAM, model="absent"), ModelError),
        (lambda: modalfw.read("absent.csv"), InputError),
        (lambda: modalfw.Result.load("absent.json"), InputError),
    ],
)
def test_mistakes_raise_typed_errors(call, error):
    with pytest.raises(error):
        call()


def test_options_of_any_type_can_be_stored(tmp_path):
    modalfw.register("decomposer", "mine", lambda setup: Fixed(Setup(options={**setup.options})))
    options = {"mine": {"hz": np.float32(4), "folder": tmp_path, "limit": np.inf}}
    modalfw.identify(BEAM, decomposer="mine", estimator="none", options=options).save(tmp_path / "beam.json")
    stored = modalfw.Result.load(tmp_path / "beam.json").produced_by["settings"]["options"]
    assert stored == {"mine": {"hz": 4.0, "folder": str(tmp_path), "limit": "Infinity"}}


def test_the_packages_are_marked_as_typed():
    assert all(files(package).joinpath("py.typed").is_file() for package in ("modalfw", "modalfw_plugins"))


def test_score_sets_any_decomposer_beside_the_built_ins(capsys):
    modalfw.register("decomposer", "mine", Fixed)
    with pytest.raises(SystemExit) as ended:
        main(["score", "mine", "--option", "mine.hz=0.001", "--count", "2", "--structure", "beam", "--load", "white"])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[4:8]]
    assert (ended.value.code, [row[0] for row in rows]) == (0, ["mine", "set-transformer", "ssi", "efdd"])
    assert rows[0][1:3] == ["0", "1.00"]
    assert float(rows[1][1]) > 50


def test_identify_loads_torch_only_for_a_network(tmp_path):
    modalfw.Record(BEAM.acceleration, BEAM.fs).save(tmp_path / "beam.npz")
    script = "import atexit, sys; from modalfw.cli import main; atexit.register(lambda: print(*sys.modules))\n"
    ran = python(script + "main('identify beam.npz --out out --decomposer ssi'.split())", tmp_path)
    assert (ran.returncode, "modalfw.pipeline.engine" in ran.stdout) == (0, True)
    assert not {"torch", "pandas", "dask", "matplotlib", "jinja2"}.intersection(ran.stdout.split())
