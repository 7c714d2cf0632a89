"""Presets: named choices of plugins, options and training settings, which plugins provide."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from modalfw.pipeline.model_folder import merged_options
from modalfw.registry import blamed, installed_plugins
from modalfw.stages import Setup
from modalfw.training.settings import Settings

_STAGES = ("imputer", "decomposer", "estimator", "shape_encoder")


def resolve(preset: str | None, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of `Engine` and those of `Settings`: what is `given`, and the preset's for the rest."""
    chosen = dict(given)
    if preset is not None:
        provider = (given.get("registry") or installed_plugins()).create("preset", preset, Setup())
        with blamed("preset", preset):
            defaults = dict(provider.settings())
        if "half_life" in given:  # which a preset's steps would silently overrule
            defaults.pop("step_decay", None)
        chosen = defaults | chosen
        replaced = {defaults.get(stage) for stage in _STAGES} - {chosen.get(stage) for stage in _STAGES}
        options = {name: own for name, own in defaults.get("options", {}).items() if name not in replaced}
        chosen["options"] = merged_options(options, given.get("options") or {})
    training = {field.name: chosen.pop(field.name) for field in fields(Settings) if field.name in chosen}
    return chosen, training
