"""A stage's files in a model folder: its best weights, its history, and the checkpoint that a run resumes from."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import InputError, ModelError, describe
from modalfw.training.history import History
from modalfw.weights import save_tensors, snapshot, weights_file

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class StageFiles:
    folder: Path
    name: str  # the plugin's

    @property
    def checkpoint(self) -> Path:
        return weights_file(self.folder / "checkpoints", self.name)

    @property
    def history(self) -> Path:
        return self.folder / f"{self.name}.history.json"

    def remove(self) -> None:
        for path in (weights_file(self.folder, self.name), self.history, self.checkpoint):
            path.unlink(missing_ok=True)

    def check_free(self, resume: bool) -> None:
        """Refuse to replace weights, unless they belong to the run that is being resumed."""
        if self.checkpoint.exists():
            if not resume:
                raise InputError(
                    f"{self.folder} already holds a run of {self.name!r}; continue it with --resume, "
                    "replace it with --overwrite, or choose another folder."
                )
        elif weights_file(self.folder, self.name).exists():
            raise InputError(
                f"{self.folder} already holds weights for {self.name!r}, with no checkpoint to resume from; "
                "replace them with --overwrite, or choose another folder."
            )

    def save(self, history: History, network: torch.nn.Module, optimizer: torch.optim.Optimizer, best: Tensors) -> None:
        """The checkpoint is one file, written first, so that a run killed at any point can resume."""
        groups = {"current": network.state_dict(), "best": best}
        groups |= {f"optimizer.{index}": state for index, state in optimizer.state_dict()["state"].items()}
        tensors = {f"{group}/{key}": value for group, state in groups.items() for key, value in state.items()}
        with atomic_write(self.checkpoint) as file:
            file.write(save(snapshot(tensors), metadata={"history": json.dumps(history.to_dict())}))
        self.publish(history, best)

    def publish(self, history: History, best: Tensors) -> None:
        save_tensors(best, self.folder, self.name)
        with atomic_write(self.history) as file:
            file.write(json.dumps(history.to_dict(), allow_nan=False, indent=1).encode() + b"\n")

    def restore(
        self, run: dict, network: torch.nn.Module, optimizer: torch.optim.Optimizer
    ) -> tuple[History, Tensors] | None:
        """Put the checkpoint's state into the network and the optimizer; return its history and best weights.

        None if there is nothing to go on from: no checkpoint, or an earlier stage has since been trained further.
        """
        if not self.checkpoint.exists():
            return None
        groups: dict[str, Tensors] = {}
        try:
            with safe_open(self.checkpoint, "pt") as stored:
                history = History.from_dict(json.loads(stored.metadata()["history"]))
                for name in stored.keys():  # noqa: SIM118 (not a dict)
                    group, key = name.split("/", 1)
                    groups.setdefault(group, {})[key] = stored.get_tensor(name).clone()
            if changed := [key for key in run if run[key] != history.run.get(key)]:
                if "upstream_digest" in changed:
                    return None
                then = (
                    f"{key}={history.run.get(key)}" if key != "records_digest" else "other records" for key in changed
                )
                raise InputError(f"Cannot resume the run in {self.folder}: it had {', '.join(then)}.")
            network.load_state_dict(groups.pop("current"))
            best = groups.pop("best")
            moments = {int(group.removeprefix("optimizer.")): state for group, state in groups.items()}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        except InputError:
            raise
        except (OSError, SafetensorError, RuntimeError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"Cannot resume from {self.checkpoint}: {describe(error)[:200]}") from error
        return history, best
