"""Handing each alert over once. One counts as delivered only after its receiver has taken it, so none is lost."""

import json
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import InputError, cause_of
from modalfw.studies.tracking.alerts import Alert

DELIVERED = ".delivered"  # a line for each alert's id
_PATIENCE_S = 120  # chosen

Receiver = Callable[[Alert], object]


def start_deliveries(folder: Path, earlier: Callable[[], Iterable[Alert]]) -> None:
    """Before a run that has a receiver for the first time is changed: what has ended by now is not news."""
    if not (folder / DELIVERED).exists():
        with atomic_write(folder / DELIVERED) as file:
            file.write("".join(f"{alert.id}\n" for alert in earlier() if alert.state == "ended").encode())


def deliver(alerts_file: Path, receiver: Receiver) -> list[tuple[Alert, str]]:
    """Returns the alerts that were not taken, with the causes. The run is not locked, so a receiver may use it."""
    folder, failures = alerts_file.parent, []
    if not alerts_file.exists():
        return []
    with FileLock(folder / f"{DELIVERED}.lock"), (folder / DELIVERED).open("a+", encoding="utf-8") as log:
        log.seek(0)
        delivered = set(log.read().split())
        for stored in json.loads(alerts_file.read_bytes()):
            if stored.get("id") and stored["id"] not in delivered:  # an earlier release gave none
                alert = Alert(**stored | {"place": stored["place"] and tuple(stored["place"])})
                try:
                    receiver(alert)
                except Exception as error:
                    failures.append((alert, cause_of(error)))
                    if isinstance(error, TimeoutError):  # the rest would wait as long
                        break
                else:
                    print(alert.id, file=log, flush=True)
    return failures


def command_receiver(command: str) -> Receiver:
    """The system's shell runs the command just as it was typed. The alert reaches it only on its input, in ASCII."""
    if not command.strip():
        raise InputError("--on-alert needs a command.")

    def receive(alert: Alert) -> None:
        text = json.dumps(vars(alert)).encode() + b"\n"
        try:
            status = subprocess.run(command, shell=True, input=text, timeout=_PATIENCE_S, check=False).returncode
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"the command did not end within {_PATIENCE_S} s") from None
        if status:
            raise InputError(f"the command ended with status {status}")

    return receive
