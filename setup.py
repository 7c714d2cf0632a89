"""Builds `modalfw._native` with ninja. `python setup.py build_ext --inplace` recompiles only what changed.

The CUDA kernels are built when a usable nvcc is found. MODALFW_CUDA=0 leaves them out, and MODALFW_CUDA=1 insists.
"""

import fcntl
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import ninja
import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

ROOT = Path(__file__).resolve().parent
SOURCES = ROOT / "csrc"
CXX = shlex.split(os.environ.get("CXX", "c++"))
CXX_FLAGS = ["-std=c++17", "-O3", "-fPIC", "-fvisibility=hidden", "-ffp-contract=fast", "-fno-math-errno", "-Wall"]
NVCC_FLAGS = [
    *("-std=c++17", "-O3", "-lineinfo", "-Xcompiler=-fPIC,-fvisibility=hidden"),
    *("-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"),
]
# Narrowest first: of an inline function that several objects hold, the linker keeps the first, which must run anywhere.
VARIANTS = {"portable": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    VARIANTS["avx2"] = ["-mavx2", "-mfma"]
    VARIANTS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"]


def succeeds(command: list[str]) -> bool:
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


def find_nvcc() -> str | None:
    """An nvcc that knows our targets and accepts the host compiler."""
    wanted = os.environ.get("MODALFW_CUDA")
    if wanted == "0":
        return None
    for folder in (Path(os.environ["CUDA_HOME"], "bin") if "CUDA_HOME" in os.environ else None, None):
        nvcc = shutil.which("nvcc", path=folder)
        if nvcc and succeeds([nvcc, "-std=c++17", "-arch=sm_90", "-E", "-x", "cu", os.devnull]):
            return nvcc
    if wanted == "1":
        raise CompileError("MODALFW_CUDA=1, but no nvcc on PATH or in CUDA_HOME builds for sm_90 with this compiler.")
    return None


def ninja_step(output: str, inputs: list[str], command: list[str], rule: str = "compile") -> str:
    paths = " ".join(path.replace("$", "$$").replace(" ", "$ ").replace(":", "$:") for path in inputs)
    return f"build {output}: {rule} {paths}\n  tool = {shlex.join(command).replace('$', '$$')}\n"


def ninja_file(library: str) -> str:
    nvcc = find_nvcc()
    openmp = ["-fopenmp"] if succeeds([*CXX, "-fopenmp", "-E", "-x", "c++", os.devnull]) else []
    compiler = [*CXX, *CXX_FLAGS, *openmp, f"-I{SOURCES}", *shlex.split(os.environ.get("CXXFLAGS", ""))]
    binding = [*compiler, "-O1", "-isystem", pybind11.get_include(), "-isystem", sysconfig.get_path("include")]
    binding += ["-DMODALFW_X86"] * ("avx2" in VARIANTS) + ["-DMODALFW_CUDA"] * bool(nvcc)

    objects = {"binding.o": (SOURCES / "binding.cpp", binding)}
    for variant, flags in VARIANTS.items():
        for source in sorted(SOURCES.glob("cpu/*.cpp")):
            objects[f"{variant}/{source.stem}.o"] = (source, [*compiler, *flags, f"-DMODALFW_VARIANT={variant}"])
    linker = [*CXX, "-shared", *openmp, *(["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else [])]
    if nvcc:
        for source in sorted(SOURCES.glob("cuda/*.cu")):
            objects[f"cuda/{source.stem}.o"] = (source, [nvcc, *NVCC_FLAGS, f"-I{SOURCES}"])
        # nvcc links its runtime statically, and that looks for the driver only when a kernel is called.
        linker = [nvcc, "-shared", "--no-device-link", *(f"-Xcompiler={flag}" for flag in openmp)]
    return "".join(
        [
            "rule compile\n  command = $tool -MD -MF $out.d -c $in -o $out\n  depfile = $out.d\n  deps = gcc\n",
            "  description = compiling $out\n",
            "rule link\n  command = $tool $in -o $out\n  description = linking $out\n",
            *(ninja_step(name, [str(source)], command) for name, (source, command) in objects.items()),
            ninja_step(library, list(objects), linker, "link"),
        ]
    )


def replace_file(source: str | Path, destination: str | Path) -> None:
    """Copy, then rename: a process that has the old library loaded keeps it whole."""
    destination = Path(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".{os.getpid()}.{destination.name}")
    shutil.copy(source, partial)
    partial.replace(destination)


class NinjaBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        if not succeeds([*CXX, "--version"]):
            raise CompileError(f"modalfw needs GCC or Clang, and {CXX[0]!r} does not run. Install one, or set CXX.")
        destination = Path(self.get_ext_fullpath(extension.name))
        folder = ROOT / "build" / f"ninja-{sysconfig.get_config_var('SOABI')}"
        folder.mkdir(parents=True, exist_ok=True)
        program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
        jobs = ["-j", os.environ["MAX_JOBS"]] if "MAX_JOBS" in os.environ else []
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "build.ninja").write_text(ninja_file(destination.name))
            if subprocess.run([program, "-C", folder, *jobs]).returncode:
                raise CompileError("The kernels did not compile; the compiler's message is above.")
            replace_file(folder / destination.name, destination)

    def copy_file(self, infile: str, outfile: str, *args: object, **kwargs: object) -> tuple[str, bool]:
        replace_file(infile, outfile)
        return outfile, True


setup(ext_modules=[Extension("modalfw._native", ["csrc/binding.cpp"])], cmdclass={"build_ext": NinjaBuild})
