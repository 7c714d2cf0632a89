"""The examples and the settings from which the shipped weights are trained."""

from modalfw import Engine
from modalfw.learning import Example
from modalfw.training import Examples, Settings
from modalfw_plugins.decomposers.set_transformer.examples import make_examples
from modalfw_plugins.decomposers.set_transformer.support import Support, confirmed, supported_modes
from modalfw_plugins.specimens import Specimen

# All chosen.
STRUCTURE_COUNT, EPOCHS = 4200, 14
_VIEWS, _VALIDATION_EVERY = 3, 19
_TWIN_SAMPLES, _TWIN_DAMPING = 24_000, 0.005


def structure_examples(engine: Engine, seed: int, index: int) -> list[Example]:
    specimen, teacher = Specimen(engine, seed, index), engine.stages["decomposer"].teacher
    own, other = specimen.twin(_TWIN_SAMPLES), specimen.twin(_TWIN_SAMPLES, damping=_TWIN_DAMPING)
    if not (own and other):
        return []
    known = confirmed(supported_modes(own, teacher, True), supported_modes(other, teacher, True).modes)
    if specimen.settings["structure"] == "noise":
        known = Support([], [])
    return [one for signals, _ in specimen.records() for one in make_examples(signals, known, specimen.rng, _VIEWS)]


def examples(engine: Engine, seed: int, count: int = STRUCTURE_COUNT) -> Examples:
    """Every kind of structure, load and logger that the simulator knows, and plain noise."""
    training: list[Example] = []
    validation: list[Example] = []
    for index in range(count):
        (training if index % _VALIDATION_EVERY else validation).extend(structure_examples(engine, seed, index))
    return Examples("decomposer", training, validation, f"{count} structures of seed {seed}", "")


def settings(seed: int) -> Settings:
    return Settings(
        EPOCHS, seed, batch_size=32, learning_rate=3e-3, half_life=EPOCHS / 5, weight_decay=0.05, from_scratch=True
    )
