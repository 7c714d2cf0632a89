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
