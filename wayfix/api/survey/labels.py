"""What the survey page does to a site's labels. Every method may wait for the disk or Redis."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import lru_cache

import numpy as np

from schemas.anchor import Anchor
from stream_app.engine.model.files import TRAINING_RECORD
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell, Manifest
from stream_app.errors import ConflictError, InputError
from stream_app.registry import Registry
from stream_app.registry.forgotten import ForgottenDevices
from stream_app.registry.plans import SitePlans
from stream_app.registry.retrainings import Retrainings
from stream_app.registry.site_plan import Edges, SitePlan
from stream_app.registry.walks import Walks
from stream_app.settings import Settings
from trainer.labels.imports import Import
from trainer.labels.store import LabelStore
from trainer.labels.walks import NAME_PREFIX, SOURCE, move_walks, walk_of, walks_on
from trainer.surveys.drawn import crs_of
from trainer.surveys.survey import Survey
from trainer.training.record import TrainingRecord
from wayfix.api.survey.coverage import Coverage, SiteAnchor, StoredWalk
from wayfix.api.survey.heard import HeardScan
from wayfix.api.survey.joining import JoinedWalk
from wayfix.api.survey.walk import Walk

LOCK_WAIT_S = 0.5
"""For the labels' lock: enough for another walk's write. A retraining holds it for minutes."""
MOST_REMEMBERED = 10_000
"""Writes of walks, so that one which has not changed is not written again."""
MOST_COVERAGES = 16
"""That are remembered: one for each open page."""


class SurveyLabels:
    def __init__(self, settings: Settings) -> None:
        self._root = settings.labels_dir
        self._registry, self._plans = Registry(settings), SitePlans(settings)
        self._walks, self._forgotten = Walks(settings), ForgottenDevices(settings)
        self._retrainings = Retrainings(settings)
        self._written: set[tuple[str, int, int]] = set()
        self._remembered_coverage = lru_cache(MOST_COVERAGES)(self._coverage)

    def record(
        self, site: str, walk_id: str, walk: Walk, heard: Sequence[HeardScan]
    ) -> tuple[JoinedWalk, bool]:
        """Makes the walk's import hold what its taps label. False if the labels are in use."""
        forgotten_ms = self._forgotten.until(walk.device_id)
        joined = JoinedWalk.of(walk, [scan for scan in heard if scan.arrived_ms > forgotten_ms])
        if walk.taps:
            self._walks.note_tap(site, walk.device_id, walk.taps[-1])
        store, name, digest = LabelStore(self._root, site), NAME_PREFIX + walk_id, joined.digest()
        changed_at = store.changed_at().get(name, 0)
        if (name, digest, changed_at) in self._written or not (changed_at or joined.labelled):
            return joined, True
        with suppress(ConflictError), store.locked(LOCK_WAIT_S):
            before = store.named(name)
            parts = [*filter(None, [_no_longer_heard(before, joined)])]
            parts += [Survey.of(scans)] if (scans := joined.labelled_scans()) else []
            store.put(name, SOURCE, Survey.joined(parts) if parts else None, before)
            self._retrainings.note_surveying(site)
            if len(self._written) >= MOST_REMEMBERED:
                self._written.clear()
            if parts:
                self._written.add((name, digest, store.changed_at()[name]))
            return joined, True
        return joined, False

    def delete_walk(self, site: str, walk_id: str) -> Coverage:
        with (store := LabelStore(self._root, site)).locked(LOCK_WAIT_S):
            store.put(name := NAME_PREFIX + walk_id, SOURCE, None, store.named(name))
        self._retrainings.note_surveying(site)
        return self.coverage(site, None)

    def coverage(self, site: str, without: str | None) -> Coverage:
        """Open pages ask again and again, and reading a large survey takes seconds."""
        files = LabelStore(self._root, site).changed_at()
        files.pop(f"{NAME_PREFIX}{without}", None)
        state = (
            frozenset(files.items()),
            self._plans.get(site).revision,
            self._registry.active(site),
        )
        return self._remembered_coverage(site, without, state)

    def _coverage(self, site: str, without: str | None, _state: Hashable) -> Coverage:
        stored = LabelStore(self._root, site).imports()
        imports = [one for one in stored if not without or walk_of(one) != without]
        version, live = self._live(site)
        frame = live.frame if live and live.has_coordinates else None
        plan = self._plans.get(site)
        coverage = Coverage.of([*_in_frame(imports, frame)], plan, frame)
        coverage.live, coverage.unsurveyed = version, bool(live and not live.is_surveyed)
        coverage.live_has_coordinates = live.has_coordinates if live else None
        anchors = plan.anchors_over(self._anchors_of(site, version) if version else ())
        coverage.anchors = [SiteAnchor(**dict(one), heard_as=one.canonical_name) for one in anchors]
        coverage.walks = [
            StoredWalk.of(walk, one.survey) for one in imports if (walk := walk_of(one))
        ]
        return coverage

    def change_plan(self, site: str, plan: SitePlan, renamed: Mapping[str, str]) -> SitePlan:
        """Labels follow a floor's image to its new edges, and a zone to its new name."""
        store, before, (_, live) = (
            LabelStore(self._root, site),
            self._plans.get(site),
            self._live(site),
        )
        if plan.on_earth != before.on_earth:
            crs_of(plan, live.frame if live else None)  # It refuses points that do not fit.
        moves = {cell: edges for cell, edges in _moves(before, plan) if any(walks_on(store, cell))}
        if live and live.has_coordinates and (learned := moves.keys() & live.cells):
            raise ConflictError(
                f"The live version has learned {min(learned)} at its present scale. To change that,"
                " run `wayfix retire`, change it, and train again. The walks are kept."
            )
        with store.locked(LOCK_WAIT_S) if moves or renamed else nullcontext():
            stored = self._plans.put(site, plan)
            if stored.revision == before.revision + 1:
                for cell, (old, new) in moves.items():
                    move_walks(store, cell, old, new)
            for old_name, new_name in renamed.items():
                store.rename_zone(old_name, new_name)
        trained = {"zones", "anchors", "on_earth"}
        if moves or plan.model_dump(include=trained) != before.model_dump(include=trained):
            self._retrainings.note_surveying(site)
        return stored

    def _anchors_of(self, site: str, version: str) -> list[Anchor]:
        record = self._registry.file(site, version, TRAINING_RECORD)
        return TrainingRecord.model_validate_json(record or b"{}").anchors

    def _live(self, site: str) -> tuple[str | None, Manifest | None]:
        version = self._registry.active(site)
        return version, self._registry.manifest(site, version) if version else None


def _no_longer_heard(stored: Import | None, joined: JoinedWalk) -> Survey | None:
    """Stored labels outlast their scans in Kafka, unless their taps are undone."""
    if not stored:
        return None
    first_ms = joined.scans[0].time_ms if joined.scans else np.inf
    times_ms = np.round(stored.survey.time_s * 1000).astype(np.int64).tolist()
    kept = [time < first_ms and bool(joined.walk.placing_at(time)) for time in times_ms]
    return stored.survey.take(np.flatnonzero(kept)) if any(kept) else None


def _in_frame(imports: Sequence[Import], frame: Frame | None) -> Iterator[Survey]:
    for import_ in imports:
        with suppress(InputError):  # Retraining holds it back too, and says why.
            yield import_.survey.in_frame(frame) if frame else import_.survey


def _moves(before: SitePlan, after: SitePlan) -> Iterator[tuple[Cell, tuple[Edges, Edges]]]:
    earlier = {floor.cell: floor for floor in before.floors}
    for new in after.floors:
        old = earlier.get(new.cell)
        if old and old.image == new.image and old.edges and new.edges and old.edges != new.edges:
            yield new.cell, (old.edges, new.edges)
