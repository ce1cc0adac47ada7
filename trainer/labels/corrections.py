"""Bringing stored scans up to date from the same scans given again.

A scan's id covers its readings and position. All else about it can be corrected.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from stream_app.engine.arrays import Mask
from trainer.labels.imports import Import
from trainer.surveys.files.rows import names_no_device
from trainer.surveys.survey import Survey


@dataclass
class Correction:
    imports: list[Import] = field(default_factory=list)
    """Those that have changed, whole."""
    scans: int = 0
    changes_zones: bool = False
    renamed_zones: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Iterable[Import], given: Survey, fields: Sequence[str]) -> Self:
        """A field that `given` leaves blank changes nothing."""
        correction, (ids, first) = cls(), np.unique(given.ids, return_index=True)
        for import_ in stored:
            old = import_.survey
            match = first[ids.searchsorted(old.ids).clip(max=len(ids) - 1)]
            changed, is_changed = {}, np.zeros(len(old), bool)
            for name in fields:
                was, now = getattr(old, name), getattr(given, name)[match]
                differs = (given.ids[match] == old.ids) & _is_given(name, now) & (now != was)
                changed[name], is_changed = np.where(differs, now, was), is_changed | differs
                if name == "zone" and differs.any():
                    correction.changes_zones = True
                    correction.renamed_zones.update(zip(was[differs], now[differs], strict=True))
            if is_changed.any():
                correction.imports.append(replace(import_, survey=replace(old, **changed)))
                correction.scans += int(is_changed.sum())
        return correction


def chained(earlier: Mapping[str, str] | None, later: Mapping[str, str]) -> dict[str, str]:
    """Each zone's last name, after two rounds of renaming."""
    return {**later, **{was: later.get(now, now) for was, now in (earlier or {}).items()}}


def _is_given(name: str, values: np.ndarray) -> Mask:
    if name == "device":
        return ~np.array([*map(names_no_device, values)])
    return np.asarray(values != "" if values.dtype == object else ~np.isnan(values))
