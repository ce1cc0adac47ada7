"""What is known of a live site, and of its prospects of healing. Each is fetched when needed."""

from dataclasses import dataclass
from functools import cached_property

from stream_app.registry import Fleet, Registry
from stream_app.registry.fixed_tag_errors import FixedTagReport
from stream_app.registry.fixed_tags import FixedTags
from stream_app.registry.retrainings import RetrainingRun, Retrainings
from stream_app.registry.sample import SampleSummary, SiteSamples
from stream_app.registry.schedule import NextRun, Schedule
from stream_app.settings import Settings
from trainer.releases.outcome import Outcome
from trainer.scoring.drift_report import DriftReport, of_workers

RECENT_DAYS = 7
"""Of drift: time for a change to be seen, believed and healed, with a weekend between."""


@dataclass(frozen=True)
class SiteProspects:
    settings: Settings
    site: str
    live: str

    @cached_property
    def drift(self) -> DriftReport:
        """Of the live version alone."""
        days = Fleet(self.settings).drift(self.site, RECENT_DAYS)
        own = {day: [one for one in days[day] if one.version == self.live] for day in days}
        return of_workers(own, self.live)

    @cached_property
    def fixed_tags(self) -> FixedTagReport:
        return FixedTags(self.settings).report(self.site)

    @cached_property
    def sample(self) -> SampleSummary:
        return SiteSamples(self.settings).summary(self.site)

    @cached_property
    def last_run(self) -> RetrainingRun | None:
        return next(iter(Retrainings(self.settings).runs(self.site)), None)

    @cached_property
    def next_run(self) -> NextRun | None:
        return Schedule(self.settings).announced(self.site)

    @cached_property
    def is_retraining(self) -> bool:
        return Retrainings(self.settings).latest(self.site)[0] is not None

    @cached_property
    def is_unsurveyed(self) -> bool:
        versions = Registry(self.settings).versions(self.site)
        return any(one.unsurveyed for one in versions if one.version == self.live)

    @cached_property
    def has_labels(self) -> bool:
        """Here, or on whatever machine last retrained it."""
        from trainer.labels.store import LabelStore  # noqa: PLC0415 - It loads Arrow.

        has_run = self.last_run and self.last_run.outcome != Outcome.FAILED
        is_stored = LabelStore(self.settings.labels_dir, self.site).has_imports
        return is_stored or bool(has_run and not self.is_unsurveyed)
