"""A site's stored labels, sorted by what the live version has made of them."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from stream_app.engine.arrays import Hashes, Ints
from stream_app.engine.engine import Engine
from stream_app.engine.model.frame import Frame
from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.healing.record import Healing
from trainer.labels.contradictions import HeldBack, contradicting_parts
from trainer.labels.imports import Import
from trainer.labels.novelty import OlderScans
from trainer.labels.outliers import off_site, outliers
from trainer.labels.zone_contradictions import contradicting_zones
from trainer.surveys.kinds import without_coordinates
from trainer.surveys.overlap import NO_IDS, seen_ids
from trainer.surveys.survey import Survey
from trainer.training.holdout import groups_of

MOST_UNSEEN_SCANS = 20_000
"""The gate compares versions on at most this many, the most recent, which bounds its time."""


def joined(imports: Sequence[Import]) -> Survey | None:
    return Survey.joined([import_.survey for import_ in imports]) if imports else None


def ids_of(held_back: Iterable[HeldBack]) -> Hashes:
    return np.concatenate([NO_IDS, *(one.ids for one in held_back)])


def without(imports: Iterable[Import], ids: Hashes) -> list[Import]:
    masks = ((import_, ~np.isin(import_.survey.ids, ids)) for import_ in imports)
    return [import_.with_only(kept) for import_, kept in masks if kept.any()]


def groups_for(survey: Survey, frame: Frame, *, by_zone: bool) -> Ints:
    """By zone, labels may be of both kinds, and any coordinates are passed over."""
    return groups_of(without_coordinates(survey) if by_zone else survey, frame)


@dataclass(frozen=True)
class ScreenedLabels:
    frame: Frame
    older: Sequence[Import] = ()
    """What the live version has learned from."""
    newer: Sequence[Import] = ()
    """What it has not, and does not contradict."""
    held_back: Sequence[HeldBack] = ()
    accepted: Collection[str] = ()
    """The names of imports that a person has accepted."""
    renamed_zones: Mapping[str, str] = field(default_factory=dict)
    """Each zone's new name, which is empty if it was deleted or redrawn on purpose."""
    by_zone: bool = False
    """The live version has zones alone."""

    @classmethod
    def of(
        cls,
        imports: Sequence[Import],
        live: Engine,
        accepted: Collection[str] = (),
        renamed_zones: Mapping[str, str] | None = None,
        healing: Healing | None = None,
    ) -> Self:
        """`healing` is the live version's, without which new scans sound unlike the older ones."""
        frame, seen = live.manifest.frame, seen_ids(live.survey_arrays)
        by_zone, renamed = not live.manifest.has_coordinates, renamed_zones or {}
        usable, held_back = ([*imports], []) if by_zone else _on_site(imports, live)
        older, newer = [], []
        for import_ in usable:
            is_seen = np.isin(import_.survey.ids, seen)
            older += [import_.with_only(is_seen)] if is_seen.any() else []
            newer += [] if is_seen.all() else [import_.with_only(~is_seen)]
        known, newer = _as_learned(older, live, healing), without(newer, ids_of(held_back))
        if not by_zone:
            held_back += _zones_alone(imports, older)
        for import_ in (one for one in newer if one.name not in accepted):
            held_back += (
                contradicting_zones(import_, live, known, renamed)
                if by_zone
                else contradicting_parts(import_, live, known)
            )
        if not by_zone and (survey := joined(without(newer, ids_of(held_back)))):
            screenable = [import_ for import_ in usable if import_.name not in accepted]
            for is_outlier, why in outliers(survey, live, known):
                held_back += _single_scans(screenable, survey.ids[is_outlier], why)
        newer = without(newer, ids_of(held_back))
        return cls(frame, older, newer, held_back, accepted, renamed, by_zone)

    def unseen_by(self, candidate: Engine) -> Survey | None:
        """The most recent of the newer scans, in groups of which it has learned no part."""
        if (newer := joined(self.newer)) is None:
            return None
        group = groups_for(newer, self.frame, by_zone=self.by_zone)
        is_seen = np.isin(newer.ids, seen_ids(candidate.survey_arrays))
        scans = np.flatnonzero(~np.isin(group, group[is_seen]))
        recent = scans[
            np.nan_to_num(newer.time_s[scans]).argsort(kind="stable")[-MOST_UNSEEN_SCANS:]
        ]
        return newer.take(np.sort(recent)) if len(scans) else None

    def older_seen_by(self, candidate: Engine) -> Survey | None:
        if (older := joined(self.older)) is None:
            return None
        scans = np.flatnonzero(np.isin(older.ids, seen_ids(candidate.survey_arrays)))
        return older.take(scans) if len(scans) else None

    def is_accepted_for(self, candidate: Engine) -> bool:
        """It has learned from newer labels, and a person has accepted them all."""
        learned = seen_ids(candidate.survey_arrays)
        names = {
            import_.name for import_ in self.newer if np.isin(import_.survey.ids, learned).any()
        }
        return bool(names) and names.issubset(self.accepted)


def _as_learned(
    older: Sequence[Import], live: Engine, healing: Healing | None
) -> OlderScans | None:
    if (survey := joined(older)) is None:
        return None
    if healing:
        survey = healing.applied_to(survey)
    if not live.manifest.has_coordinates:
        survey = without_coordinates(survey)
    return OlderScans(survey, live.manifest.frame)


def _on_site(imports: Iterable[Import], live: Engine) -> tuple[list[Import], list[HeldBack]]:
    """The imports in the site's system, and what would make training fail, accepted or not."""
    usable, held_back = [], []
    placed = (one.with_only(one.survey.is_placed) for one in imports if one.survey.has_coordinates)
    for stored in placed:
        try:
            import_ = stored.in_frame(live.manifest.frame)
        except InputError:
            own = stored.survey.unit.name if stored.survey.unit else "degrees"
            why = f"the labels are in {own}, and the site is in {live.manifest.frame.system}"
            held_back.append(HeldBack(stored.name, stored.survey.ids, why))
            continue
        is_off, why = off_site(import_.survey, live)
        held_back += _single_scans([import_], import_.survey.ids[is_off], why)
        usable.append(import_)
    return usable, held_back


def _zones_alone(imports: Iterable[Import], older: Iterable[Import]) -> Iterator[HeldBack]:
    """On a site with coordinates. Those from before it had them are left out without a word."""
    trained_after = max((import_.added_at for import_ in older), default=None)
    for import_ in imports:
        ids = import_.survey.ids[~import_.survey.is_placed]
        if len(ids) and not (trained_after and import_.added_at <= trained_after):
            why = "the labels are zones alone, and this site needs coordinates"
            yield HeldBack(import_.name, ids, why, is_outlier=True)


def _single_scans(imports: Iterable[Import], ids: Hashes, why: str) -> Iterator[HeldBack]:
    for import_ in imports:
        if len(scans := np.flatnonzero(np.isin(import_.survey.ids, ids))):
            numbers = some_of([str(scan + 1) for scan in scans])
            which = f"scan {numbers} is" if len(scans) == 1 else f"scans {numbers} are"
            yield HeldBack(
                import_.name, import_.survey.ids[scans], f"{which} {why}", is_outlier=True
            )


def digest_of(imports: Sequence[Import], leaving_out: Hashes = NO_IDS) -> str:
    ids = np.concatenate([NO_IDS, *(import_.survey.ids for import_ in imports)])
    return hashlib.sha256(np.setdiff1d(ids, leaving_out).tobytes()).hexdigest()
