"""Builds `modalfw._native` with ninja. `python setup.py build_ext --inplace` recompiles only what changed.

docs/installing.md lists the compilers and the environment variables.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import ninja
import pybind11
from filelock import FileLock
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

ROOT = Path(__file__).resolve().parent
SOURCES = ROOT / "csrc"
ON_WINDOWS = sys.platform == "win32"
# The folder of the Python to build for. Given on another system, it makes this a cross build.
WINDOWS_PYTHON = sys.base_prefix if ON_WINDOWS else os.environ.get("MODALFW_WINDOWS_PYTHON")
# Windows on Arm also runs a Python for x86, so there the Python is asked and not the machine.
ON_X86 = (sysconfig.get_platform() if ON_WINDOWS else platform.machine()).endswith(("x86_64", "amd64"))

CXX_FLAGS = ["-std=c++17", "-O3", "-fvisibility=hidden", "-ffp-contract=fast", "-fno-math-errno", "-Wall"]
CXX_FLAGS += ["-D_USE_MATH_DEFINES", "-g0"] if WINDOWS_PYTHON else ["-fPIC"]
NVCC_FLAGS = [
    *("-std=c++17", "-O3", "-lineinfo", "-Xcompiler=-fPIC,-fvisibility=hidden"),
    *("-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"),
]
# Narrowest first: of an inline function that several objects hold, the linker keeps the first, which must run anywhere.
VARIANTS = {"portable": []}
if ON_X86:
    VARIANTS["avx2"] = ["-mavx2", "-mfma"]
    VARIANTS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"]
# Only GCC's OpenMP runtime is the one that torch loads on Linux. A second one competes for the cores, or aborts.
OPENMP_PROBE = """
#include <omp.h>
#if defined(__clang__) || !defined(__linux__)
#error
#endif
int main() { return omp_get_max_threads(); }
"""


def words(variable: str) -> list[str]:
    return [word.strip('"') for word in shlex.split(os.environ.get(variable, ""), posix=not ON_WINDOWS)]


def output_of(command: list[str], given: str = "") -> str | None:
    """What a command prints, or None if it fails."""
    try:
        ended = subprocess.run(command, input=given, capture_output=True, text=True, errors="replace")
    except OSError:
        return None
    return None if ended.returncode else ended.stdout + ended.stderr


def find_compiler() -> list[str]:
    """Windows has none of its own, so there pip brings the Clang that is part of Zig."""
    compiler = words("CXX") or ["c++"]
    if WINDOWS_PYTHON and not words("CXX"):
        if not (zig := find_spec("ziglang")):
            raise CompileError("A build for Windows needs the package ziglang, or a Clang for MinGW in CXX.")
        target = f"{'x86_64' if ON_X86 else 'aarch64'}-windows-gnu"  # without one, the code suits this processor alone
        compiler = [str(Path(zig.origin).with_name("zig.exe" if ON_WINDOWS else "zig")), "c++", "-target", target]
    if output_of([*compiler, "--version"]) is None:
        raise CompileError(f"modalfw needs GCC or Clang, and {compiler[0]!r} does not run. Install one, or set CXX.")
    return compiler


def thread_flags(compiler: list[str]) -> list[str]:
    with TemporaryDirectory() as folder:
        probe = [*compiler, "-fopenmp", "-x", "c++", "-", "-o", str(Path(folder, "probe"))]
        return [] if WINDOWS_PYTHON else ["-pthread" if output_of(probe, OPENMP_PROBE) is None else "-fopenmp"]


def find_nvcc() -> str | None:
    """An nvcc that knows our targets and accepts its host compiler."""
    wanted = os.environ.get("MODALFW_CUDA")
    if wanted != "0" and not WINDOWS_PYTHON:
        for folder in (Path(os.environ["CUDA_HOME"], "bin") if "CUDA_HOME" in os.environ else None, None):
            nvcc = shutil.which("nvcc", path=folder)
            if nvcc and output_of([nvcc, "-std=c++17", "-arch=sm_90", "-E", "-x", "cu", os.devnull]) is not None:
                return nvcc
    if wanted == "1":
        raise CompileError("MODALFW_CUDA=1 needs Linux, and an nvcc on PATH or in CUDA_HOME that builds for sm_90.")
    return None


def cuda_libraries(nvcc: str) -> list[str]:
    """CUDA's static runtime, which looks for the driver only when a kernel is called."""
    settings = output_of([nvcc, "--dryrun", "-x", "cu", "-c", os.devnull]) or ""
    folders = shlex.split(" ".join(re.findall(r"^#\$ LIBRARIES=(.*)", settings, re.MULTILINE)))
    return [*folders, "-lcudart_static", "-ldl", "-lrt", "-lpthread"]


