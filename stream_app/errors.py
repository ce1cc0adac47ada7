"""Failures that a user can act on. Each message is one sentence, shown without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class WayfixError(Exception):
    pass


class InputError(WayfixError):
    """A file, option or setting cannot be used as given."""


class ConflictError(InputError):
    """What was asked clashes with what someone else has done, or is doing."""


class ModelError(WayfixError):
    """A model is missing, damaged or of another format, and must not serve."""


class ServerError(WayfixError):
    """Kafka, Redis or the database cannot be reached or started, or has refused."""


class NoDatabaseError(ServerError):
    """No recorder has made its tables yet."""


@contextmanager
def ungrouped_errors() -> Iterator[None]:
    """A task group wraps its tasks' errors, and a command shows only a bare one as a sentence."""
    try:
        yield
    except* WayfixError as errors:
        raise _first_of(errors) from None


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
