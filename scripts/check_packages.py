"""Checks that the last commit installs as a wheel, as an sdist and from git, and then works outside the checkout.

python scripts/check_packages.py python3.11 python3.13 --work /tmp/modalfw-packages

Each Python gets one environment, with no extras and so no DGL.
"""

import os
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from environments import ROOT, environment, last_commit, parser_for, pip_install, run

PINNED = ("--constraint", ROOT / "constraints.txt")
VERIFY = """
import importlib.resources, importlib.util, pathlib, sys
import modalfw, modalfw._native, modalfw_plugins
from modalfw.simulation import Truth, score

for package in (modalfw, modalfw_plugins):
    assert pathlib.Path(package.__file__).is_relative_to(sys.prefix), package.__file__
    assert importlib.resources.files(package).joinpath("py.typed").is_file()
assert not importlib.util.find_spec("dgl") and not importlib.util.find_spec("distributed")
assert modalfw.result_schema()["title"]
results = {path.stem: modalfw.Result.load(path) for path in pathlib.Path("out").glob("*.json")}
scored = score((Truth.load(f"in/truth/{name}.npz"), result.modes) for name, result in results.items())
assert scored.records == 3 and scored.found_pct >= 75 and scored.shape_error < 0.05, scored
assert len(list(pathlib.Path("out").glob("truss*.html"))) == 3
record = modalfw.read(next(pathlib.Path("in").glob("*.npz")))
import numpy
numpy.savetxt("deck.csv", record.acceleration, delimiter=",")
assert modalfw.identify(modalfw.read("deck.csv", fs=record.fs), model="model").modes
"""


def check(python: Path, package: object) -> None:
    run(python, "-m", "pip", "uninstall", "--yes", "modalfw", cwd=python.parent)
    pip_install(python, *PINNED, package)
    with TemporaryDirectory() as name:
        for line in (
            "simulate --out in --count 3 --structure truss --load white --sensors 10 --fs 50 --duration 400",
            "identify in --out out --report --export uff",
            "fit in --out model --epochs 1",
        ):
            run(python.with_name("modalfw"), *line.split(), cwd=Path(name))
        run(python, "-c", VERIFY, cwd=Path(name))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable], metavar="PYTHON")
    arguments = parser.parse_args()
    with last_commit(arguments.work) as (source, work):
        for name in arguments.pythons:
            base = os.path.abspath(shutil.which(name) or name)  # noqa: PTH100 (keeps links)
            version = run(base, "-c", "import sys; print(*sys.version_info[:2], sep='.')", cwd=work).strip()
            python, built = environment(base, work / version), source.with_name(f"dist-{version}")
            pip_install(python, *PINNED, "torch", "build")  # first, so that no other torch is chosen
            run(python, "-m", "build", "--outdir", built, source, cwd=work)
            wheel, sdist = next(built.glob("*.whl")), next(built.glob("*.tar.gz"))
            for kind, package in {"wheel": wheel, "sdist": sdist, "git": f"git+{source.as_uri()}"}.items():
                began = time.monotonic()
                check(python, package)
                size = f", {package.stat().st_size / 2**20:.1f} MB" if isinstance(package, Path) else ""
                print(f"Python {version}, {kind}{size}: ok in {time.monotonic() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
