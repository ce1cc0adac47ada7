"""From new labels to a live version, by steps that each may stop it."""

import logging
from collections.abc import Collection, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from stream_app.engine.arrays import Mask
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.errors import InputError, WayfixError
from stream_app.registry import Registry
from stream_app.settings import Settings
from trainer.labels import intake
from trainer.labels.contradictions import HeldBack
from trainer.labels.imports import Import
from trainer.labels.imputation import with_imputed_changes
from trainer.labels.screening import ScreenedLabels, digest_of, ids_of, joined, without
from trainer.labels.store import LabelStore
from trainer.releases.gate import Verdict, pass_gate
from trainer.releases.outcome import Outcome
from trainer.scoring.report import report_files
from trainer.surveys.facts import SiteFacts
from trainer.surveys.mobility import warn_of_unheard
from trainer.surveys.overlap import NO_IDS, seen_ids
from trainer.surveys.survey import Survey
from trainer.training.holdout import groups_of
from trainer.training.job import Progress
from trainer.training.pipeline import train
from trainer.training.record import TrainingRecord

log = logging.getLogger(__name__)

GATE_SHARE = 0.25
"""Of the new walks or spots,
which the candidate may not learn from so that the gate can use them."""
MOST_GATE_SCANS = 3000
"""More would sharpen the gate little, and are better learned from."""
FEWEST_GROUPS = 4
"""New walks or spots. With fewer, a quarter of them is less than one."""


class NoLabelsError(InputError):
    pass


class RetrainingResult(BaseModel):
    outcome: Outcome
    site: str
    detail: str
    dry_run: bool = False
    live: str | None = None
    """Before this run."""
    candidate: str | None = None
    new_scans: int = 0
    held_back: list[str] = Field(default_factory=list)
    gate: Verdict | None = None

    @classmethod
    def of_failure(cls, site: str, error: Exception, *, dry_run: bool) -> Self:
        detail = str(error) if isinstance(error, WayfixError | OSError) else repr(error)
        return cls(outcome=Outcome.FAILED, site=site, detail=detail, dry_run=dry_run)


