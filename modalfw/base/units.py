"""Units as loggers spell them."""

import re
from collections.abc import Sequence

import numpy as np

_G = 9.80665
SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "second": 1.0, "seconds": 1.0, "min": 60.0, "minutes": 60.0}
SECONDS |= {"h": 3600.0, "hours": 3600.0, "days": 86400.0, "ms": 1e-3, "msec": 1e-3, "millis": 1e-3}
SECONDS |= {"milliseconds": 1e-3, "us": 1e-6, "μs": 1e-6, "micros": 1e-6, "microseconds": 1e-6, "ns": 1e-9}
SECONDS |= {"millisecond": 1e-3, "usec": 1e-6, "nsec": 1e-9, "nsecs": 1e-9, "nanos": 1e-9, "nanosec": 1e-9}
_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "μm": 1e-6, "nm": 1e-9, "in": 0.0254, "ft": 0.3048}
_PER_SECOND_SQUARED = ("/s2", "/s/s", "/sec2", "s-2", "/ss")
_SIZES = {  # in the SI unit of each quantity
    "acceleration": {length + per: size for length, size in _METRES.items() for per in _PER_SECOND_SQUARED}
    | {"g": _G, "gn": _G, "g's": _G, "mg": 1e-3 * _G, "ug": 1e-6 * _G, "μg": 1e-6 * _G, "gal": 0.01, "mgal": 1e-5},
    "velocity": {f"{length}/s": size for length, size in _METRES.items()},
    "length": _METRES,
    "voltage": {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3, "uv": 1e-6, "μv": 1e-6},
}
_FAHRENHEIT, _KELVIN = {"°f", "degf", "fahrenheit"}, {"k", "kelvin"}
_QUANTITIES = {unit: quantity for quantity, sizes in _SIZES.items() for unit in sizes}
_QUANTITIES |= dict.fromkeys(SECONDS, "time") | dict.fromkeys(["counts", "lsb"], "counts")
_QUANTITIES |= dict.fromkeys(["°c", "c", "degc", "degreesc", "celsius", *_FAHRENHEIT, *_KELVIN], "temperature")
_QUANTITIES |= dict.fromkeys(["n", "kn", "newton", "newtons", "lbf", "pa", "kpa", "mpa", "psi"], "load")
_QUANTITIES |= dict.fromkeys(["με", "ue", "strain", "microstrain", "μm/m", "um/m"], "load")
_QUANTITIES |= dict.fromkeys(["%", "%rh", "hpa", "mbar", "°", "deg", "rad", "deg/s", "°/s", "rad/s"], "other")
_QUANTITIES |= dict.fromkeys(["rpm", "hz", "km/h"], "other")


def plain(unit: str) -> str:
    unit = re.sub(r"[\s^*·()\[\]]", "", unit).casefold()
    # Old loggers write ², ° and µ as single bytes, which decode to a replacement mark.
    unit = re.sub("^\ufffd(?=[cf]$)|º", "°", re.sub("²|(?<=/s)\ufffd", "2", unit))
    return unit.replace("\ufffd", "μ").replace("℃", "°c")


def quantity_of(unit: str) -> str:
    """acceleration, velocity, length, voltage, counts, time, temperature, load (also strain), other, or nothing."""
    return _QUANTITIES.get(plain(unit), "")


def size_of(unit: str) -> float | None:
    """In the SI unit of its quantity, for the quantities that vibration is recorded in."""
    return _SIZES.get(quantity_of(unit), {}).get(plain(unit))


def in_celsius(readings: np.ndarray, unit: str) -> np.ndarray:
    if plain(unit) in _FAHRENHEIT:
        return (readings - 32) / 1.8
    return readings - 273.15 if plain(unit) in _KELVIN else readings


def in_one_unit(units: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...], list[str]]:
    """Factors to the first unit of each quantity, since mixed units distort every shape; those units; and warnings."""
    if len(set(units)) == 1:
        return np.ones(len(units)), tuple(units), []
    first: dict[str, str] = {}
    common = tuple(first.setdefault(quantity_of(unit), unit) if size_of(unit) else unit for unit in units)
    factors = np.array([(size_of(old) or 1) / (size_of(new) or 1) for old, new in zip(units, common, strict=True)])
    changes = {
        f"{old} is converted to {new}": None
        for old, new, factor in zip(units, common, factors, strict=True)
        if factor != 1
    }
    notes = [f"The channels differ in unit; for the analysis, {' and '.join(changes)}."] if changes else []
    if len(left := {plain(unit): unit for unit in common if unit}) > 1:
        notes.append(
            f"The channels are in {' and '.join(left.values())}, which cannot be converted, so shapes mix these units; "
            "--channels picks those of one kind."
        )
    return factors, common, notes
