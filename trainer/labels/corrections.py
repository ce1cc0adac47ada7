"""Bringing stored scans up to date from the same scans given again.

A scan's id covers its readings and position. All else about it can be corrected.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from stream_app.engine.arrays import Ints, Mask
from stream_app.engine.inputs.readings import Readings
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
            is_match = given.ids[match] == old.ids
            readings, is_changed = _with_ages(old.readings, given.readings, match, is_match)
            changed: dict[str, Any] = {"readings": readings}
            for name in fields:
                was, now = getattr(old, name), getattr(given, name)[match]
                differs = is_match & _is_given(name, now) & (now != was)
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
    # An empty last name means deleted, and is not to be confused with labels that had no zone.
    followed = {was: now and later.get(now, now) for was, now in (earlier or {}).items()}
    return {**later, **followed}


def _with_ages(
    stored: Readings, given: Readings, match: Ints, is_match: Mask
) -> tuple[Readings, Mask]:
    """The stored readings with the given ones' ages, and which scans that has changed."""
    if given.age_s is None:
        return stored, np.zeros(len(stored), bool)
    # Scans with one id have the same readings, in the order of their names.
    was, now = stored.ages_or_zeros(), np.zeros_like(stored.dbm)
    now[is_match[stored.rows]] = given.take(match[is_match]).ages_or_zeros()
    has_ages, differs = (
        np.bincount(stored.rows, sign, len(stored)) > 0 for sign in (now > 0, now != was)
    )
    return replace(stored, age_s=np.where(has_ages[stored.rows], now, was)), has_ages & differs


def _is_given(name: str, values: np.ndarray) -> Mask:
    if name == "device":
        return ~np.array([*map(names_no_device, values)])
    return np.asarray(values != "" if values.dtype == object else ~np.isnan(values))