@dataclass(frozen=True)
class Retraining:
    settings: Settings
    site: str
    progress: Progress
    accepted: Collection[str] = ()
    """Imports that a person has accepted."""
    denied: Sequence[str] = ()
    dry_run: bool = False

    @cached_property
    def store(self) -> LabelStore:
        return LabelStore(self.settings.labels_dir, self.site)

    def run(self, *, gathers: bool) -> RetrainingResult:
        with nullcontext() if self.dry_run else self.store.locked():
            gather = intake.as_if_gathered if self.dry_run else intake.gathered
            labels = gather(self.store, self.settings) if gathers else intake.stored(self.store)
            return self._run(*labels)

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

    def _run(self, imports: Sequence[Import], rezoned: dict[str, str] | None) -> RetrainingResult:
        site, live = self.site, Registry(self.settings).fetch_live(self.site)
        if unknown := set(self.accepted) - {import_.name for import_ in imports}:
            raise InputError(f"Site {site!r} has no import called {min(unknown)!r}.")
        has_lost_labels = self._require_labels(live, imports)
        result = RetrainingResult(
            outcome=Outcome.NOTHING_NEW,
            site=site,
            detail="",
            live=live.version,
            dry_run=self.dry_run,
        )
        # Kept apart from the live version, or the next run would undo a rollback.
        last_all, _, last_trusted = self.store.last_run().partition(" ")
        is_asked = bool(self.accepted or self.denied) or rezoned != self.store.rezoned()
        if digest_of(imports) == last_all and not is_asked:
            result.detail = "No label has been added or removed since the last run."
            return result
        live_engine = Engine(live, self.settings.device)
        screened = ScreenedLabels.of(imports, live_engine, self.accepted, rezoned)
        held_back, trusted = [*screened.held_back], digest_of(imports, ids_of(screened.held_back))
        if trusted != last_trusted or is_asked:
            zones = {zone for import_ in screened.older for zone in import_.survey.zone if zone}
            has_new_zones = rezoned is not None or not zones.issubset(live.manifest.zones)
            must_train = has_lost_labels or has_new_zones or bool(self.denied)
            held_back += self._improve(live, live_engine, screened, result, must_train=must_train)
        result.held_back = [*map(str, held_back)]
        is_newly_held = not np.isin(ids_of(held_back), self.store.held_back_ids()).all()
        if result.outcome is Outcome.NOTHING_NEW and is_newly_held:
            result.outcome, result.detail = Outcome.REFUSED, "The new labels were held back."
        result.detail = result.detail or "There is no label that the last run did not have."
        if not self.dry_run:
            promoted = result.outcome is Outcome.PROMOTED
            digests = f"{digest_of(imports)} {trusted}"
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
        live: Model,
        live_engine: Engine,
        screened: ScreenedLabels,
        result: RetrainingResult,
        *,
        must_train: bool,
    ) -> list[HeldBack]:
        """Returns the imports that the gate blames for a greater error at older places."""
        newer = joined(screened.newer)
        result.new_scans = len(newer) if newer else 0
        for_gate = newer.ids[_for_the_gate(newer, live)] if newer else NO_IDS
        if not (len(for_gate) or must_train):
            result.detail = (
                f"The {result.new_scans} new scans are from too few spots to learn and gate on."
                if newer
                else "The live version has learned from every label."
            )
            return []
        imports = sorted([*screened.older, *screened.newer], key=lambda import_: import_.added_at)
        candidate = self._trained(live, [import_.survey for import_ in without(imports, for_gate)])
        verdict = self._release(candidate, live_engine, screened, result)
        return [
            HeldBack(import_.name, import_.survey.ids, verdict.forgetting[0])
            for import_ in screened.newer
            if verdict.forgetting and import_.name not in self.accepted
        ]

    def _trained(self, live: Model, surveys: list[Survey]) -> Model:
        if not surveys:
            raise InputError("No label is left to learn from.")
        manifest, frame, record = live.manifest, live.manifest.frame, TrainingRecord.of(live)
        denied = sorted({*record.denied, *self.denied})
        warn_of_unheard(self.denied, surveys)
        log.info("Training on %s scans.", f"{sum(map(len, surveys)):,}")
        return train(
            [with_imputed_changes(surveys, frame)],
            manifest.recipe,
            seed=manifest.seed,
            facts=SiteFacts(frame.crs, denied, record.outlines, frame.unit and frame.unit.metres),
            device=self.settings.device,
            progress=self.progress,
        )

    def _release(
        self, model: Model, live_engine: Engine, screened: ScreenedLabels, result: RetrainingResult
    ) -> Verdict:
        site, version, registry = self.site, model.version, Registry(self.settings)
        candidate = Engine(model, self.settings.device)
        # Gated before it is published, so that no crash leaves a refused version unmarked.
        verdict = pass_gate(registry, site, candidate, live_engine, screened, dry_run=self.dry_run)
        result.candidate, result.gate = version, verdict
        if not self.dry_run:
            unseen = screened.unseen_by(candidate) if verdict.scans else None
            registry.publish(
                site, model, report_files(model, candidate, unseen) if unseen else None
            )
        if verdict.objections:
            result.outcome = Outcome.REFUSED
            result.detail = verdict.refusal(version)
            return verdict
        if not self.dry_run:
            registry.activate(site, version, live_engine.version, f"retrained; {verdict.summary()}")
        result.outcome = Outcome.PROMOTED
        result.detail = (
            f"Version {version} {'would go' if self.dry_run else 'is'} live: {verdict.summary()}."
        )
        return verdict


def _for_the_gate(newer: Survey, live: Model) -> Mask:
    """A quarter of each cell's groups, from its recent half: each cell is learned and tested."""
    group = groups_of(newer, live.manifest.frame)
    chosen = np.zeros(len(newer), bool)
    if group.max() + 1 < FEWEST_GROUPS:
        return chosen
    latest = np.zeros(group.max() + 1)
    np.maximum.at(latest, group, np.nan_to_num(newer.time_s))
    share = min(GATE_SHARE, MOST_GATE_SCANS / len(newer))
    rng = np.random.default_rng(live.manifest.seed)
    for cell in range(len(newer.cells)):
        groups = np.unique(group[newer.cell == cell])
        # Every other one of the latest, since a survey's last hour is all in one corner.
        recent = groups[np.lexsort([rng.random(len(groups)), latest[groups]])][::-1]
        count = min(len(groups) // 2, max(1, round(share * len(groups))))
        chosen |= np.isin(group, recent[: 2 * count : 2])
    return chosen if chosen.any() else group == latest.argmax()
