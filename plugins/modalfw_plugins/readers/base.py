"""What the built-in readers share."""

from dataclasses import dataclass
from typing import Any, ClassVar

from modalfw import Setup, option
from modalfw.tables import Wanted


@dataclass(frozen=True)
class Options:
    channels: tuple[str | int, ...] | None = option(None, "Set by --channels.")


@dataclass(frozen=True)
class VariableOptions(Options):
    variable: str | None = option(None, "The name of the array that holds the record.")


class PickingReader:
    """A reader that is given the user's pick of channels, since that may decide the rate or overrule a heading."""

    picks_channels = True
    declared: ClassVar[type] = Options

    def __init__(self, setup: Setup) -> None:
        self.options: Any = setup.parse(self.declared)
        self.wanted: Wanted = self.options.channels
