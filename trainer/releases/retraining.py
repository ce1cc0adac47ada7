"""From new labels to a live version, by steps that each may stop it."""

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
from trainer.labels import intake
from trainer.labels.contradictions import HeldBack
from trainer.labels.imports import Import
from trainer.labels.imputation import with_imputed_changes
from trainer.labels.screening import ScreenedLabels, digest_of, ids_of, joined, without
from trainer.labels.store import LabelStore
from trainer.labels.walks import as_surveys
from trainer.releases.gate import Verdict, pass_gate, standing_refusal
from trainer.releases.gate_scans import set_aside
from trainer.releases.outcome import Outcome
from trainer.releases.progress import ReportedProgress
from trainer.releases.result import RetrainingResult
from trainer.releases.site_facts import digest_of_plan, first_facts, next_facts, redrawn_zones
from trainer.scoring.assessment import Assessment
from trainer.scoring.report import report_files
from trainer.scoring.report.plans import DrawnPlans
from trainer.surveys.facts import SiteFacts
from trainer.surveys.kinds import of_one_kind
from trainer.surveys.mobility import warn_of_unheard
from trainer.surveys.overlap import NO_IDS, seen_ids
from trainer.surveys.survey import Survey
from trainer.training.job import Progress
from trainer.training.pipeline import train

log = logging.getLogger(__name__)


