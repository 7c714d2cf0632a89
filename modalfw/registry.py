"""Loading plugins, and finding their factories by kind and name."""

import inspect
import pkgutil
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pluggy

from modalfw.base.errors import InputError, ModalError, ModelError, PluginError, describe
from modalfw.base.options import SEED_OPTION, Inquiry, WatchedOptions
from modalfw.base.pickling import pack, unpack
from modalfw.hookspecs import API_VERSION, Hooks

if TYPE_CHECKING:
    from modalfw.stages import Factory, Setup

__all__ = ["Registry"]

HOOKS = {
    "reader": "modalfw_readers",
    "cleaner": "modalfw_cleaners",
    "decomposer": "modalfw_decomposers",
    "estimator": "modalfw_estimators",
    "imputer": "modalfw_imputers",
    "shape-encoder": "modalfw_shape_encoders",
    "population": "modalfw_populations",
    "loss": "modalfw_losses",
    "preset": "modalfw_presets",
}
_METHODS = {
    "reader": "read",
    "cleaner": "clean",
    "decomposer": "decompose",
    "estimator": "estimate",
    "imputer": "impute",
    "shape-encoder": "encode",
    "population": "revise",
    "loss": "__call__",
    "preset": "settings",
}
_BY_HAND = "modalfw.register"  # the provider of what `add` is given


@dataclass(frozen=True)
class Offer:
    """One named factory, and the package that provides it."""

    kind: str
    name: str
    factory: "Factory"
    provider: str
    version: str
    installed: bool = False  # found by an entry point, as another process can too


class Registry:
    """The installed plugins, and any given as `plugins`. One that fails is named in `problems`; the rest work.

    When two providers use one name, the first keeps it (built-ins load first) and the other is `PROVIDER:NAME`.
    """

    def __init__(self, plugins: Iterable[object] = (), *, installed: bool = True) -> None:
        self.offers: dict[str, dict[str, Offer]] = {kind: {} for kind in HOOKS}
        self.problems: list[str] = []
        self.revision = 0  # rises with each change
        self._installed = installed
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
        self.revision += 1

    def add(self, kind: str, name: str, plugin: Any) -> None:
        """Offer one factory, class or ready object. Adding a name again replaces it, as rerunning a cell would."""
        if kind not in HOOKS:
            raise PluginError(f"There is no kind of plugin {kind!r}; the kinds are {', '.join(HOOKS)}.")
        if not (isinstance(name, str) and name):
            raise PluginError(f"A plugin's name is text, not {name!r}.")
        if kind == "reader" and not (name.startswith(".") and name == name.lower()):
            raise PluginError(f"A reader is named by its lower-case suffix, such as '.dat', not {name!r}.")
        if (earlier := self.offers[kind].get(name)) and earlier.provider != _BY_HAND:
            raise PluginError(f"{earlier.provider} already provides the {kind} {name!r}; choose another name.")
        self.offers[kind][name] = Offer(kind, name, _as_factory(kind, plugin), _BY_HAND, "")
        self.revision += 1

    def find(self, kind: str, name: str) -> Offer:
        if name not in self.offers[kind]:
            choices = ", ".join(sorted(self.offers[kind])) or "none"
            raise PluginError(" ".join([f"There is no {kind} {name!r}; the choices are {choices}.", *self.problems]))
        return self.offers[kind][name]

    def create(self, kind: str, name: str, setup: "Setup", shared: Inquiry | None = None) -> Any:
        """Start the plugin of this name. An option or stored weights that it leaves unused are an error.

        Plugins that share a name share their options. They get a `shared` inquiry, which the caller then checks.
        """
        offer, inquiry, loaded = self.find(kind, name), shared or Inquiry(), set[str]()
        given = dict(setup.options)
        seed: Any = given.pop(SEED_OPTION, setup.untrained_seed)
        if not (seed is None or (isinstance(seed, int | Integral) and 0 <= int(seed) < 2**63)):
            raise InputError(f"{name}.{SEED_OPTION} must be a whole number from 0, not {seed!r}.")
        seed = None if seed is None else int(seed)
        options = WatchedOptions(given, inquiry)
        kept_for_later = weakref.ref(options)
        stage = self._started(offer, replace(setup, options=options, untrained_seed=seed, loaded=loaded))
        del options
        if not callable(getattr(stage, _METHODS[kind], None)):
            raise PluginError(f"The {kind} {name!r} of {offer.provider} has no method {_METHODS[kind]}().")
        has_network = bool(loaded) or hasattr(stage, "network")
        inquiry.has_network |= has_network
        inquiry.kept_for_later |= kept_for_later() is not None
        if not shared:
            inquiry.check(name, setup.options)
        stored = setup.model and setup.model / f"{offer.name}.safetensors"
        if stored and has_network and offer.name not in loaded and stored.exists():
            asked = f"asks load_network for {', '.join(map(repr, sorted(loaded)))}" if loaded else "does not load them"
            raise ModelError(
                f"The weights {stored} would go unused: the {kind} {name!r} {asked}. "
                "Build its network with load_network(build, setup.name, setup)."
            )
        if seed is None:
            setup.loaded.update(loaded or [offer.name])
        return stage

    def options_of(self, kind: str, name: str, setup: "Setup") -> list[list[str]]:
        """The name, values, default and meaning of each option that the plugin asks for as it starts."""
        inquiry = Inquiry()
        try:
            self.create(kind, name, setup, inquiry)
        except ModalError:  # it may need an option or a model to go on
            if not inquiry.rows():
                raise
        return inquiry.rows()

    def _started(self, offer: Offer, setup: "Setup") -> Any:
        try:
            factory = pkgutil.resolve_name(offer.factory) if isinstance(offer.factory, str) else offer.factory
            if isinstance(factory, type) and _takes_nothing(factory):
                return factory()
            return factory(replace(setup, name=offer.name, registry=self))
        except ModalError:
            raise
        except Exception as error:
            raise PluginError(
                f"The {offer.kind} {offer.name!r} of {offer.provider} could not start: {describe(error)}"
            ) from error

    def _load_installed(self) -> None:
        points = [(point.dist.name if point.dist else point.name, point) for point in entry_points(group="modalfw")]
        for provider, point in sorted(points, key=lambda item: (item[0] != "modalfw", item[0], item[1].name)):
            try:
                self.register(point.load(), provider, point.dist.version if point.dist else "")
            except PluginError as error:
                self.problems.append(str(error))
            except (Exception, SystemExit) as error:
                self.problems.append(f"The plugin {provider!r} ({point.value}) failed to load: {describe(error)}")
        for named in self.offers.values():
            named.update({name: replace(offer, installed=True) for name, offer in named.items()})

    def __getstate__(self) -> dict[str, Any]:
        """Another process finds its own installed plugins, and is sent the rest."""
        offers = [(kind, name, offer) for kind, named in self.offers.items() for name, offer in named.items()]
        sent = {(kind, name): pack(offer) for kind, name, offer in offers if not offer.installed}
        return {"installed": self._installed, "sent": sent}

    def __setstate__(self, state: dict[str, Any]) -> None:
        own = installed_plugins() if state["installed"] else Registry(installed=False)
        self.offers = {
            kind: {name: offer for name, offer in named.items() if offer.installed}
            for kind, named in own.offers.items()
        }
        self.problems, self.revision, self._installed = list(own.problems), 0, state["installed"]
        for (kind, name), packed in state["sent"].items():
            if packed is None:
                self.problems.append(f"The {kind} {name!r} cannot be pickled, so it was not sent to this process.")
                continue
            try:
                self.offers[kind][name] = unpack(packed)
            except Exception as error:
                self.problems.append(f"The {kind} {name!r} cannot be loaded in this process: {describe(error)}")


