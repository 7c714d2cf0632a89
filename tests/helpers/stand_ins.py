"""Results with chosen modes, for tests of what is done with results."""

import numpy as np

from modalfw import Mode, Result


def stand_in(name, frequencies, shapes, channels="abcde", *, std=0.001, shape_std=0.01, geometry=None, **source):
    """`std` is that of the frequencies, relative to them."""
    modes = tuple(
        Mode(hz, 0.02, np.asarray(shape, complex), std * hz, 0.002, np.broadcast_to(shape_std, len(channels)), 20.0)
        for hz, shape in sorted(zip(frequencies, shapes, strict=True), key=lambda pair: pair[0])
    )
    described = {"name": name, "fs": 50.0, "samples": 30000, "channel_names": list(channels), "units": None}
    source = described | {"start_time": None, "temperature": None} | source
    return Result(modes, (), (), (), None, source, {}, geometry=geometry)
