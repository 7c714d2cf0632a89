"""Builds, tests and benchmarks the CUDA kernels on a machine with a GPU. It installs and downloads nothing.

    python benchmarks/ops_gpu.py [STEP ...] [--out DIR]

The steps are build, test, networks, sanitize, benchmark and ncu; without any, all but ncu run. Each has a time limit,
and those together stay under ten minutes. All output is added to the one file DIR/ops_gpu.log.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PYTHON = sys.executable
# Without kernels or a GPU the CUDA tests would skip, and so pass.
NEEDS_GPU = """
import sys, torch, modalfw.ops
with modalfw.ops.use_kernels("all"):
    print(modalfw.ops.build_info())
    if not (torch.cuda.is_available() and modalfw._native.has_cuda and modalfw.ops.switch.is_fused("cuda")):
        sys.exit("This needs the CUDA kernels, and a GPU and a driver that both they and torch can use.")
"""
# Each kernel with few modes and with many, aligned and not. A sanitizer is too slow for the whole tests.
EACH_KERNEL = """
import sys, torch
sys.path.insert(0, "tests/ops")
from loss_cases import make_case
for name in ("reconstruction", "orthogonality"):
    for size, dtype in [((3, 70, 12, 600), torch.float32), ((3, 9, 19, 521), torch.bfloat16)]:
        for ragged in (False, True):
            make_case(name, size, "cuda", dtype, ragged).check()
"""
ONE_LARGE_STEP = "from modalfw.profiling import Size, run_losses; run_losses(Size(256, 200, 12, 16384), 'cuda')"
ON_CUDA = ["-m", "pytest", "-q", "-rfE", "--tb=short", "-p", "no:cacheprovider", "-k", "cuda and not plain"]
TIMED = ["--device", "cuda", "--seconds", "0.3", "--out", "-"]


class Step(NamedTuple):
    limit_s: int
    commands: list[list[str]]


def sanitized(tool: str) -> list[str]:
    # initcheck has to see torch's kernels too, for they write the inputs.
    only_ours = [] if tool == "initcheck" else ["--kernel-name", "kns=modalfw"]
    variables = ["MODALFW_KERNELS=all", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"]  # each tensor then has bounds of its own
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *only_ours]
    return [*variables, *sanitizer, PYTHON, "-c", EACH_KERNEL]


NCU = ["ncu", "--set", "full", "--clock-control", "none", "--kernel-name", "regex:_tiles|find_moments|join_spans"]
STEPS = {
    "build": Step(120, [["MODALFW_CUDA=1", PYTHON, "setup.py", "-q", "egg_info", "build_ext", "--inplace"]]),
    "gpu": Step(30, [[PYTHON, "-c", NEEDS_GPU]]),
    "test": Step(110, [[PYTHON, *ON_CUDA, "tests/ops", "--ignore=tests/ops/test_networks.py"]]),
    "networks": Step(80, [[PYTHON, *ON_CUDA, "tests/ops/test_networks.py", "tests/plugins/test_paper_backends.py"]]),
    "sanitize": Step(110, [sanitized(tool) for tool in ("memcheck", "racecheck", "initcheck", "synccheck")]),
    "benchmark": Step(130, [[PYTHON, f"benchmarks/{name}.py", *TIMED] for name in ("ops", "ops_training")]),
    "ncu": Step(120, [[*NCU, PYTHON, "-c", ONE_LARGE_STEP]]),
}


def outcome_of(command: list[str], deadline: float) -> tuple[str, str]:
    """Whether it passed, and what it printed."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "plugins")])}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    with subprocess.Popen(["env", *command], cwd=ROOT, env=environment, process_group=0, **streams) as process:
        try:
            output = process.communicate(timeout=max(deadline - time.monotonic(), 0))[0]
            return "FAILED" if process.returncode else "passed", output
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return "OUT OF TIME", process.communicate()[0]
        finally:
            if process.poll() is None:  # Ctrl-C does not reach a group of its own
                os.killpg(process.pid, signal.SIGKILL)


def passes(name: str, log: Path) -> bool:
    began = time.monotonic()
    outcomes = [outcome_of(command, began + STEPS[name].limit_s) for command in STEPS[name].commands]
    verdict = next((verdict for verdict, _ in outcomes if verdict != "passed"), "passed")
    heading, text = f"== {name}: {verdict} in {time.monotonic() - began:.0f} s", "".join(text for _, text in outcomes)
    with log.open("a", encoding="utf-8") as file:
        file.write(f"{heading}\n{text}\n")
    print(
        heading, *text.splitlines()[-2 if verdict == "passed" and name != "benchmark" else -30 :], sep="\n", flush=True
    )
    return verdict == "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu", metavar="DIR", help="default: build/gpu")
    options = parser.parse_args()
    asked = {"gpu", *(options.steps or STEPS.keys() - {"ncu"})}
    if unknown := asked - STEPS.keys():
        parser.error(f"there is no step {', '.join(sorted(unknown))}")
    options.out.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in filter(asked.__contains__, STEPS):
        if not passes(name, options.out / "ops_gpu.log"):
            failed.append(name)
            if name in ("build", "gpu"):
                break
    print(f"Failed: {', '.join(failed)}." if failed else "Every step passed.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
