"""What a column's name and unit say about it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from modalfw.base.units import SECONDS, plain, quantity_of

_TIME_WORDS = {"time", "times", "timestamp", "datetime", "elapsed", "epoch", "zeit", "temps", "tiempo", "tempo", "tid"}
_ACCELERATION_WORDS = {"acc", "accel", "acceleration", "accelerations", "accelerometer"}
_TEMPERATURE_WORD = re.compile(r"\w*temp[cf]?|\w*temp[eé]rat\w*|thermo\w*|rtd")
_LOAD_WORDS = {"strain", "force", "pressure"}
_OTHER_WORDS = {"gyr", "gyro", "euler", "quat", "mag", "humidity", "wind", "battery", "batt", "vbat", "rpm", "rssi"}
_OTHER_WORDS |= {"status", "flag", "counter", "index", "seq", "latitude", "longitude", "altitude", "speed"}
_OTHER_WORDS |= {"psd", "fft", "spectrum", "correlation", "xcorr", "coherence", "freq", "frequency"}
_BRACKETED = re.compile(r"(.*?)\s*[(\[](.*)[)\]]")
_SUFFIXED = re.compile(r".+(?:_|\s/\s*|\sin\s)(m?g|ug|gal|m?m/s\S+|°[cf]|deg[cf])", re.IGNORECASE)


@dataclass(frozen=True)
class Label:
    name: str = ""
    unit: str = ""
    stated: str = ""  # the quantity, in formats that have a code for it; see `units.quantity_of`

    @classmethod
    def parse(cls, heading: str, unit: str = "") -> "Label":
        """From a heading such as `deck 3 [m/s²]` or `deck_mg`, and the cell of a units row."""
        match = _BRACKETED.fullmatch(heading)
        if match and quantity_of(match[2]) and match[2] not in ("C", "K", "N", "S"):  # these also mark places
            return cls(match[1], match[2].strip())
        unit = unit.strip("()[] -")
        if match and not unit and cls(match[1]).quantity == quantity_of(match[2]) != "":
            return cls(match[1], match[2])
        suffixed = _SUFFIXED.fullmatch(heading)
        if suffixed and not unit and suffixed[1] not in ("G", "MG", "UG") and quantity_of(suffixed[1]):
            unit = suffixed[1]
        return cls(heading, unit)

    @property
    def words(self) -> list[str]:
        return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).casefold())

    @property
    def is_time(self) -> bool:
        """A lone `t` is left to its values, since it may be a temperature."""
        return bool(_TIME_WORDS.intersection(self.words)) or quantity_of(self.unit) == "time"

    @property
    def seconds(self) -> float | None:
        """The length of a time column's unit, if the label states it."""
        if self.name == "SampleTimeFine":  # Xsens loggers
            return 1e-6
        is_place = re.fullmatch(r"[^\W\d_][\W\d_]*", self.name)  # such as S or S7
        stated = [plain(self.unit), *([] if is_place else self.words[-1:])]
        return next((SECONDS[unit] for unit in stated if unit in SECONDS), None)

    @property
    def quantity(self) -> str:
        """As `units.quantity_of`. The name outranks any unit but one of acceleration or temperature."""
        by_unit, words = quantity_of(self.unit), self.words
        if self.stated or by_unit in ("acceleration", "temperature"):
            return self.stated or by_unit
        if any(map(_TEMPERATURE_WORD.fullmatch, words)):
            return "temperature"
        named = {"acceleration": _ACCELERATION_WORDS, "other": _OTHER_WORDS, "load": _LOAD_WORDS}
        return next((quantity for quantity, known in named.items() if known.intersection(words)), by_unit)


def distinct_names(labels: Sequence[Label]) -> list[str]:
    """A column without a name is `ch` and its number, and names that repeat are numbered."""
    names = [label.name or f"ch{number}" for number, label in enumerate(labels, 1)]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


@lru_cache(maxsize=4096)
def loosely(name: str) -> str:
    """A channel's name without its unit, case or spacing, for matching what a person typed."""
    return " ".join(Label.parse(name.strip()).name.casefold().split())
