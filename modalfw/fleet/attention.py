"""One record's line in the overview: how much attention it needs, and why."""

from enum import IntEnum
from typing import NamedTuple

from modalfw.fleet.brief import Brief
from modalfw.report.page import place_text

_LISTED_MODES, _LISTED_WARNINGS, _MOST_LETTERS = 5, 2, 200


class State(IntEnum):
    """The most pressing first."""

    UNUSUAL = 0
    FAILED = 1
    NO_MODES = 2
    ALL_IN_DOUBT = 3
    REMARKED = 4  # it has warnings, doubts or modes that were not seen
    PLAIN = 5

    @property
    def needs_attention(self) -> bool:
        return self < State.REMARKED


class Entry(NamedTuple):
    name: str
    href: str | None  # its report, or else its result
    state: State
    weight: float  # orders those of one state, the greatest first
    reasons: tuple[str, ...]
    start_time: str | None = None
    frequencies_hz: tuple[float, ...] = ()

    @classmethod
    def of(cls, name: str, href: str | None, brief: Brief | None, error: str | None = None) -> "Entry":
        findings = [(State.FAILED, 0.0, f"Failed: {error}")] if error else []
        findings += _findings(brief) if brief else []
        findings.sort(key=lambda finding: finding[0])
        state = findings[0][0] if findings else State.PLAIN
        weight = sum(weight for own, weight, _ in findings if own == state)
        reasons = tuple(text for _, _, text in findings)
        if not brief:
            return cls(name, href, state, weight, reasons)
        frequencies = tuple(mode.figures[0] or 0.0 for mode in brief.modes)
        return cls(name, href, state, weight, reasons + ("Reviewed.",) * brief.reviewed, brief.start_time, frequencies)

    @property
    def lowest(self) -> str:
        more = len(self.frequencies_hz) - _LISTED_MODES
        listed = ", ".join(f"{hz:#.4g}".rstrip(".") for hz in self.frequencies_hz[:_LISTED_MODES])
        return listed and f"{listed} Hz" + f", and {more} more" * (more > 0)


def unusual_text(brief: Brief) -> str | None:
    if not (standing := brief.population) or not standing.unusual:
        return None
    where = f"; it most likely differs near {place_text(standing.place)}" if standing.place else ""
    return f"unusual for its population (score {standing.score:.1f}){where}"


def unseen_text(brief: Brief) -> str | None:
    unseen = brief.population.not_seen if brief.population else ()
    listed = ", ".join(f"{mode} (expected near {hz:.4g} Hz)" for mode, hz in unseen)
    return f"not seen: population mode{'s' * (len(unseen) > 1)} {listed}" if unseen else None


def _findings(brief: Brief) -> list[tuple[State, float, str]]:
    findings = []
    if brief.population and (text := unusual_text(brief)):
        findings.append((State.UNUSUAL, brief.population.score, _sentence(text)))
    doubted = [number for number, mode in enumerate(brief.modes, 1) if mode.doubts]
    if not brief.modes:
        findings.append((State.NO_MODES, 0.0, "No modes remain." if brief.reviewed else "No modes were found."))
    elif doubted:
        every, first = len(doubted) == len(brief.modes), brief.modes[doubted[0] - 1]
        count = (
            "every mode is" if every else f"{len(doubted)} of {len(brief.modes)} modes {'are' if doubted[1:] else 'is'}"
        )
        text = f"{count} in doubt; at {first.figures[0]:.4g} Hz, {first.doubts[0]}"
        findings.append(
            (State.ALL_IN_DOUBT if every else State.REMARKED, len(doubted) / len(brief.modes), _sentence(text))
        )
    if text := unseen_text(brief):
        findings.append((State.REMARKED, 0.5, _sentence(text)))
    findings += [(State.REMARKED, 1.0, _cut(warning)) for warning in brief.warnings[:_LISTED_WARNINGS]]
    if further := len(brief.warnings[_LISTED_WARNINGS:]):
        findings.append((State.REMARKED, further, f"And {further} more warning{'s' * (further > 1)}."))
    return findings


def _sentence(text: str) -> str:
    return _cut(f"{text[0].upper()}{text[1:]}.")


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_LETTERS else f"{text[:_MOST_LETTERS].rsplit(' ', 1)[0]} \N{HORIZONTAL ELLIPSIS}"
