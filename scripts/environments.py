"""What the checks of the packages share: the last commit, commands that must succeed, and virtual environments."""

import argparse
import os
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
TEST_TOOLS = ["hypothesis", "jsonschema", "playwright", "psutil", "pytest", "pytest-xdist"]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, metavar="DIR", help="keep the environments here, for the next run")
    return parser


@contextmanager
def last_commit(work: Path | None) -> Iterator[tuple[Path, Path]]:
    """A clone of the last commit in a scratch folder, and the folder for environments."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        source, work = Path(name, "source"), (work or Path(name)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        run("git", "clone", "--quiet", ROOT, source, cwd=work)
        print("Commit", run("git", "rev-parse", "--short", "HEAD", cwd=source).strip(), flush=True)
        yield source, work


def settings_of(source: Path) -> dict[str, Any]:
    return tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))


def run(*command: object, cwd: Path, variables: Mapping[str, object] | None = None) -> str:
    """The output of a command. If it fails, so does the script."""
    given = {key: str(value) for key, value in (os.environ | dict(variables or {})).items() if key != "PYTHONPATH"}
    words = list(map(str, command))
    ran = subprocess.run(words, cwd=cwd, env=given, input="", capture_output=True, text=True, errors="replace")
    if ran.returncode:
        sys.exit(f"{ran.stdout}{ran.stderr}\nFailed: {' '.join(words)[:200]}")
    return ran.stdout


def environment(python: str, folder: Path) -> Path:
    """The Python of a virtual environment, which is made if it is not there."""
    if not (folder / "bin" / "python").exists():
        run(python, "-m", "venv", folder, cwd=folder.parent)
    return folder / "bin" / "python"


def pip_install(python: Path, *arguments: object) -> None:
    run(python, "-m", "pip", "install", "--no-compile", *arguments, cwd=python.parent)
