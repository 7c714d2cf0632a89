"""Checks that the last commit installs as a wheel, as an sdist and from git, and then works outside the checkout.

python scripts/check_packages.py python3.11 python3.13 --work /tmp/modalfw-packages

Each Python gets one environment, with no extras and so no DGL. With --work, the environments are kept for the next run.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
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
assert len(list(pathlib.Path("out").glob("*.html"))) == 3
record = modalfw.read(next(pathlib.Path("in").glob("*.npz")))
import numpy
numpy.savetxt("deck.csv", record.acceleration, delimiter=",")
assert modalfw.identify(modalfw.read("deck.csv", fs=record.fs), model="model").modes
"""


def run(*command: object, cwd: Path) -> str:
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    ran = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(f"{ran.stdout}{ran.stderr}\nFailed: {' '.join(map(str, command))[:200]}")
    return ran.stdout


def pip_install(programs: Path, *arguments: object) -> None:
    constraints = ROOT / "constraints.txt"
    run(programs / "python", "-m", "pip", "install", "--no-compile", "-c", constraints, *arguments, cwd=programs)


def environment(python: str, work: Path) -> Path:
    """The `bin` folder of an environment with the pinned torch, which goes first so that no other is chosen."""
    version = run(python, "-c", "import sys; print(*sys.version_info[:2], sep='.')", cwd=work).strip()
    programs = work / version / "bin"
    if not programs.exists():
        run(python, "-m", "venv", programs.parent, cwd=work)
    pip_install(programs, "torch", "build")
    return programs


def check(programs: Path, package: object) -> None:
    run(programs / "python", "-m", "pip", "uninstall", "--yes", "modalfw", cwd=programs)
    pip_install(programs, package)
    with TemporaryDirectory() as name:
        for line in (
            "simulate --out in --count 3 --structure truss --load white --sensors 10 --fs 50 --duration 400",
            "identify in --out out --report --export uff",
            "fit in --out model --epochs 1",
        ):
            run(programs / "modalfw", *line.split(), cwd=Path(name))
        run(programs / "python", "-c", VERIFY, cwd=Path(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="*", default=[sys.executable], metavar="PYTHON")
    parser.add_argument("--work", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        work = (arguments.work or scratch).resolve()
        work.mkdir(parents=True, exist_ok=True)
        source = scratch / "source"
        run("git", "clone", "--quiet", ROOT, source, cwd=scratch)
        print("Commit", run("git", "rev-parse", "--short", "HEAD", cwd=source).strip(), flush=True)
        for python in arguments.pythons:
            programs = environment(os.path.abspath(shutil.which(python) or python), work)  # noqa: PTH100 (keeps links)
            built = scratch / f"dist-{programs.parent.name}"
            run(programs / "python", "-m", "build", "--outdir", built, source, cwd=scratch)
            wheel, sdist = next(built.glob("*.whl")), next(built.glob("*.tar.gz"))
            for kind, package in {"wheel": wheel, "sdist": sdist, "git": f"git+{source.as_uri()}"}.items():
                began = time.monotonic()
                check(programs, package)
                size = f", {package.stat().st_size / 2**20:.1f} MB" if isinstance(package, Path) else ""
                print(
                    f"Python {programs.parent.name}, {kind}{size}: ok in {time.monotonic() - began:.0f} s", flush=True
                )


if __name__ == "__main__":
    main()
