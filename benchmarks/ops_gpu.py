"""Builds, tests and benchmarks the CUDA kernels on a machine with a GPU. It installs and downloads nothing.

    python benchmarks/ops_gpu.py [STEP ...] [--out DIR]

The steps are build, test, sanitize, benchmark and ncu; without any, all but ncu run. Each writes its log to DIR.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = sys.executable
DEFAULT_STEPS = ["build", "test", "sanitize", "benchmark"]
# Without kernels or a GPU the CUDA tests would skip, and so pass.
NEEDS_GPU = """
import sys, torch, modalfw.ops
print(modalfw.ops.build_info())
if not (torch.cuda.is_available() and modalfw._native.has_cuda):
    sys.exit("This needs the CUDA kernels, and a GPU that torch can use.")
"""
ONE_LARGE_STEP = "from modalfw.profiling import Size, run_losses; run_losses(Size(256, 200, 12, 16384), 'cuda')"


def commands(out: Path) -> dict[str, dict[str, list[str]]]:
    """The commands of each step, by the name of their log."""
    pytest = [PYTHON, "-m", "pytest", "-q", "--confcutdir=tests/ops"]
    kernel_tests = [*pytest, "tests/ops/test_values.py", "-k", "cuda and not plain"]
    paper_tests = [*pytest, "--noconftest", "tests/plugins/test_paper_backends.py", "-k", "cuda"]

    def sanitized(tool: str) -> list[str]:
        # initcheck has to see torch's kernels too, for they write the inputs.
        only_ours = [] if tool == "initcheck" else ["--kernel-name", "kns=modalfw"]
        uncached = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"]  # so that each tensor has bounds of its own
        return [*uncached, "compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *only_ours, *kernel_tests]

    ncu = ["ncu", "--set", "full", "--clock-control", "none", "--kernel-name", "regex:_tiles|find_moments|join_spans"]
    return {
        "build": {"build": ["env", "MODALFW_CUDA=1", PYTHON, "setup.py", "-q", "egg_info", "build_ext", "--inplace"]},
        "gpu": {"gpu": [PYTHON, "-c", NEEDS_GPU]},
        "test": {"test": [*pytest, "tests/ops"], "paper": paper_tests},
        "sanitize": {tool: sanitized(tool) for tool in ("memcheck", "racecheck", "initcheck", "synccheck")},
        "benchmark": {
            name: [PYTHON, f"benchmarks/{name}.py", "--device", "cuda", "--out", f"{out}/{name}_cuda.md"]
            for name in ("ops", "ops_training")
        },
        "ncu": {"ncu": [*ncu, PYTHON, "-c", ONE_LARGE_STEP]},
    }


def passes(name: str, command: list[str], out: Path) -> bool:
    log = out / f"{name}.log"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "plugins")])}
    with log.open("w") as file:
        status = subprocess.run(["env", *command], cwd=ROOT, env=environment, stdout=file, stderr=file).returncode
    print(f"== {name}: {'FAILED' if status else 'passed'} ({log})")
    print(*log.read_text().splitlines()[-20 if status or name.startswith("ops") else -2 :], sep="\n", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu", metavar="DIR", help="default: build/gpu")
    options = parser.parse_args()
    out = options.out.resolve()
    known, asked = commands(out), {"gpu", *(options.steps or DEFAULT_STEPS)}
    if unknown := asked - known.keys():
        parser.error(f"there is no step {', '.join(sorted(unknown))}")
    out.mkdir(parents=True, exist_ok=True)
    failed = []
    for step in filter(asked.__contains__, known):
        failed += [name for name, command in known[step].items() if not passes(name, command, out)]
        if failed and step in ("build", "gpu"):
            break
    print(f"Failed: {', '.join(failed)}." if failed else "Every step passed.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
