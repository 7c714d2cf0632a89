"""Training the learned stages without labels.

`fit` does the whole job. To train several times on the same records, call `prepare` once and `train` for each run.
"""

from modalfw.training.examples import Examples, prepare
from modalfw.training.fitting import Fitted, fit
from modalfw.training.history import Epoch, History
from modalfw.training.loop import train
from modalfw.training.progress import Progress
from modalfw.training.settings import Settings

__all__ = ["Epoch", "Examples", "Fitted", "History", "Progress", "Settings", "fit", "prepare", "train"]
