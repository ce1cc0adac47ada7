"""What a retraining's model learns from, and training it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from trainer.healing.record import HealedSurvey, Healing
from trainer.healing.steps import bridged
from trainer.labels.imports import Import
from trainer.labels.walks import as_surveys
from trainer.releases.gate.healing_difference import NetChanges
from trainer.releases.live_site import LiveSite
from trainer.releases.retraining.progress import ReportedProgress
from trainer.surveys.facts import SiteFacts
from trainer.surveys.kinds import of_one_kind
from trainer.surveys.mobility import warn_of_unheard
from trainer.surveys.overlap import seen_ids
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingSet:
    surveys: list[Survey]
    facts: SiteFacts
    healing: Healing = field(default_factory=Healing)
    """All that the surveys have been healed of."""
    recipe: Recipe = Recipe.DEFAULT
    seed: int = 0

    @classmethod
    def following(
        cls, live: LiveSite, imports: Sequence[Import], facts: SiteFacts, kept: Healing
    ) -> Self:
        """The labels as one survey that is up to date, or none, for the live version's recipe."""
        manifest = live.model.manifest
        if not (imports or facts.anchors):
            raise InputError("No label or anchor is left to learn from.")
        parts = [*map(kept.applied_to, as_surveys(sorted(imports, key=lambda one: one.added_at)))]
        # Labels that were taken before a healing and added after it would otherwise undo it.
        changes = NetChanges.of(kept.rounds)
        parts.sort(key=lambda part: changes.lead_of(part) >= 0)
        if parts:
            parts = of_one_kind(parts, facts.outlines, needs_coordinates=manifest.has_coordinates)
            parts = [bridged(parts, manifest.frame)]
        older = sum(len(one.survey) for one in live.screened.older)
        if manifest.is_surveyed and 2 * older > len(seen_ids(live.engine.survey_arrays)):
            facts = replace(facts, stays_surveyed=True)  # Placing anchors unsurveys nothing.
        return cls(parts, facts, kept, manifest.recipe, manifest.seed)

    def after(self, healed: HealedSurvey) -> Self:
        healing = self.healing.followed_by(self.surveys[0], healed)
        return replace(self, surveys=[healed.survey], healing=healing)

    def trained(
        self, newly_denied: Sequence[str], device: str, progress: ReportedProgress
    ) -> Model:
        surveys, facts = self.surveys, self.facts
        warn_of_unheard(newly_denied, surveys)
        if facts.anchors and surveys and not any(one.has_coordinates for one in surveys):
            log.warning("Leaving out the anchors, since the labels are zones alone.")
            facts = replace(facts, anchors=())
        anchors = f" and {len(facts.anchors):,} anchors" * bool(facts.anchors)
        log.info("Training on %s scans%s.", f"{sum(map(len, surveys)):,}", anchors)
        model = train(
            surveys,
            self.recipe,
            seed=self.seed,
            facts=facts,
            healing=self.healing,
            device=device,
            progress=progress,
        )
        progress.begin("Checking the new version")
        return model
