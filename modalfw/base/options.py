"""A plugin's options: declared as a dataclass, checked in one way, and never ignored in silence."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from modalfw.base.errors import InputError

Value = TypeVar("Value")
SEED_OPTION = "untrained_seed"  # any plugin with a network takes it, and finds it in `Setup.untrained_seed`
_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", list: "a list", tuple: "a list"}
_ACCEPTED: dict[type, Any] = {int: Integral, float: Real, list: list | tuple, tuple: list | tuple, dict: Mapping}
_BOUNDS = {"above": "above", "least": "at least", "most": "at most"}


def option(
    default: Value, meaning: str, *, above: float | None = None, least: float | None = None, most: float | None = None
) -> Value:
    """A field of an options dataclass, with the text that `modalfw plugins NAME` shows, and bounds for a number."""
    return field(default=default, metadata={"meaning": meaning, "above": above, "least": least, "most": most})


def parsed(declared: type[Value], given: Mapping[str, Any], owner: str) -> Value:
    """An instance of the dataclass `declared`. `owner` is the plugin's name."""
    known, hints = _fields(declared), get_type_hints(declared)
    for key in given:
        if key not in known:
            raise _unknown(owner, key, list(known))
        if not _fits(given[key], hints[key], known[key].metadata):
            raise InputError(f"{owner}.{key} must be {_wanted(hints[key], known[key].metadata)}, not {given[key]!r}.")
    return declared(**given)


def _unknown(owner: str, key: str, known: list[str]) -> InputError:
    choices = f"its options are {', '.join(known)}" if known else "it takes none"
    return InputError(f"The plugin {owner!r} has no option {key!r}; {choices}.")


@dataclass
class Inquiry:
    """What a plugin wanted to know of its options as it started."""

    declared: type | None = None  # the dataclass that it parsed them with
    defaults: dict[str, Any] = field(default_factory=dict)  # the keys that it looked up by hand
    has_network: bool = False
    kept_for_later: bool = False  # it holds on to its options, so there is no telling yet which it reads

    def check(self, owner: str, given: Mapping[str, Any]) -> None:
        """Refuse an option that nothing asked for."""
        known = [*self.defaults, *[SEED_OPTION] * self.has_network]
        for key in given:
            if key not in known and not self.kept_for_later:
                raise _unknown(owner, key, known)

    def rows(self) -> list[list[str]]:
        """Each option's name, values, default and meaning."""
        seed = [[SEED_OPTION, "a whole number", "", "Seeded random weights in place of the stored."]] * self.has_network
        if self.declared is None:
            return [[key, "", _shown(default), ""] for key, default in self.defaults.items()] + seed
        hints = get_type_hints(self.declared)
        return [
            [key, _wanted(hints[key], one.metadata), _shown(one.default), one.metadata.get("meaning", "")]
            for key, one in _fields(self.declared).items()
        ] + seed


class WatchedOptions(dict[str, Any]):
    """Notes the keys that are looked up, so that a misspelt one shows even if the plugin declares nothing."""

    def __init__(self, given: Mapping[str, Any], inquiry: Inquiry) -> None:
        super().__init__(given)
        self.inquiry = inquiry

    def get(self, key: str, default: Any = None) -> Any:
        self.inquiry.defaults[key] = default
        return super().get(key, default)

    def pop(self, key: str, *default: Any) -> Any:
        self.get(key, *default)
        return super().pop(key, *default)

    def __getitem__(self, key: str) -> Any:
        self.inquiry.defaults.setdefault(key)
        return super().__getitem__(key)

    def __contains__(self, key: Any) -> bool:
        self.inquiry.defaults.setdefault(key)
        return super().__contains__(key)

    def __iter__(self) -> Iterator[str]:  # with this, `**` and copies go through `__getitem__`
        return super().__iter__()

    def items(self) -> Any:
        return dict(self).items()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _fields(declared: Any) -> dict[str, Field[Any]]:
    return {one.name: one for one in fields(declared)}


def _fits(value: Any, hint: Any, bounds: Mapping[str, Any]) -> bool:
    kind = get_origin(hint) or hint
    if kind in (Union, UnionType):
        return any(_fits(value, part, bounds) for part in get_args(hint))
    if kind is Literal:
        return value in get_args(hint)
    if kind not in (int, float):
        return kind is Any or isinstance(value, _ACCEPTED.get(kind, kind))
    if isinstance(value, bool) or not isinstance(value, _ACCEPTED[kind]) or not math.isfinite(value):
        return False
    above, least, most = map(bounds.get, _BOUNDS)
    return (above is None or value > above) and (least is None or value >= least) and (most is None or value <= most)


def _wanted(hint: Any, bounds: Mapping[str, Any]) -> str:
    kind = get_origin(hint) or hint
    if kind in (Union, UnionType):
        return " or ".join(_wanted(part, bounds) for part in get_args(hint) if part is not NoneType)
    if kind is Literal:
        return f"one of {', '.join(map(str, get_args(hint)))}"
    limits = [f"{words} {bounds[key]:g}" for key, words in _BOUNDS.items() if bounds.get(key) is not None]
    return f"{_NOUNS.get(kind, 'any value' if kind is Any else kind.__name__)} {' and '.join(limits)}".strip()


def _shown(default: Any) -> str:
    return default if isinstance(default, str) else json.dumps(default) if isinstance(default, int | float) else ""
