"""The ops' own tests of values and gradients."""

from test_gradients import *  # noqa: F403
from test_values import *  # noqa: F403