@cache
def installed_plugins() -> Registry:
    """The registry used when none is given."""
    return Registry()


def register(kind: str, name: str, plugin: Any) -> None:
    """Offer a plugin without installing it: `modalfw.register("decomposer", "mine", MyMethod)`.

    `plugin` is a factory or class that takes a `Setup`, a class that takes nothing, or a ready object.
    """
    installed_plugins().add(kind, name, plugin)


@contextmanager
def blamed(kind: str, name: str) -> Iterator[None]:
    """Put a plugin's name on anything unexpected that the block raises."""
    try:
        yield
    except (ModalError, MemoryError):
        raise
    except Exception as error:
        raise PluginError(f"The {kind} {name!r} failed: {describe(error)}") from error


def _as_factory(kind: str, plugin: Any) -> "Factory":
    if isinstance(plugin, type) or (isinstance(plugin, str) and ":" in plugin):
        return plugin
    if inspect.isroutine(plugin) or not hasattr(plugin, _METHODS[kind]):
        if not callable(plugin):
            raise PluginError(f"A {kind} needs a method {_METHODS[kind]}(), and a {type(plugin).__name__} has none.")
        return plugin
    return lambda setup: plugin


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
            if not isinstance(answer, Mapping) or not all(isinstance(name, str) for name in answer):
                raise PluginError(f"{hook} must return a mapping from names to factories")
            found += [(kind, name, _as_factory(kind, factory)) for name, factory in answer.items()]
    return found


@cache
def _takes_nothing(factory: type) -> bool:
    return not inspect.signature(factory).parameters
