"""The order of a retraining's steps, each of which may stop it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stream_app.engine.arrays import Hashes
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.errors import InputError
from stream_app.registry import Registry
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import SitePlan
from stream_app.settings import Settings
from trainer.labels import intake
from trainer.labels.contradictions import HeldBack
from trainer.labels.imports import Import
from trainer.labels.screening import ids_of, without
from trainer.labels.store import LabelStore
from trainer.releases.live_site import LiveSite
from trainer.releases.retraining.improvement import Improvement
from trainer.releases.retraining.outcome import Outcome
from trainer.releases.retraining.progress import ReportedProgress
from trainer.releases.retraining.release import Release
from trainer.releases.retraining.required_labels import NoLabelsError, require_labels
from trainer.releases.retraining.result import RetrainingResult
from trainer.releases.retraining.run_digests import RunDigests
from trainer.releases.retraining.site_facts import (
    first_facts,
    has_other_anchors,
    next_facts,
    redrawn_zones,
)
from trainer.releases.retraining.site_healing import SiteHealing
from trainer.releases.retraining.training_sets import TrainingSet
from trainer.scoring.assessment import Assessment
from trainer.training.job import Progress


@dataclass(frozen=True)
class Retraining:
    settings: Settings
    site: str
    progress: Progress
    accepted: Collection[str] = ()
    """Imports that a person has accepted."""
    denied: Sequence[str] = ()
    dry_run: bool = False
    may_be_first: bool = False
    """Whether a site with no live version gets one."""
    heals: bool | None = None
    """If true, even of changes that were refused or rolled back."""
    from_labels: bool = False
    """Whether what has been healed so far is dropped."""

    @cached_property
    def store(self) -> LabelStore:
        return LabelStore(self.settings.labels_dir, self.site)

    @cached_property
    def _plan(self) -> SitePlan:
        return SitePlans(self.settings).get(self.site)

    @cached_property
    def _progress(self) -> ReportedProgress:
        return ReportedProgress(self.settings, self.site, self.progress)

    @cached_property
    def _release(self) -> Release:
        return Release(self.settings, self.site, self._plan, self.dry_run)

    def run(self, *, gathers: bool) -> RetrainingResult:
        def retrain() -> RetrainingResult:
            gather = intake.as_if_gathered if self.dry_run else intake.gathered
            labels = gather(self.store, self.settings) if gathers else intake.stored(self.store)
            is_first = self.may_be_first and not Registry(self.settings).active(self.site)
            result = self._first(labels.imports) if is_first else self._next(*labels)
            return result.model_copy(update={"dry_run": self.dry_run})

        if self.dry_run:
            return retrain()
        with self.store.locked():
            return self._progress.run(retrain)

    def run_each(self, sites: Iterable[str], *, gathers: bool) -> list[RetrainingResult]:
        """One site's failure stops no other, and a site with no labels yet is no failure."""
        results = []
        for site in sites:
            try:
                results.append(replace(self, site=site).run(gathers=gathers))
            except Exception as error:  # noqa: BLE001
                results.append(RetrainingResult.of_failure(site, error, dry_run=self.dry_run))
                if isinstance(error, NoLabelsError):
                    results[-1].outcome = Outcome.NOTHING_NEW
        return results

    def _first(self, stored: Sequence[Import]) -> RetrainingResult:
        """It learns from every label, since there is no version to compare it with."""
        held_back, facts = self.store.held_back_ids(), first_facts(self._plan, self.denied)
        surveys = [one.survey for one in without(stored, held_back)]
        if not (surveys or facts.anchors):
            raise NoLabelsError(
                f"Site {self.site!r} has no labels and no anchors: survey it first, or place those."
            )
        result = self._release.of(self._trained(TrainingSet(surveys, facts)), None)
        result.new_scans = sum(map(len, surveys))
        if result.outcome is Outcome.PROMOTED:
            self._note_run(RunDigests.of(stored, self._plan, held_back), held_back, result)
        return result

    def _next(self, imports: Sequence[Import], rezoned: dict[str, str] | None) -> RetrainingResult:
        live = Registry(self.settings).fetch_live(self.site)
        if unknown := set(self.accepted) - {import_.name for import_ in imports}:
            raise InputError(f"Site {self.site!r} has no import called {min(unknown)!r}.")
        has_lost_labels = require_labels(self.store, live, imports)
        last = RunDigests.of_last_run(self.store)
        is_asked = any(
            [self.accepted, self.denied, self.from_labels, rezoned != self.store.rezoned()]
        )
        if RunDigests.of(imports, self._plan).of_all == last.of_all and not is_asked:
            return self._with_same_labels(live, imports, last)

        facts = next_facts(self._plan, live, self.denied)
        if (redrawn := redrawn_zones(facts, live)) is not None:
            rezoned = (rezoned or {}) | redrawn
        site = LiveSite.of(
            live, Engine(live, self.settings.device), imports, self.accepted, rezoned
        )
        site = site._replace(is_replanned=has_other_anchors(facts, live))
        improvement = Improvement(site, self._healing(live), self._trained, self._release)
        screened, was_held = site.screened, self.store.held_back_ids()
        digests = RunDigests.of(imports, self._plan, ids_of(screened.held_back))
        result = self._nothing_new("There is no label that the last run did not have.")
        if digests.of_trusted != last.of_trusted or is_asked:
            zones = {zone for import_ in screened.older for zone in import_.survey.zone if zone}
            has_new_zones = rezoned is not None or not zones.issubset(live.manifest.zones)
            must_train = has_lost_labels or has_new_zones or site.is_replanned or bool(self.denied)
            result = improvement.by_labels(facts, must_train=must_train, afresh=self.from_labels)
        held_back = [*screened.held_back, *self._blamed(site, result)]
        if held_back and site.is_replanned and result.outcome is Outcome.PROMOTED:
            digests = RunDigests()  # A misplaced anchor may have been the cause: look again.
        if result.outcome is Outcome.NOTHING_NEW:
            result = improvement.by_healing(result, was_held)

        result.held_back = [*map(str, held_back)]
        if result.outcome is Outcome.NOTHING_NEW and not np.isin(ids_of(held_back), was_held).all():
            result.outcome, result.detail = Outcome.REFUSED, "The new labels were held back."
        self._note_run(digests, ids_of(held_back), result)
        return self._with_live_version(live, site.engine, result)

    def _with_same_labels(
        self, live: Model, imports: Sequence[Import], last: RunDigests
    ) -> RetrainingResult:
        result = self._nothing_new("No label or anchor has changed since the last run.")
        if not (healing := self._healing(live)).sample:
            return self._with_live_version(live, None, result.with_remark(healing.why_no_sample))
        site = LiveSite.of(
            live, Engine(live, self.settings.device), imports, (), self.store.rezoned()
        )
        held_back = self.store.held_back_ids()
        improvement = Improvement(site, healing, self._trained, self._release)
        result = improvement.by_healing(result, held_back)
        self._note_run(last, held_back, result)
        return self._with_live_version(live, site.engine, result)

    def _healing(self, live: Model) -> SiteHealing:
        return SiteHealing(self.settings, self.store, live, self.heals, self.dry_run)

    def _trained(self, labels: TrainingSet) -> Model:
        return labels.trained(self.denied, self.settings.device, self._progress)

    def _blamed(self, live: LiveSite, result: RetrainingResult) -> list[HeldBack]:
        """The imports to blame for a greater error at older places, if nothing else may be."""
        if live.is_replanned or self.from_labels or not (result.gate and result.gate.forgetting):
            return []
        return [
            HeldBack(import_.name, import_.survey.ids, result.gate.forgetting[0])
            for import_ in live.screened.newer
            if import_.name not in self.accepted
        ]

    def _nothing_new(self, detail: str) -> RetrainingResult:
        return RetrainingResult.of_nothing_new(self.site, detail)

    def _with_live_version(
        self, live: Model, engine: Engine | None, result: RetrainingResult
    ) -> RetrainingResult:
        """With the version that was live, which is assessed if nothing else has been."""
        result.live = live.version
        if not (result.assessment or result.candidate) and (earlier := self._progress.earlier):
            result.assessment = earlier.assessment_of(live.version)
        result.assessment = result.assessment or Assessment.of(live, engine=engine, plan=self._plan)
        return result

    def _note_run(self, digests: RunDigests, held_back: Hashes, result: RetrainingResult) -> None:
        if not self.dry_run:
            promoted = result.outcome is Outcome.PROMOTED
            if promoted and result.healed and len(held_back):
                digests = digests._replace(of_all="")  # The changes may have been the cause.
            self.store.note_run(" ".join(digests), held_back, promoted=promoted)