class NoLabelsError(InputError):
    pass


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

    def run(self, *, gathers: bool) -> RetrainingResult:
        def retrain() -> RetrainingResult:
            gather = intake.as_if_gathered if self.dry_run else intake.gathered
            labels = gather(self.store, self.settings) if gathers else intake.stored(self.store)
            is_first = self.may_be_first and not Registry(self.settings).active(self.site)
            return self._first(labels.imports) if is_first else self._run(*labels)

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
        site, registry = self.site, Registry(self.settings)
        if not (imports := without(stored, self.store.held_back_ids())):
            raise NoLabelsError(f"Site {site!r} has no labels: survey it first.")
        model = self._trained([one.survey for one in imports], first_facts(self._plan, self.denied))
        engine, version = Engine(model, self.settings.device), model.version
        result = RetrainingResult(
            outcome=Outcome.PROMOTED,
            site=site,
            detail=f"Version {version} {self._goes} live, as the site's first.",
            dry_run=self.dry_run,
            candidate=version,
            new_scans=sum(len(one.survey) for one in imports),
        )
        if refusal := standing_refusal(registry, site, version):
            result.outcome, result.detail = Outcome.REFUSED, refusal.refusal(version)
            return result
        result.assessment = Assessment.of(model, engine=engine, plan=self._plan)
        if not self.dry_run:
            registry.publish(site, model)
            registry.activate(site, version, None, "trained from the site's labels")
            digests = f"{self._digest(stored)} {self._digest(imports)}"
            self.store.note_run(digests, self.store.held_back_ids(), promoted=True)
        return result

    @property
    def _goes(self) -> str:
        return "would go" if self.dry_run else "is"

    def _digest(self, imports: Sequence[Import], leaving_out: Hashes = NO_IDS) -> str:
        return digest_of(imports, leaving_out) + digest_of_plan(self._plan)

    def _run(self, imports: Sequence[Import], rezoned: dict[str, str] | None) -> RetrainingResult:
        site, live = self.site, Registry(self.settings).fetch_live(self.site)
        if unknown := set(self.accepted) - {import_.name for import_ in imports}:
            raise InputError(f"Site {site!r} has no import called {min(unknown)!r}.")
        has_lost_labels = self._require_labels(live, imports)
        live_engine = Engine(live, self.settings.device)
        result = RetrainingResult(
            outcome=Outcome.NOTHING_NEW,
            site=site,
            detail="",
            live=live.version,
            dry_run=self.dry_run,
            assessment=Assessment.of(live, engine=live_engine, plan=self._plan),
        )
        # Kept apart from the live version, or the next run would undo a rollback.
        last_all, _, last_trusted = self.store.last_run().partition(" ")
        is_asked = bool(self.accepted or self.denied) or rezoned != self.store.rezoned()
        if self._digest(imports) == last_all and not is_asked:
            result.detail = "No label has been added or removed since the last run."
            return result
        facts = next_facts(self._plan, live, self.denied)
        if (redrawn := redrawn_zones(facts, live)) is not None:
            rezoned = (rezoned or {}) | redrawn
        screened = ScreenedLabels.of(imports, live_engine, self.accepted, rezoned)
        held_back, trusted = (
            [*screened.held_back],
            self._digest(imports, ids_of(screened.held_back)),
        )
        if trusted != last_trusted or is_asked:
            zones = {zone for import_ in screened.older for zone in import_.survey.zone if zone}
            has_new_zones = rezoned is not None or not zones.issubset(live.manifest.zones)
            must_train = has_lost_labels or has_new_zones or bool(self.denied)
            held_back += self._improve(facts, live_engine, screened, result, must_train=must_train)
        result.held_back = [*map(str, held_back)]
        is_newly_held = not np.isin(ids_of(held_back), self.store.held_back_ids()).all()
        if result.outcome is Outcome.NOTHING_NEW and is_newly_held:
            result.outcome, result.detail = Outcome.REFUSED, "The new labels were held back."
        result.detail = result.detail or "There is no label that the last run did not have."
        if not self.dry_run:
            promoted = result.outcome is Outcome.PROMOTED
            digests = f"{self._digest(imports)} {trusted}"
            self.store.note_run(digests, ids_of(held_back), promoted=promoted)
        return result

    def _require_labels(self, live: Model, imports: Sequence[Import]) -> bool:
        """Whether some that the live version learned from have been removed on purpose."""
        seen, cure = seen_ids(live.survey_arrays()), "`wayfix labels add` or `replay --labels`"
        ids = [NO_IDS, *(import_.survey.ids for import_ in imports)]
        absent = np.setdiff1d(seen, np.concatenate(ids))
        missing = len(np.setdiff1d(absent, self.store.removed_ids()))
        if missing or not imports:
            kind = InputError if imports else NoLabelsError
            raise kind(
                f"{missing:,} of the {len(seen):,} scans that version {live.version} learned from"
                f" are not in {self.store.folder}, and were not removed on purpose: add its survey"
                f" with {cure}."
                if missing
                else f"Site {self.site!r} has no labels: add its survey with {cure}."
            )
        return len(absent) > 0

    def _improve(
        self,
        facts: SiteFacts,
        live: Engine,
        screened: ScreenedLabels,
        result: RetrainingResult,
        *,
        must_train: bool,
    ) -> list[HeldBack]:
        """Returns the imports that the gate blames for a greater error at older places."""
        manifest, newer = live.manifest, joined(screened.newer)
        result.new_scans = len(newer) if newer else 0
        for_gate = set_aside(newer, live) if newer else None
        if for_gate is None and not must_train:
            result.detail = (
                f"The {result.new_scans} new scans are from too few spots to learn and gate on."
                if newer
                else "The live version has learned from every label."
            )
            return []
        imports = sorted([*screened.older, *screened.newer], key=lambda import_: import_.added_at)
        if not (learned := without(imports, NO_IDS if for_gate is None else for_gate)):
            raise InputError("No label is left to learn from.")
        surveys = of_one_kind(
            [*as_surveys(learned)], facts.outlines, needs_coordinates=manifest.has_coordinates
        )
        survey = with_imputed_changes(surveys, manifest.frame)
        candidate = self._trained([survey], facts, manifest.recipe, manifest.seed)
        verdict = self._release(candidate, live, screened, result)
        return [
            HeldBack(import_.name, import_.survey.ids, verdict.forgetting[0])
            for import_ in screened.newer
            if verdict.forgetting and import_.name not in self.accepted
        ]

    def _trained(
        self,
        surveys: list[Survey],
        facts: SiteFacts,
        recipe: Recipe = Recipe.DEFAULT,
        seed: int = 0,
    ) -> Model:
        warn_of_unheard(self.denied, surveys)
        log.info("Training on %s scans.", f"{sum(map(len, surveys)):,}")
        device, progress = self.settings.device, self._progress
        model = train(surveys, recipe, seed=seed, facts=facts, device=device, progress=progress)
        progress.begin("Checking the new version")
        return model

    def _release(
        self, model: Model, live: Engine, screened: ScreenedLabels, result: RetrainingResult
    ) -> Verdict:
        site, version, registry = self.site, model.version, Registry(self.settings)
        candidate = Engine(model, self.settings.device)
        # Gated before it is published, so that no crash leaves a refused version unmarked.
        verdict = pass_gate(registry, site, candidate, live, screened, dry_run=self.dry_run)
        result.candidate, result.gate = version, verdict
        unseen = screened.unseen_by(candidate) if verdict.scans else None
        if not self.dry_run:
            drawn = DrawnPlans.of(self.settings, site)
            report = report_files(model, candidate, unseen, drawn) if unseen else None
            registry.publish(site, model, report)
        if verdict.objections:
            result.outcome = Outcome.REFUSED
            result.detail = verdict.refusal(version)
            return verdict
        result.assessment = Assessment.of(model, unseen, engine=candidate, plan=self._plan)
        if not self.dry_run:
            registry.activate(site, version, live.version, f"retrained; {verdict.summary()}")
        result.outcome = Outcome.PROMOTED
        result.detail = f"Version {version} {self._goes} live: {verdict.summary()}."
        return verdict