def python_flags() -> tuple[list[str], list[str]]:
    """Those for compiling against Python, and those for linking."""
    if WINDOWS_PYTHON:
        library = Path(WINDOWS_PYTHON, "libs", f"python{sys.version_info.major}{sys.version_info.minor}.lib")
        return ["-isystem", str(Path(WINDOWS_PYTHON, "include"))], [str(library), "-s"]
    return ["-isystem", sysconfig.get_path("include")], ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")


def ninja_step(output: str, rule: str, inputs: list[str], **commands: list[str]) -> str:
    paths = " ".join(re.sub(r"[$ :]", r"$\g<0>", path) for path in inputs)
    join = subprocess.list2cmdline if ON_WINDOWS else shlex.join
    variables = (f"  {name} = {join(command).replace('$', '$$')}\n" for name, command in commands.items())
    return f"build {output}: {rule} {paths}\n{''.join(variables)}"


def ninja_file(library: str) -> str:
    cxx, nvcc, (headers, libraries) = find_compiler(), find_nvcc(), python_flags()
    cxx += thread_flags(cxx)
    compiler = [*cxx, *CXX_FLAGS, f"-I{SOURCES}", *words("CXXFLAGS")]
    binding = [*compiler, "-O1", "-isystem", pybind11.get_include(), *headers]
    binding += ["-DMODALFW_X86"] * ON_X86 + ["-DMODALFW_CUDA"] * bool(nvcc)

    objects = {"binding.o": (SOURCES / "binding.cpp", binding)}
    for variant, flags in VARIANTS.items():
        for source in sorted(SOURCES.glob("cpu/*.cpp")):
            objects[f"{variant}/{source.stem}.o"] = (source, [*compiler, *flags, f"-DMODALFW_VARIANT={variant}"])
    if nvcc:
        for source in sorted(SOURCES.glob("cuda/*.cu")):
            objects[f"cuda/{source.stem}.o"] = (source, [nvcc, *NVCC_FLAGS, f"-I{SOURCES}"])
        libraries += cuda_libraries(nvcc)
    return "".join(
        [
            "rule compile\n  command = $tool -MD -MF $out.d -c $in -o $out\n  depfile = $out.d\n  deps = gcc\n",
            "  description = compiling $out\n",
            "rule link\n  command = $tool $in $libraries -o $out\n  description = linking $out\n",
            *(ninja_step(name, "compile", [str(source)], tool=tool) for name, (source, tool) in objects.items()),
            ninja_step(library, "link", list(objects), tool=[*cxx, "-shared", *words("LDFLAGS")], libraries=libraries),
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
        destination = Path(self.get_ext_fullpath(extension.name))
        folder = ROOT / "build" / f"ninja-{destination.suffixes[0][1:]}"
        folder.mkdir(parents=True, exist_ok=True)
        program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
        jobs = ["-j", os.environ["MAX_JOBS"]] if "MAX_JOBS" in os.environ else []
        with FileLock(folder / "lock"):
            (folder / "build.ninja").write_text(ninja_file(destination.name), encoding="utf-8")
            if subprocess.run([program, "-C", folder, *jobs]).returncode:
                raise CompileError("The kernels did not compile; the compiler's message is above.")
            replace_file(folder / destination.name, destination)

    def copy_file(self, infile: str, outfile: str, *args: object, **kwargs: object) -> tuple[str, bool]:
        replace_file(infile, outfile)
        return outfile, True


setup(ext_modules=[Extension("modalfw._native", ["csrc/binding.cpp"])], cmdclass={"build_ext": NinjaBuild})
