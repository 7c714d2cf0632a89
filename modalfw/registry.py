"""Loading plugins, and finding their factories by kind and name."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import pluggy

from modalfw.errors import ModalError, PluginError
from modalfw.hookspecs import API_VERSION, Hooks

if TYPE_CHECKING:
    from modalfw.stages import Factory, Setup

HOOKS = {
    "reader": "modalfw_readers",
    "decomposer": "modalfw_decomposers",
    "estimator": "modalfw_estimators",
    "imputer": "modalfw_imputers",
    "shape-encoder": "modalfw_shape_encoders",
    "loss": "modalfw_losses",
    "preset": "modalfw_presets",
}
_METHODS = {
    "reader": "read",
    "decomposer": "decompose",
    "estimator": "estimate",
    "imputer": "impute",
    "shape-encoder": "encode",
    "loss": "__call__",
    "preset": "settings",
}


@dataclass(frozen=True)
class Offer:
    """One named factory, and the package that provides it."""

    kind: str
    name: str
    factory: "Factory"
    provider: str
    version: str


class Registry:
    """The installed plugins, and any given as `plugins`. One that fails is named in `problems`; the rest work.

    When two providers use one name, the first keeps it (built-ins load first) and the other is `PROVIDER:NAME`.
    """

    def __init__(self, plugins: Iterable[object] = (), *, installed: bool = True) -> None:
        self.offers: dict[str, dict[str, Offer]] = {kind: {} for kind in HOOKS}
        self.problems: list[str] = []
        if installed:
            self._load_installed()
        for plugin in plugins:
            self.register(plugin)

    def register(self, plugin: object, provider: str | None = None, version: str = "") -> None:
        """Add all of a plugin's factories, or raise `PluginError` and add none."""
        provider = provider or getattr(plugin, "__name__", type(plugin).__name__)
        try:
            offers = [Offer(*named, provider, version) for named in _factories(plugin)]
        except Exception as error:
            raise PluginError(f"The plugin {provider!r} is broken: {describe(error)}") from error
        for offer in offers:
            named, name = self.offers[offer.kind], offer.name
            if name in named:
                name = f"{provider}:{name}"
                self.problems.append(
                    f"Both {named[offer.name].provider} and {provider} provide the {offer.kind} {offer.name!r}; "
                    f"the first keeps the name, and the second is {name!r}."
                )
            named[name] = offer

    def find(self, kind: str, name: str) -> Offer:
        if name not in self.offers[kind]:
            choices = ", ".join(sorted(self.offers[kind])) or "none"
            raise PluginError(" ".join([f"There is no {kind} {name!r}; the choices are {choices}.", *self.problems]))
        return self.offers[kind][name]

    def create(self, kind: str, name: str, setup: "Setup") -> Any:
        """Call the factory of this name."""
        offer = self.find(kind, name)
        try:
            stage = offer.factory(setup)
        except ModalError:
            raise
        except Exception as error:
            raise PluginError(f"The {kind} {name!r} of {offer.provider} could not start: {describe(error)}") from error
        if not callable(getattr(stage, _METHODS[kind], None)):
            raise PluginError(f"The {kind} {name!r} of {offer.provider} has no method {_METHODS[kind]}().")
        return stage

    def _load_installed(self) -> None:
        points = [(point.dist.name if point.dist else point.name, point) for point in entry_points(group="modalfw")]
        for provider, point in sorted(points, key=lambda item: (item[0] != "modalfw", item[0], item[1].name)):
            try:
                self.register(point.load(), provider, point.dist.version if point.dist else "")
            except PluginError as error:
                self.problems.append(str(error))
            except (Exception, SystemExit) as error:
                self.problems.append(f"The plugin {provider!r} ({point.value}) failed to load: {describe(error)}")


@cache
def installed_plugins() -> Registry:
    """The registry used when none is given."""
    return Registry()


@contextmanager
def blamed(kind: str, name: str) -> Iterator[None]:
    """Put a plugin's name on anything unexpected that the block raises."""
    try:
        yield
    except (ModalError, MemoryError):
        raise
    except Exception as error:
        raise PluginError(f"The {kind} {name!r} failed: {describe(error)}") from error


def describe(error: BaseException) -> str:
    """An unexpected error, in one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def _factories(plugin: object) -> list[tuple[str, str, "Factory"]]:
    """Ask a plugin for its factories, through a manager of its own so that its faults stay its own."""
    version = getattr(plugin, "MODALFW_API", API_VERSION)
    if version != API_VERSION:
        raise PluginError(f"it is written for hook API {version}, and this modalfw has {API_VERSION}")
    manager = pluggy.PluginManager("modalfw")
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    manager.check_pending()
    found = []
    for kind, hook in HOOKS.items():
        for answer in getattr(manager.hook, hook)():
            if not isinstance(answer, Mapping) or not all(
                isinstance(n, str) and callable(f) for n, f in answer.items()
            ):
                raise PluginError(f"{hook} must return a mapping from names to factories")
            found += [(kind, name, factory) for name, factory in answer.items()]
    return found
