"""The plugin contract, as code to run in a plugin's own tests.

`check_decomposer(MyMethod(Setup()))` runs every check and raises one `AssertionError` that names those that failed.
Each contract also lists its `checks`, so that each can be a test case of its own.
"""

from modalfw.testing import samples
from modalfw.testing.cleaners import check_cleaner
from modalfw.testing.contract import Contract
from modalfw.testing.decomposers import check_decomposer
from modalfw.testing.estimators import check_estimator
from modalfw.testing.learning import check_loss, check_trainable
from modalfw.testing.populations import check_population
from modalfw.testing.readers import check_reader
from modalfw.testing.scoreboard import Standing, score_decomposers
from modalfw.testing.shapes import check_imputer, check_shape_encoder

__all__ = [
    "Contract",
    "Standing",
    "check_cleaner",
    "check_decomposer",
    "check_estimator",
    "check_imputer",
    "check_loss",
    "check_population",
    "check_reader",
    "check_shape_encoder",
    "check_trainable",
    "samples",
    "score_decomposers",
]
