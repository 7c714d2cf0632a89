"""An engine's stages. Each starts once, when first asked for, in whichever thread or process asks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any

from modalfw.base.errors import ModelError, PluginError, describe
from modalfw.base.options import Inquiry
from modalfw.base.pickling import pack, unpack
from modalfw.pipeline.model_folder import Options, model_digests
from modalfw.registry import Registry
from modalfw.stages import Setup


class StageSet(Mapping[str, Any]):
    """The plugins' objects by kind.

    Started stages travel to another process as they are, weights included. The others, and any that cannot be
    pickled, are made there by their factories.
    """

    def __init__(self, registry: Registry, names: Mapping[str, str], options: Options, setup: Setup) -> None:
        self._registry, self._names, self._options = registry, names, options
        self._setup = setup
        self._versions = {kind: registry.find(kind, name).version for kind, name in names.items()}
        self.model_digests = setup.model and model_digests(setup.model)
        self._inquiries: dict[str, Inquiry] = defaultdict(Inquiry)
        self._started: dict[str, Any] = {}
        self._arrived: dict[str, bytes | None] | None = None  # what another process sent
        self._lock = RLock()

    @property
    def setup(self) -> Setup:
        return replace(self._setup, imputer=self["imputer"])

    def check_options_are_used(self, options: Options) -> None:
        """Refuse an option that no stage of its name asks for. This starts those that have options."""
        for kind, name in self._names.items():
            if name in self._options:
                self[kind]
        for name, given in options.items():
            self._inquiries[name].check(name, given)

    def check_model_is_used(self) -> None:
        """Refuse a model that no stage loads anything from. This starts them all."""
        for kind in self:
            self[kind]
        if self.model_digests and self._setup.loaded.isdisjoint(Path(file).stem for file in self.model_digests):
            raise ModelError(
                f"The model {self._setup.model} would go unused: it holds {', '.join(self.model_digests)}, "
                f"which none of {', '.join(self._names.values())} loads."
            )

    def __getitem__(self, kind: str) -> Any:
        if kind not in self._started:
            with self._lock:
                if kind not in self._started:
                    self._started[kind] = self._create(kind) if self._arrived is None else self._receive(kind)
        return self._started[kind]

    def __contains__(self, kind: object) -> bool:
        return kind in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def _create(self, kind: str) -> Any:
        name, setup = self._names[kind], self._setup if kind == "imputer" else self.setup
        return self._registry.create(
            kind, name, replace(setup, options=self._options.get(name, {})), self._inquiries[name]
        )

    def _receive(self, kind: str) -> Any:
        name, model = self._names[kind], self._setup.model
        offer = self._registry.offers[kind].get(name)
        if offer and offer.version != self._versions[kind]:
            raise PluginError(
                f"The {kind} {name!r} needs {offer.provider} {self._versions[kind]}, but a worker has {offer.version}."
            )
        if self._arrived and (packed := self._arrived.get(kind)):
            try:
                return unpack(packed)
            except Exception as error:
                raise PluginError(
                    f"The {kind} {name!r} cannot be loaded by a worker; install it there ({describe(error)})."
                ) from error
        if model and model_digests(model) != self.model_digests:
            raise ModelError(f"The weights in {model} are no longer those that the engine started with.")
        return self._create(kind)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            sent = (self._arrived or {}) | {kind: pack(stage) for kind, stage in self._started.items()}
        setup = replace(self._setup, model=self._setup.model and self._setup.model.absolute())
        return vars(self) | {"_setup": setup, "_started": {}, "_arrived": sent, "_lock": None, "_inquiries": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=RLock(), _inquiries=defaultdict(Inquiry))
