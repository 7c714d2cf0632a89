"""A beam's modes as a result, and as the files of other tools."""

import numpy as np

from modalfw import Geometry, Mode, Result

SPAN = 20.0
HERTZ = np.array([2.0, 8.0, 18.0])
PLACES = np.array([2.0, 5.0, 9.0, 12.0, 16.0])


def sines(x, orders=(1, 2, 3)):
    return np.sin(np.outer(orders, x) * np.pi / SPAN)


def along_x(x):
    return np.outer(x, [1.0, 0, 0])


def vertical(values):
    return np.asarray(values)[..., None] * [0, 0, 1]


def result_of(hertz=HERTZ, shapes=None, x=PLACES, directions=None, numbers=None, names=None, placed=True, name="test"):
    """With a sensor on each node."""
    shapes = sines(x) if shapes is None else np.asarray(shapes)
    names = names or [f"a{sensor}" for sensor in range(shapes.shape[1])]
    edges = [[node, node + 1] for node in range(len(x) - 1)]
    geometry = placed and Geometry.checked(
        names, along_x(x), edges, None, range(len(x)), directions or ["z"] * len(x), None, numbers
    )
    modes = tuple(
        Mode(float(frequency), 0.02, shape, 0.002 * frequency, 0.002, np.full(len(shape), 0.01))
        for frequency, shape in zip(hertz, shapes, strict=True)
    )
    return Result(modes, (), (), (), None, {"name": name, "channel_names": names}, {}, geometry=geometry or None)


def dataset(kind, *lines):
    return "\n".join(["    -1", f"{kind:6d}", *lines, "    -1\n"])


def whole(*values):
    return "".join(f"{value:10d}" for value in values)


def reals(values, form="13.5E"):
    cells = [format(value, form) for value in values]
    return "\n".join("".join(cells[start : start + 6]) for start in range(0, len(cells), 6))


def write_uff(path, hertz, fields, numbers, positions=None, per_metre=None, kind=55, form="13.5E", quantity=8):
    """Complex fields are written as complex modes with 2 % damping. It adds to the file."""
    text = (
        dataset(164, f"{9:10d}{'own':20s}{2:10d}", reals([per_metre, 1, 1], "25.17E"), reals([0], "25.17E"))
        if per_metre
        else ""
    )
    if positions is not None:
        rows = zip(numbers, positions, strict=True)
        text += dataset(2411, *(f"{whole(n, 0, 0, 0)}\n{reals(at, '25.16E').replace('E', 'D')}" for n, at in rows))
    for mode, (frequency, field) in enumerate(zip(hertz, fields, strict=True), 1):
        turning, pole = np.iscomplexobj(field), 2 * np.pi * frequency * (-0.02 + 1j * np.sqrt(1 - 0.02**2))
        kinds = whole(1, 3 if turning else 2, 1 + field.shape[1] // 3, quantity, 5 if turning else 2, field.shape[1])
        if kind == 55:
            figures = [pole.real, pole.imag, 0, 0, 0, 0] if turning else [frequency, 1, 0, 0]
            head = [*["NONE"] * 5, kinds, whole(2, len(figures), 1, mode), reals(figures)]
        else:
            figures = [0, 0 if turning else frequency, 0, 1, 0, 0, pole.real * turning, pole.imag * turning, 0, 0, 0, 0]
            head = [
                whole(mode),
                "Mode",
                whole(1),
                *["NONE"] * 5,
                kinds,
                whole(1, 0, 1, 0, 1, mode, 0, 0),
                whole(0, 0),
                reals(figures),
            ]
        rows = zip(numbers, np.ascontiguousarray(field).view(float), strict=True)
        text += dataset(kind, *head, *(f"{whole(number)}\n{reals(row, form)}" for number, row in rows))
    with path.open("a") as file:
        file.write(text)
    return path


def write_beam(path, hertz=HERTZ, nodes=41, move=lambda positions: positions, **settings):
    x = np.linspace(0, SPAN, nodes)
    fields = vertical(sines(x, range(1, len(hertz) + 1)))
    return write_uff(path, hertz, fields, np.arange(nodes) + 1, move(along_x(x)), **settings)


def indices(comparison):
    return [(pair.first, pair.second) for pair in comparison.pairs]
