"""What the headings of a table of modes say."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modalfw.base.units import quantity_of, size_of

NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
FREQUENCIES, KEYS = ("frequency", "omega", "period"), ("node", "sensor", "direction", "position")  # roles
_NO = "(?:no|nr|n|num|number|id|label|name|index)?"
_FREQUENCY = (
    "(?:natural|nat|eigen|modal|mode|undamped)?(?:f|fn|f0|freq|frequency|frequencies|frequenz|fr[eé]quence|frecuencia)"
)
_DAMPING = "(?:modal|viscous)?(?:damp|damping|dämpfung|amortissement|zeta|xi|ζ|ξ)(?:ratios?|factor)?"
_MOTION = "(?:u|uu|d|t|phi|φ|shape|modeshape|disp|displ|displacement|def|deformation|translation)"
_POSITION = "(?:coord|coordinate|pos|position|loc|location|global|node)"
_ROLES = {  # for a heading's words, run together; the first that fits
    "mode": f"(?:eigen)?modes?{_NO}|stepnum|set",
    "frequency": _FREQUENCY,
    "omega": "omega|ω|(?:circ|circular|angular)freq(?:uency)?",
    "period": "(?:natural|modal)?periode?",
    "frequency_std": f"{_FREQUENCY}(?:std|sd|sigma)|(?:std|sd|sigma){_FREQUENCY}",
    "damping": _DAMPING,
    "damping_std": f"{_DAMPING}(?:std|sd|sigma)|(?:std|sd|sigma){_DAMPING}",
    "node": f"(?:node|joint|point|grid|knoten|noeud|nœud){_NO}|nid|id|label|uniquename",
    "sensor": f"(?:sensor|channel){_NO}|name",
    "direction": "dir|direction|axis|component|comp|dof",
    "position": f"{_POSITION}?(?P<axis>[xyz]){_POSITION}?|{_POSITION}|station|chainage",
    "shape": f"{_MOTION}(?P<axis>[xyz123])|(?P<first>[xyz]){_MOTION}|{_MOTION}|value|amplitude|magnitude|eigenvector",
    "rotation": "(?:r|ur|urur|rot|rotation|theta)[xyz123]",
    "measured": "measured",
    "other": r".*(?:mass|particip|eigenvalue|std|collinear|confidence|complexity|signaltonoise).*|mpc|mpd|mcf|mac|snr"
    r"|no|nr|index|unnamed\d+|(?:output|load)?case|steptype|comments?|remarks?|notes?|description|type|accepted",
}
_PARTS = {"re": "", "real": "", "im": "imaginary", "imag": "imaginary", "imaginary": "imaginary", "phase": "phase"}
_UNIT = re.compile(
    r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]|(.+?)(?:[\s_/,]+in\s|[\s_/,]+|(?=%))(k?hz|rad/s|[cm]?m|ft|s|%|percent|pct|deg)"
)
_HERTZ = re.compile(
    rf"({NUMBER})[\s_,;]*[(\[]?(k?)hz\b|\b(?:f|freq|frequency)\s*(?:\(hz\)|\[hz\])?\s*[=:]\s*({NUMBER})"
)
_MODE = re.compile(
    r"(?<![a-z])(?:(?:eigen)?mode|mode[\s_]?shape|shape|phi|φ|u[xyz])[\s_#:.-]*(?:no\.?\s*)?(\d+)(?![.,]?\d)"
)
_AXIS = re.compile(r"(?<![a-z])(?:[udt]?([xyz])|[ut]([123])(?!\d))(?![a-z])")
_ROTATION = re.compile(r"(?<![a-z])(?:r|ur|rot)[xyz123](?![a-z\d])")


class Heading(NamedTuple):
    text: str
    role: str  # a key of `_ROLES`, or nothing
    unit: str
    axis: int | None  # of a position or a shape
    part: str  # of a complex shape: "imaginary", "phase", or nothing

    @classmethod
    def of(cls, text: str) -> "Heading":
        name, unit = text.casefold().strip("#% ") if text != "%" else text, ""
        if match := _UNIT.fullmatch(name):
            name, unit = match[1] or match[3] or "", (match[2] or match[4] or "").strip()
        words = re.findall(r"[^\W_]+", name)
        parts = [_PARTS[word] for word in (*words, unit) if word in _PARTS]
        joined = "".join(word for word in words if word not in _PARTS) or ("value" if parts else "")
        for role, pattern in _ROLES.items():
            if match := re.fullmatch(pattern, joined):
                axis = next(filter(None, match.groupdict().values()), "")
                return cls(text, role, unit, "xyz123".index(axis) % 3 if axis else None, "".join(parts[:1]))
        return cls(text, "", unit, None, "".join(parts[:1]))

    @property
    def metres(self) -> float | None:
        return size_of(self.unit) if quantity_of(self.unit) == "length" else None

    def in_hz(self, values: np.ndarray) -> np.ndarray:
        if self.role == "period":
            return np.divide(1e3 if self.unit == "ms" else 1, values, out=np.zeros_like(values), where=values != 0)
        if self.role == "omega" or self.unit.startswith("rad"):
            return values / (2 * np.pi)
        return values * {"khz": 1e3, "rpm": 1 / 60, "cpm": 1 / 60}.get(self.unit, 1)

    @property
    def in_percent(self) -> bool:
        return "%" in self.text or self.unit in ("percent", "pct")


class ModeHeading(NamedTuple):
    """Of a column in a table with a column for each mode, such as `Mode 2 (4.31 Hz) uz`."""

    label: str  # what is left without the axis and the part
    number: int | None
    frequency_hz: float  # or NaN
    axis: int | None
    part: str
    rotation: bool

    @classmethod
    def of(cls, text: str) -> "ModeHeading":
        text = text.casefold()
        hertz = _HERTZ.search(text)
        frequency = float((hertz[1] or hertz[3]).replace(",", ".")) * (1e3 if hertz[2] else 1) if hertz else np.nan
        rest = _HERTZ.sub(" ", text)
        number, axis = _MODE.search(rest), _AXIS.search(rest)
        words = re.findall(r"[^\W_]+", _AXIS.sub(" ", rest))
        return cls(
            " ".join(word for word in words if word not in _PARTS),
            int(number[1]) if number else None,
            abs(frequency),  # a dash may stand before it
            "xyz123".index(axis[1] or axis[2]) % 3 if axis else None,
            next((_PARTS[word] for word in words if word in _PARTS), ""),
            bool(_ROTATION.search(rest)),
        )

    @property
    def names_a_mode(self) -> bool:
        return self.number is not None or self.frequency_hz > 0


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER, cell))


def heading_rows(rows: Sequence[Sequence[str]]) -> tuple[list[str], int]:
    """Each column's heading, and the first row below. Modes may be named in the row above, and units or axes below."""

    def known(row: Sequence[str]) -> int:
        words = [cell for cell in row[:200] if cell and not is_number(cell)]
        return sum(bool(Heading.of(cell).role) or ModeHeading.of(cell).names_a_mode for cell in words)

    main = int(np.argmax(list(map(known, rows))))
    stack, below = [rows[main]], main + 1
    for row in rows[main + 1 : main + 3]:
        cells = [cell.casefold() for cell in row if cell]
        units = [cell for cell in cells if quantity_of(cell) or cell in ("-", "[-]", "(-)", "text", "unitless")]
        if 2 * len(units) > len(cells):
            new = (
                "" if Heading.of(name).unit else cell.strip("()[]-") for name, cell in zip(rows[main], row, strict=True)
            )
            stack.append([f"[{unit}]" if unit else "" for unit in new])
        elif sum(bool(_AXIS.fullmatch(cell) or _HERTZ.fullmatch(cell)) for cell in cells) > len(cells) / 2:
            stack.append(row)
        else:
            break
        below += 1
    above = [
        row
        for row in rows[max(main - 2, 0) : main]
        if (not row[0] or Heading.of(row[0]).role in KEYS) and any(ModeHeading.of(cell).names_a_mode for cell in row)
    ]
    stack = [_spread(row) if len(stack) + len(above) > 1 else row for row in (*above, *stack)]
    return [" ".join(filter(None, column)) for column in zip(*stack, strict=True)], below


def _spread(row: Sequence[str]) -> list[str]:
    """A mode's name stands once over its columns, in cells that a spreadsheet had merged."""
    cells: list[str] = []
    for cell in row:
        cells.append(cells[-1] if not cell and cells and ModeHeading.of(cells[-1]).names_a_mode else cell)
    return cells
