"""Builds the last commit as a wheel for Windows, leaves it in dist/, and installs, uses and tests it under Wine.

python scripts/check_windows.py [--windows-python DIR] [--work DIR] [TEST ...]

It needs x86-64 Linux with Wine (Debian's wine and wine64), and a Python for Windows of this Python's version: the
folder of an installed one, or else micromamba to fetch conda-forge's.
"""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from environments import (
    ROOT,
    TEST_TOOLS,
    environment,
    last_commit,
    parser_for,
    pip_install,
    run,
    settings_of,
)

MAJOR, MINOR = sys.version_info[:2]
# Microsoft's C and C++ runtimes, which come with Python, in place of Wine's; and no .NET, browser or debugger.
OVERRIDES = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b;mscoree,mshtml,winedbg.exe="
# Wine 8 lacks this library, from which every extension written in Rust takes its random numbers.
PRIMITIVES = """
unsigned char SystemFunction036(void* to, unsigned long size);
__declspec(dllexport) int ProcessPrng(void* to, unsigned long long size) { return SystemFunction036(to, size); }
"""
# Dask waits for ever for two readings of the clock to agree, as they do on Windows, which ticks 64 times a second.
COARSE_CLOCK = """
import functools, time
time.time = functools.partial(lambda now: now() // (1 / 64) / 64, time.time)
"""
# The tests read and write text as UTF-8 without saying so. The product must say so.
PYTEST = ("-X", "utf8", "-X", "warn_default_encoding", "-m", "pytest", "-q", "-rfE", "--disable-warnings")
PYTEST += ("-o", "filterwarnings=error::EncodingWarning:modalfw.*")
# Those of files, processes and compiled code. The others are arithmetic, which the commands above exercise.
TESTS = [
    *(f"tests/{name}" for name in ("base", "cli", "data", "dsp", "io", "ops", "report", "studies", "tables")),
    *("tests/plugins/test_formats.py", "tests/end_to_end/test_walkthrough.py"),
]
USES = (
    "demo",
    "simulate --out in --count 3 --structure truss --load white --sensors 10 --fs 50 --duration 400",
    "identify in/*.npz --out results --report --export csv",
    "identify in --out shared --workers 2",
    "track in/truss-0000-0000.npz --window 100 --out history",
    "fit in --out model --epochs 1",
)
VERIFY = """
import pathlib, modalfw
from modalfw.simulation import Truth, score

for folder in ("results", "shared"):
    results = {path.stem: modalfw.Result.load(path) for path in pathlib.Path(folder).glob("*.json")}
    scored = score((Truth.load(f"in/truth/{name}.npz"), result.modes) for name, result in results.items())
    assert scored.records == 3 and scored.found_pct >= 75 and scored.shape_error < 0.05, scored
assert len(list(pathlib.Path("results").glob("truss*.html"))) == 3 and any(pathlib.Path("history").glob("*.html"))
print(modalfw.ops.build_info())
"""


@dataclass
class Wine:
    prefix: Path

    def __call__(self, *command: object, cwd: Path) -> str:
        variables = {
            "WINEPREFIX": self.prefix,
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": OVERRIDES,
            "KMP_AFFINITY": "disabled",  # torch's OpenMP asks what Wine cannot answer
        }
        return run("wine", *command, cwd=cwd, variables=variables)


def fetch_python(folder: Path) -> Path:
    if not (folder / "python.exe").exists():
        if not shutil.which("micromamba"):
            sys.exit(
                f"Give --windows-python the folder of a Python {MAJOR}.{MINOR} for Windows, or install micromamba."
            )
        packages = ("--platform", "win-64", "--override-channels", "-c", "conda-forge", f"python={MAJOR}.{MINOR}")
        run("micromamba", "create", "--yes", "--prefix", folder, *packages, cwd=folder.parent)
    return folder


def build_wheel(builder: Path, source: Path, windows_python: Path) -> Path:
    """With the compiler that pip brings on Windows, but its build for Linux: Wine cannot run the other."""
    pip_install(builder, "build", *(one.split(";")[0] for one in settings_of(source)["build-system"]["requires"]))
    variables = {"MODALFW_WINDOWS_PYTHON": windows_python, "SETUPTOOLS_EXT_SUFFIX": f".cp{MAJOR}{MINOR}-win_amd64.pyd"}
    options = ("--wheel", "--no-isolation", "--config-setting=--build-option=--plat-name=win_amd64")
    run(builder, "-m", "build", *options, cwd=source, variables=variables)
    (ROOT / "dist").mkdir(exist_ok=True)
    return Path(shutil.copy(next(source.glob("dist/*.whl")), ROOT / "dist"))


def start_wine(prefix: Path, builder: Path) -> Wine:
    wine, library = Wine(prefix), prefix / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
    wine("winecfg", "-v", "win10", cwd=prefix.parent)
    if not library.exists():
        (prefix / "primitives.c").write_text(PRIMITIVES)
        compiler = (builder, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu", "-shared")
        run(*compiler, "primitives.c", "-ladvapi32", "-o", library, cwd=prefix)
    return wine


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("tests", nargs="*", metavar="TEST", help="default: those that depend on the system")
    parser.add_argument("--windows-python", type=Path, metavar="DIR", help="the folder that holds python.exe")
    arguments = parser.parse_args()
    if not shutil.which("wine"):
        sys.exit("This needs Wine. On Debian: apt-get install wine wine64")
    with last_commit(arguments.work) as (source, work):
        base = (arguments.windows_python or fetch_python(work / "windows-python")).resolve()
        if not (base / "libs" / f"python{MAJOR}{MINOR}.lib").exists():
            sys.exit(f"{base} holds no Python {MAJOR}.{MINOR} for Windows, which is the version that runs this script.")
        builder = environment(sys.executable, work / "windows-builder")
        wheel = build_wheel(builder, source, base)
        print(f"Built {wheel}", flush=True)

        wine, python = start_wine(work / "wine", builder), work / "windows" / "Scripts" / "python.exe"
        if not python.exists():
            wine(base / "python.exe", "-m", "venv", "windows", cwd=work)
        (work / "windows" / "Lib" / "site-packages" / "sitecustomize.py").write_text(COARSE_CLOCK)
        wine(python, "-m", "pip", "uninstall", "--yes", "modalfw", cwd=work)
        wanted = (f"{wheel.name}[cluster,miniseed]", *TEST_TOOLS)
        wine(python, "-m", "pip", "install", "--no-compile", "-c", "../constraints.txt", *wanted, cwd=wheel.parent)
        (folder := source.with_name("Brücke 1")).mkdir()
        for line in USES:
            wine(python.with_name("modalfw.exe"), *line.split(), cwd=folder)
        print("Commands under Wine: ok.", wine(python, "-c", VERIFY, cwd=folder).strip(), flush=True)
        with ZipFile(wheel) as files:  # the tests run in the clone, and so import its modalfw
            files.extractall(source, [name for name in files.namelist() if name.endswith(".pyd")])
        output = wine(python, *PYTEST, *(arguments.tests or TESTS), cwd=source)
        print("Tests under Wine:", output.splitlines()[-1])


if __name__ == "__main__":
    main()
