"""What a column's name and unit say about it."""

import re
from dataclasses import dataclass

SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "second": 1.0, "seconds": 1.0, "min": 60.0, "minutes": 60.0}
SECONDS |= {"h": 3600.0, "hours": 3600.0, "days": 86400.0, "ms": 1e-3, "msec": 1e-3, "millis": 1e-3}
SECONDS |= {"milliseconds": 1e-3, "us": 1e-6, "μs": 1e-6, "micros": 1e-6, "microseconds": 1e-6, "ns": 1e-9}
METRES_PER_S2 = {"m/s2": 1.0, "cm/s2": 0.01, "gal": 0.01, "mm/s2": 1e-3, "in/s2": 0.0254, "ft/s2": 0.3048}
METRES_PER_S2 |= {"g": 9.80665, "mg": 9.80665e-3, "ug": 9.80665e-6, "μg": 9.80665e-6}
_DEGREES = {"°c", "degc", "°f", "degf", "celsius"}
_OTHER_UNITS = {"%", "pa", "hpa", "kpa", "n", "kn", "°", "deg", "rad", "deg/s", "°/s", "rad/s", "rpm", "με", "hz"}
_UNITS = {*SECONDS, *METRES_PER_S2, *_DEGREES, *_OTHER_UNITS, "v", "mv", "m", "mm", "m/s", "mm/s", "counts", "lsb"}

_TIME_WORDS = {"time", "times", "timestamp", "datetime", "elapsed", "epoch", "zeit", "temps", "tiempo", "tempo", "tid"}
_ACCELERATION_WORDS = {"acc", "accel", "acceleration", "accelerometer"}
_TEMPERATURE_WORDS = {"temp", "temperature", "temperatur"}
_OTHER_WORDS = {"gyr", "gyro", "euler", "quat", "mag", "humidity", "wind", "strain", "battery", "pressure", "rpm"}
_OTHER_WORDS |= {"status", "flag", "counter", "index"}
_BRACKETED = re.compile(r"(.*?)\s*[(\[](.*)[)\]]")


@dataclass(frozen=True)
class Label:
    name: str = ""
    unit: str = ""

    @classmethod
    def parse(cls, heading: str, unit: str = "") -> "Label":
        """From a heading such as `deck 3 [m/s²]`, and the cell of a units row."""
        match = _BRACKETED.fullmatch(heading)
        if match and is_unit(match[2]):
            return cls(match[1], match[2].strip())
        return cls(heading, unit.strip("()[] -"))

    @property
    def words(self) -> list[str]:
        return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).casefold())

    @property
    def is_time(self) -> bool:
        """A lone `t` is left to its values, since it may be a temperature."""
        return bool(_TIME_WORDS.intersection(self.words)) or _plain(self.unit) in SECONDS

    @property
    def seconds(self) -> float | None:
        """The length of a time column's unit, if the label states it."""
        if self.name == "SampleTimeFine":  # Xsens loggers
            return 1e-6
        stated = [_plain(self.unit), *self.words[-1:]] if len(self.name) > 1 else [_plain(self.unit)]
        return next((SECONDS[unit] for unit in stated if unit in SECONDS), None)

    @property
    def metres_per_s2(self) -> float | None:
        return METRES_PER_S2.get(_plain(self.unit))

    @property
    def is_acceleration(self) -> bool:
        return bool(self.metres_per_s2 or _ACCELERATION_WORDS.intersection(self.words))

    @property
    def is_temperature(self) -> bool:
        named = _TEMPERATURE_WORDS.intersection(self.words) and not self.metres_per_s2
        return bool(named) or _plain(self.unit) in _DEGREES

    @property
    def is_other_quantity(self) -> bool:
        other = _OTHER_WORDS.intersection(self.words) or _plain(self.unit) in _OTHER_UNITS
        return bool(other) and not self.is_acceleration


def is_unit(text: str) -> bool:
    return _plain(text) in _UNITS


def _plain(unit: str) -> str:
    return re.sub(r"[\s^*()\[\]]", "", unit).replace("²", "2").casefold()
