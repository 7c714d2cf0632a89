"""The plugin hooks, in pipeline order.

A plugin is a module or object with functions marked `@modalfw.hookimpl`, announced by an entry point in the group
`modalfw`. Each hook is called once, when plugins load, and returns `{name: factory}`. A factory is a class or
function that takes a `modalfw.Setup`, a class that takes nothing, or the text `module:Class`, which is imported only
when it is chosen. It returns a plain object, which the engine then calls directly, maybe from several threads.
A plugin may set `MODALFW_API = 1`; it is refused under any other version.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from modalfw.stages import Factory

API_VERSION = 1
hookspec = pluggy.HookspecMarker("modalfw")
hookimpl = pluggy.HookimplMarker("modalfw")


class Hooks:
    @hookspec
    def modalfw_readers(self) -> "Mapping[str, Factory] | None":
        """Readers, named by the lower-case suffix that they take, such as `.csv`.

        `read(path)` returns a dict of `Record` arguments, with `acceleration` [T,S] and, if the file states it, `fs`
        in Hz. It raises `InputError` for a file that it cannot use. A reader may also follow
        `modalfw.stages.Splitter`, so that `track --window` need not load its files whole.
        """

    @hookspec
    def modalfw_cleaners(self) -> "Mapping[str, Factory] | None":
        """Cleaners, which prepare a record for the other stages.

        `clean(record)` returns `Cleaned`: finite `Signals` [T,S] at the record's rate and length, which channels they
        hold, and a warning for each change. It raises `InputError` for a record that it cannot use.
        """

    @hookspec
    def modalfw_decomposers(self) -> "Mapping[str, Factory] | None":
        """Decomposers, which find the modes and their number.

        `decompose(signals)` takes cleaned `Signals` [T,S] and returns a `Decomposition`. Each `Mode` has a frequency
        in Hz, a damping ratio and a sensor shape [S], and may have a response [T] and a shape on all nodes [N,3].
        `Setup.imputer` is there for a decomposer that works on all nodes. To be trained by `modalfw fit`, the object
        also follows `modalfw.learning.Trainable`.
        """

    @hookspec
    def modalfw_estimators(self) -> "Mapping[str, Factory] | None":
        """Estimators, which have the last word on frequency, damping and their uncertainty.

        `estimate(signals, decomposition)` returns a new `Decomposition`. It keeps what was rejected before, and
        lists each mode that it drops as rejected or as a harmonic.
        """

    @hookspec
    def modalfw_imputers(self) -> "Mapping[str, Factory] | None":
        """Imputers, which spread per-sensor values over the structure's graph.

        `impute(geometry, values)` maps [K,S] to displacements [K,N,3], linearly. The K rows may be shapes or time
        samples. Restrained translations are zero, unless a sensor measures them.
        """

    @hookspec
    def modalfw_shape_encoders(self) -> "Mapping[str, Factory] | None":
        """Shape encoders, which give each mode its shape on all nodes. They run only on records with a geometry.

        `encode(geometry, modes, imputed)` takes the imputer's spread of the sensor shapes [M,N,3] and returns real
        shapes [M,N,3] of any scale. An encoder that shares a network with its decomposer finds that network's
        output in `Mode.shape`. It may follow `modalfw.learning.Trainable`, and `modalfw.stages.ShapeInferrer` to give
        each mode its `least_mac`.
        """

    @hookspec
    def modalfw_populations(self) -> "Mapping[str, Factory] | None":
        """Population stages, which learn what many records share. They run only with a model that `fit` wrote.

        `learn(members, workshop)` gets every `Member`, each identified alone, and returns named arrays for the model
        folder. `modalfw.weights.load_arrays` reads them when the stage starts again. `revise(member)` runs after the
        estimator, and returns a `Decomposition` whose modes have their `population_mode`, and a `Membership` or None.
        `modalfw.stages.Population` lists the optional methods.
        """

    @hookspec
    def modalfw_losses(self) -> "Mapping[str, Factory] | None":
        """Losses, which train the learned stages without labels.

        The object is called with a `modalfw.learning.Prediction` (shapes [B,N,P], responses [B,P,T], measured target
        [B,N,T]) and returns a differentiable scalar tensor. The prediction also holds what the stage knows of the rate,
        the frequencies, the damping and the geometry.
        """

    @hookspec
    def modalfw_presets(self) -> "Mapping[str, Factory] | None":
        """Presets for `modalfw fit --preset`.

        `settings()` returns a dict of arguments of `modalfw.Engine` and `modalfw.training.Settings`: plugins, their
        options and a training schedule. Whatever the user gives overrides them.
        """
