"""What the built-in readers share."""

from typing import ClassVar

from modalfw import InputError, Setup


class PickingReader:
    """A reader that is given the user's pick of channels, since that may decide the rate or overrule a heading."""

    picks_channels = True
    known_options: ClassVar[tuple[str, ...]] = ()

    def __init__(self, setup: Setup) -> None:
        for key in sorted(setup.options.keys() - {"channels", *self.known_options}):
            raise InputError(f"Its reader has no option {key!r}; it has {', '.join(self.known_options) or 'none'}.")
        self.options, self.wanted = setup.options, setup.options.get("channels")
