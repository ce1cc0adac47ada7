"""Laying out the records that the compiled filters work on."""

from functools import cache
from inspect import get_annotations
from typing import Any

import numpy as np


class Fields:
    """A subclass only declares fields. Its objects are the rows of a NumPy record array."""

    @classmethod
    @cache
    def dtype(cls) -> np.dtype[np.void]:
        kinds = get_annotations(cls).items()
        fields = [
            (name, kind.dtype() if issubclass(kind, Fields) else kind) for name, kind in kinds
        ]
        return np.dtype((np.record, fields), align=True)

    @classmethod
    def zeros(cls, count: int) -> Any:  # noqa: ANN401
        return np.zeros(count, cls.dtype())
