"""Failures that a user can act on. Each message is one sentence, shown without a traceback."""


class WayfixError(Exception):
    pass


class InputError(WayfixError):
    """A file, option or setting cannot be used as given."""


class ModelError(WayfixError):
    """A model is missing, damaged or of another format, and must not serve."""


class ServerError(WayfixError):
    """Kafka, Redis or the database cannot be reached or started, or has refused."""


class NoDatabaseError(ServerError):
    """No recorder has made its tables yet."""
