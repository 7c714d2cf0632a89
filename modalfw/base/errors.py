"""The errors that modalfw raises on purpose. Each message is one line that names the cause."""


class ModalError(Exception):
    """Base class of every modalfw error."""


class InputError(ModalError, ValueError):
    """A file, record, geometry or setting cannot be used."""


class PluginError(ModalError):
    """A plugin is unknown, ambiguous or broken, or broke its contract."""


class ClusterError(ModalError):
    """A cluster of workers or of training processes cannot be reached, or broke down."""


class ModelError(ModalError):
    """Stored weights are missing, damaged or do not fit their network."""


def describe(error: BaseException) -> str:
    """An unexpected error, in one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def cause_of(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory; use a shorter record or fewer channels."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return str(error) if isinstance(error, ModalError) else f"{type(error).__name__}: {error}"
