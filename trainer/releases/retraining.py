"""From new labels or anchors to a live version, by steps that each may stop it."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stream_app.engine.arrays import Hashes
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from stream_app.registry import Registry
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import SitePlan
from stream_app.settings import Settings
from trainer.healing.imputation import with_imputed_changes
from trainer.labels import intake
from trainer.labels.contradictions import HeldBack
from trainer.labels.imports import Import
from trainer.labels.screening import ScreenedLabels, ids_of, joined, without
from trainer.labels.store import LabelStore
from trainer.labels.walks import as_surveys
from trainer.releases.gate_scans import set_aside
from trainer.releases.outcome import Outcome
from trainer.releases.progress import ReportedProgress
from trainer.releases.release import LiveSite, Release
from trainer.releases.required_labels import NoLabelsError, require_labels
from trainer.releases.result import RetrainingResult
from trainer.releases.run_digests import RunDigests
from trainer.releases.site_facts import first_facts, has_other_anchors, next_facts, redrawn_zones
from trainer.scoring.assessment import Assessment
from trainer.surveys.facts import SiteFacts
from trainer.surveys.kinds import of_one_kind
from trainer.surveys.mobility import warn_of_unheard
from trainer.surveys.overlap import NO_IDS, seen_ids
from trainer.surveys.survey import Survey
from trainer.training.job import Progress
from trainer.training.pipeline import train

log = logging.getLogger(__name__)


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
            return self._progress.of(retrain)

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
        result = self._release.of(self._trained(surveys, facts), None)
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
        is_asked = bool(self.accepted or self.denied) or rezoned != self.store.rezoned()
        if RunDigests.of(imports, self._plan).of_all == last.of_all and not is_asked:
            result = self._nothing_new("No label or anchor has changed since the last run.")
            if earlier := self._progress.earlier:
                result.assessment = earlier.assessment_of(live.version)
            return self._beside(live, None, result)

        facts = next_facts(self._plan, live, self.denied)
        engine = Engine(live, self.settings.device)
        if (redrawn := redrawn_zones(facts, live)) is not None:
            rezoned = (rezoned or {}) | redrawn
        screened = ScreenedLabels.of(imports, engine, self.accepted, rezoned)
        digests = RunDigests.of(imports, self._plan, ids_of(screened.held_back))
        site = LiveSite(engine, screened, has_other_anchors(facts, live))
        result = self._nothing_new("There is no label that the last run did not have.")
        if digests.of_trusted != last.of_trusted or is_asked:
            zones = {zone for import_ in screened.older for zone in import_.survey.zone if zone}
            has_new_zones = rezoned is not None or not zones.issubset(live.manifest.zones)
            must_train = has_lost_labels or has_new_zones or site.is_replanned or bool(self.denied)
            result = self._improve(facts, site, must_train=must_train)

        held_back = [*screened.held_back, *self._blamed(site, result)]
        result.held_back = [*map(str, held_back)]
        is_newly_held = not np.isin(ids_of(held_back), self.store.held_back_ids()).all()
        if result.outcome is Outcome.NOTHING_NEW and is_newly_held:
            result.outcome, result.detail = Outcome.REFUSED, "The new labels were held back."
        if held_back and site.is_replanned and result.outcome is Outcome.PROMOTED:
            digests = RunDigests()  # A misplaced anchor may have been the cause: look again.
        self._note_run(digests, ids_of(held_back), result)
        return self._beside(live, engine, result)

    def _improve(self, facts: SiteFacts, live: LiveSite, *, must_train: bool) -> RetrainingResult:
        manifest, screened = live.engine.manifest, live.screened
        newer = joined(screened.newer)
        for_gate = set_aside(newer, live.engine) if newer else None
        if for_gate is None and not must_train:
            result = self._nothing_new(
                f"The {len(newer)} new scans are from too few spots to learn and gate on."
                if newer
                else "The live version has learned from every label and anchor."
            )
        else:
            imports = sorted([*screened.older, *screened.newer], key=lambda one: one.added_at)
            surveys = [*as_surveys(without(imports, NO_IDS if for_gate is None else for_gate))]
            if surveys:
                parts = of_one_kind(
                    surveys, facts.outlines, needs_coordinates=manifest.has_coordinates
                )
                surveys = [with_imputed_changes(parts, manifest.frame)]
            elif not facts.anchors:
                raise InputError("No label or anchor is left to learn from.")
            kept = sum(len(one.survey) for one in screened.older)
            if manifest.is_surveyed and 2 * kept > len(seen_ids(live.engine.survey_arrays)):
                facts = replace(facts, stays_surveyed=True)  # Placing anchors unsurveys nothing.
            model = self._trained(surveys, facts, manifest.recipe, manifest.seed)
            result = self._release.of(model, live)
        result.new_scans = len(newer) if newer else 0
        return result

    def _trained(
        self,
        surveys: list[Survey],
        facts: SiteFacts,
        recipe: Recipe = Recipe.DEFAULT,
        seed: int = 0,
    ) -> Model:
        warn_of_unheard(self.denied, surveys)
        if facts.anchors and surveys and not any(one.has_coordinates for one in surveys):
            log.warning("Leaving out the anchors, since the labels are zones alone.")
            facts = replace(facts, anchors=())
        anchors = f" and {len(facts.anchors):,} anchors" * bool(facts.anchors)
        log.info("Training on %s scans%s.", f"{sum(map(len, surveys)):,}", anchors)
        device, progress = self.settings.device, self._progress
        model = train(surveys, recipe, seed=seed, facts=facts, device=device, progress=progress)
        progress.begin("Checking the new version")
        return model

    def _blamed(self, live: LiveSite, result: RetrainingResult) -> list[HeldBack]:
        """The imports to blame for a greater error at older places, unless an anchor may be."""
        if live.is_replanned or not (result.gate and result.gate.forgetting):
            return []
        return [
            HeldBack(import_.name, import_.survey.ids, result.gate.forgetting[0])
            for import_ in live.screened.newer
            if import_.name not in self.accepted
        ]

    def _nothing_new(self, detail: str) -> RetrainingResult:
        return RetrainingResult(outcome=Outcome.NOTHING_NEW, site=self.site, detail=detail)

    def _beside(
        self, live: Model, engine: Engine | None, result: RetrainingResult
    ) -> RetrainingResult:
        """With the version that was live, which is assessed if nothing else has been."""
        result.live = live.version
        result.assessment = result.assessment or Assessment.of(live, engine=engine, plan=self._plan)
        return result

    def _note_run(self, digests: RunDigests, held_back: Hashes, result: RetrainingResult) -> None:
        if not self.dry_run:
            promoted = result.outcome is Outcome.PROMOTED
            self.store.note_run(" ".join(digests), held_back, promoted=promoted)
