"""Time histories in Universal Files (datasets 58 and 58b), with the file's own geometry if it has one."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from modalfw import InputError, Record
from modalfw.io import NODE_SETS, UniversalFile, check_size, from_sets
from modalfw.tables import SECONDS, Label, Waveform, listed, plain, waveform_arguments
from modalfw_plugins.readers.base import PickingReader

_TIME_RESPONSE, _GENERAL, _TIME_AXIS = 1, 0, 17
_REAL = (2, 4)
_QUANTITIES = {5: "temperature", 8: "length", 11: "velocity", 12: "acceleration", 17: "other", 18: "other", 19: "other"}
_QUANTITIES |= dict.fromkeys((2, 3, 9, 13, 15, 21), "load")  # stress, strain, forces and pressures
_COPIES = 4  # pyuff needs this many times the usual memory for the one set that it is parsing


class UffReader(PickingReader):
    def read(self, path: Path) -> dict[str, Any]:
        file = UniversalFile(path)
        functions = dict(file.sets([58], header_only=True))
        headers = {index: header for index, header in functions.items() if _is_time_history(header)}
        drawn = any(kind in NODE_SETS for kind in file.types)
        if not headers:
            hint = "; give a geometry with --geometry" if drawn else ""
            kinds = listed([str(kind) for kind in dict.fromkeys(file.types)])
            raise InputError(f"It holds no vibration record: none of its datasets ({kinds}) is a time history{hint}.")
        sizes = [header["num_pts"] for header in headers.values()]
        check_size(max(sum(sizes), _COPIES * max(sizes)))

        names, places = _names_and_places(list(headers.values()))
        waveforms = [
            replace(_waveform(file.read(index), name), place=place)
            for index, name, place in zip(headers, names, places, strict=True)
        ]
        skipped = len(functions) - len(headers)
        notes = [f"Passed over {skipped} functions that are no time histories."] if skipped else []
        arguments = waveform_arguments(waveforms, self.wanted, warnings=notes)
        for place, uses in Counter(filter(None, arguments["places"] or ())).most_common(1):
            if uses > 1 and self.wanted is None:
                raise InputError(f"It has {uses} time histories at {place}; pick those of one run with --channels.")
        if drawn:
            try:
                record = from_sets(file).put_on(Record(**arguments))
            except InputError as error:
                arguments["warnings"].append(f"Left out the file's own geometry. {error}")
            else:
                return record.arrays() | {"warnings": record.warnings}
        return arguments


def _is_time_history(header: dict[str, Any]) -> bool:
    kind = header.get("func_type")
    timed = kind == _TIME_RESPONSE or (kind == _GENERAL and header["abscissa_spec_data_type"] == _TIME_AXIS)
    return timed and header["ord_data_type"] in _REAL


def _names_and_places(headers: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """Channels are named by the first field that tells them all apart."""
    places = [_place(header.get("rsp_node"), header.get("rsp_dir")) for header in headers]
    if len(set(places)) == 1 < len(places):  # a writer's default
        places = [""] * len(places)
    titles, entities = ([_text(header.get(key)) for header in headers] for key in ("id1", "rsp_ent_name"))
    for names in (titles, places, entities) if len(headers) > 1 else (titles, entities, places):
        if all(names) and len(set(names)) == len(names):
            return names, places
    return places, places


def _place(node: Any, direction: Any) -> str:
    if not node or not direction or abs(direction) > 3:
        return ""
    return f"{node}{'+' if direction > 0 else '-'}{'XYZ'[abs(direction) - 1]}"


def _text(value: Any) -> str:
    text = str(value or "").strip()
    return "" if text.upper() == "NONE" else text


def _waveform(found: dict[str, Any], name: str) -> Waveform:
    count, values = found["num_pts"], found["data"]
    if len(values) < count:
        raise InputError(f"The time history {name!r} has {len(values)} of its {count} samples.")
    rotation = abs(found.get("rsp_dir") or 0) > 3
    quantity = "other" if rotation else _QUANTITIES.get(found["ordinate_spec_data_type"], "")
    label = Label(name, _text(found["ordinate_axis_units_lab"]), quantity)
    if quantity == "acceleration" and replace(label, stated="").quantity == "temperature":  # a writer's default
        label = replace(label, stated="")
    seconds = SECONDS.get(plain(_text(found["abscissa_axis_units_lab"])), 1.0)
    if not found["abscissa_spacing"]:
        return Waveform.stamped(label, values[:count], found["x"][:count] * seconds)
    if not found["abscissa_inc"] > 0:
        raise InputError(f"The time history {name!r} has a time step of {found['abscissa_inc']}.")
    fs = 1 / (found["abscissa_inc"] * seconds)
    return Waveform(label, values[:count], fs, offset_s=found["abscissa_min"] * seconds)
