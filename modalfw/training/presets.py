"""Presets: named choices of plugins, options and training settings, which plugins provide."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from modalfw.pipeline.model_folder import merged_options
from modalfw.registry import Registry, blamed, installed_plugins
from modalfw.stages import Setup
from modalfw.training.settings import Settings

_STAGES = ("cleaner", "imputer", "decomposer", "estimator", "shape_encoder", "population")


def resolve(
    preset: str | None, given: Mapping[str, Any], registry: Registry | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of `Engine` and those of `Settings`: what is `given`, and the preset's for the rest."""
    chosen, registry = dict(given), registry or given.get("registry") or installed_plugins()
    if preset is not None:
        provider = registry.create("preset", preset, Setup())
        with blamed("preset", preset):
            defaults = dict(provider.settings())
        if "half_life" in given:  # which a preset's steps would silently overrule
            defaults.pop("step_decay", None)
        chosen = defaults | chosen
        replaced = {defaults.get(stage) for stage in _STAGES} - {chosen.get(stage) for stage in _STAGES}
        options = {name: own for name, own in defaults.get("options", {}).items() if name not in replaced}
        chosen["options"] = merged_options(options, given.get("options") or {})
    if (
        isinstance(options := chosen.get("options", {}), Mapping) and options
    ):  # those of losses are no business of the engine
        of_losses = {name: own for name, own in options.items() if name in registry.offers["loss"]}
        chosen["loss_options"] = merged_options(of_losses, chosen.get("loss_options", {}))
        chosen["options"] = {name: own for name, own in options.items() if name not in of_losses}
        if not chosen["options"]:
            del chosen["options"]
    training = {field.name: chosen.pop(field.name) for field in fields(Settings) if field.name in chosen}
    return chosen, training
