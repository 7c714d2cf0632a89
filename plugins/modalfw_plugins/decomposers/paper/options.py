"""The plugin's options. The defaults are the published configuration."""

from dataclasses import dataclass
from typing import Literal

from modalfw import option

WIDTH = 128  # of the hidden layers, and the number of seeds
HEADS, HEAD_WIDTH, FEED_FORWARD = 4, 4, 256
SET2SET_STEPS, SET2SET_LAYERS = 2, 2
FIXED_SENSORS = 7  # that the variant without a GNN reads


@dataclass(frozen=True)
class Options:
    backend: Literal["torch", "dgl"] = option("torch", "dgl is the published library, and runs only on the CPU.")
    network: Literal["set-transformer", "set2set", "no-gnn"] = option("set-transformer", "The others are ablations.")
    modes: int = option(7, "P, the number of responses.", least=1, most=64)
    independence: bool = option(True, "Train with the two independence terms.")
    samples: int = option(2000, "Of the window, which are a node's features.", least=64, most=16384)
    rate_hz: float = option(200.0, "Of the window; it is low-passed at a tenth of this.", above=0)
