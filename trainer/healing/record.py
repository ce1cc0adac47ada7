"""All that has been healed so far, as a patch on the surveyed scans. A model carries its own."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from stream_app.engine.arrays import Floats, Hashes, Ints
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.files import Model
from trainer.healing.changes import AccessPointChanges
from trainer.surveys.overlap import NO_IDS
from trainer.surveys.survey import Survey

ROUNDS, PATCH = "healing.json", "healing.npz"
SILENCE_DBM = 0
"""In place of a reading that has been taken away. `Readings` leaves it out."""


class HealedSurvey(NamedTuple):
    survey: Survey
    changes: AccessPointChanges
    detail: str
    """A sentence on what was found."""
    since_day: int = 0
    """Recent scans from before it predate the change."""


class _SavedRounds(BaseModel):
    access_points: list[str]
    rounds: list[AccessPointChanges]


class _Patch(NamedTuple):
    """An entry for each reading that healing has set."""

    ids: Hashes
    """Of its surveyed scan."""
    columns: Ints
    dbm: Floats
    age_s: Floats

    @classmethod
    def of(cls, survey: Survey, names: AccessPoints) -> Self:
        """Every reading, of one scan for each id."""
        ids, first = np.unique(survey.ids, return_index=True)
        readings = survey.readings_for(names).take(first)
        return cls(ids[readings.rows], readings.columns, readings.dbm, readings.ages_or_zeros())

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, entries: Ints) -> Self:
        return type(self)(
            self.ids[entries], self.columns[entries], self.dbm[entries], self.age_s[entries]
        )

    def latest(self) -> Self:
        """The last entry for each reading, in order of scans."""
        order = np.lexsort([self.columns, self.ids])
        is_last = np.ones(len(order), bool)
        is_last[:-1] = (np.diff(self.ids[order]) != 0) | (np.diff(self.columns[order]) != 0)
        return self.take(order[is_last])

    def leading_to(self, after: Self) -> Self:
        """The entries that turn these readings into those."""
        both = self.joined(self._replace(dbm=np.full_like(self.dbm, SILENCE_DBM)), after).latest()
        was = self.joined(both._replace(dbm=np.full_like(both.dbm, SILENCE_DBM)), self).latest()
        return both.take(np.flatnonzero(both.dbm != was.dbm))


_NO_PATCH = _Patch._make(np.zeros(0, kind) for kind in (np.uint64, np.int64, np.single, np.single))


@dataclass(frozen=True)
class Healing:
    rounds: list[AccessPointChanges] = field(default_factory=list)
    _names: Sequence[str] = ()
    _patch: _Patch = _NO_PATCH
    recent_hashes: Hashes = field(default_factory=NO_IDS.copy)
    """Of the files' scans that it has just been healed by, on which no score is blind."""

    @classmethod
    def of(cls, model: Model) -> Self:
        if ROUNDS not in model.files:
            return cls()
        saved = _SavedRounds.model_validate_json(model.files[ROUNDS])
        return cls(
            saved.rounds, saved.access_points, _Patch(**np.load(io.BytesIO(model.files[PATCH])))
        )

    def __bool__(self) -> bool:
        return bool(self.rounds)

    @property
    def successors(self) -> dict[str, str]:
        """The latest name of each access point that has been replaced."""
        latest: dict[str, str] = {}
        for one in self.rounds:
            latest = {old: one.replaced.get(new, new) for old, new in latest.items()} | one.replaced
        return {old: new for old, new in latest.items() if old != new}

    def files(self) -> dict[str, bytes]:
        if not self:
            return {}
        np.savez_compressed(patch := io.BytesIO(), **self._patch._asdict())
        saved = _SavedRounds(access_points=[*self._names], rounds=self.rounds)
        return {ROUNDS: saved.model_dump_json().encode(), PATCH: patch.getvalue()}

    def applied_to(self, survey: Survey) -> Survey:
        """Its scans keep their ids, so those that have not been healed stay as they are."""
        if not np.isin(survey.ids, self._patch.ids).any():
            return survey
        names = AccessPoints.among([*self._names, *survey.access_points.names])
        entries = _Patch.joined(_Patch.of(survey, names), self._among(names, survey)).latest()
        ids, scan = np.unique(survey.ids, return_inverse=True)
        age_s = None if survey.readings.age_s is None else entries.age_s
        rows = ids.searchsorted(entries.ids)
        signals = Readings.normalised(len(ids), rows, entries.columns, entries.dbm, age_s)
        readings = signals.take(scan).with_ranges(survey.readings_for(names).ranges)
        healed = Survey.joined([replace(survey, access_points=names, readings=readings)])
        return replace(healed, notes=survey.notes)

    def followed_by(self, before: Survey, healed: HealedSurvey) -> "Healing":
        """It forgets the scans that are no longer in the survey."""
        if not healed.changes:
            return self
        after = healed.survey
        names = AccessPoints.among(
            [*self._names, *before.access_points.names, *after.access_points.names]
        )
        latest = _Patch.of(before, names).leading_to(_Patch.of(after, names))
        patch = _Patch.joined(self._among(names, before), latest).latest()
        return Healing([*self.rounds, healed.changes], names.names, patch)

    def _among(self, names: AccessPoints, survey: Survey) -> _Patch:
        patch = self._patch.take(np.flatnonzero(np.isin(self._patch.ids, survey.ids)))
        return patch._replace(columns=names.columns(self._names)[patch.columns])
