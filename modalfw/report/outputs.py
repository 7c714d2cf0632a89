"""The report and the exports that go with a stored result. None replaces a file that modalfw did not write."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from modalfw.base.errors import InputError

if TYPE_CHECKING:
    from modalfw.data.result import Result

# Each kind's place beside NAME.json, and what stands near the start of such a file.
_KINDS = {
    "report": ("{}.html", b'<meta name="generator" content="modalfw '),
    "csv": ("exports/{}.csv", b'"mode","frequency_hz","damping_ratio","frequency_std_hz"'),
    "shapes-csv": ("exports/shapes/{}.csv", b'"mode","node","frequency_hz","x_m"'),
    "uff": ("exports/{}.uff", b"\nmodalfw "),
}
EXPORTS = tuple(kind for kind in _KINDS if kind != "report")
_START = 512  # bytes


def output_kinds(report: bool, exports: Iterable[str] | None) -> tuple[str, ...]:
    """What `--report` and `--export` ask for."""
    asked = [name.strip().lower() for text in exports or () for name in text.split(",")]
    for name in asked:
        if name not in EXPORTS:
            raise InputError(f"There is no export format {name!r}; the choices are {', '.join(EXPORTS)}.")
    return tuple(kind for kind in _KINDS if kind in asked or (report and kind == "report"))


def output_path(stored: Path, kind: str) -> Path:
    """Where an output goes, for the result at `stored`."""
    return stored.parent / _KINDS[kind][0].format(stored.stem)


def is_own(path: Path, kind: str) -> bool:
    with path.open("rb") as file:
        return _KINDS[kind][1] in file.read(_START)


def check_replaceable(path: Path, kind: str) -> None:
    if path.exists() and not is_own(path, kind):
        raise InputError(f"{path} was not written by modalfw, so it is kept; move it or use another --out.")


def write_outputs(result: "Result", stored: Path, kinds: Iterable[str]) -> list[Path]:
    written = []
    for kind in kinds:
        path = output_path(stored, kind)
        check_replaceable(path, kind)
        if kind == "report":
            result.report(path)
        elif kind == "uff":
            result.to_uff(path)
        else:
            result.to_csv(path, "modes" if kind == "csv" else "shapes")
        written.append(path)
    return written
