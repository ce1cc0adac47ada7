"""What is known of a live site, and of its prospects of healing. Each is fetched when needed."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property

from stream_app.engine.drift.summary import Drift
from stream_app.registry import Fleet, Registry
from stream_app.registry.fixed_tag_errors import FixedTagReport
from stream_app.registry.fixed_tags import FixedTags
from stream_app.registry.retrainings import RetrainingRun, Retrainings
from stream_app.registry.sample import SampleSummary, SiteSamples
from stream_app.registry.schedule import NextRun, RetrainingSchedule
from stream_app.settings import Settings
from trainer.drift.report import DriftReport, of_workers
from trainer.releases.retraining.outcome import Outcome

RECENT_DAYS = 7
"""Of drift: time for a change to be seen, believed and healed, with a weekend between."""


class SiteStores:
    """Shared among sites, since each has a connection of its own."""

    def __init__(self, settings: Settings) -> None:
        self.registry, self.fleet = Registry(settings), Fleet(settings)
        self.fixed_tags, self.samples = FixedTags(settings), SiteSamples(settings)
        self.retrainings, self.schedule = Retrainings(settings), RetrainingSchedule(settings)
        self.labels_dir = settings.labels_dir


@dataclass(frozen=True)
class SiteProspects:
    stores: SiteStores
    site: str
    live: str
    fetched_drift: Mapping[date, list[Drift]] | None = None
    """Each day's, where the caller has it already."""

    @cached_property
    def drift(self) -> DriftReport:
        """Of the live version alone."""
        days = self.fetched_drift
        if days is None:
            days = self.stores.fleet.drift(self.site, RECENT_DAYS)
        today = datetime.now(UTC).date()
        own = {
            day: [one for one in parts if one.version == self.live]
            for day, parts in days.items()
            if (today - day).days < RECENT_DAYS
        }
        return of_workers(own, self.live)

    @cached_property
    def fixed_tags(self) -> FixedTagReport:
        return self.stores.fixed_tags.report(self.site)

    @cached_property
    def swapped_on(self) -> date | None:
        """The day in UTC on which the live version replaced another, if it did."""
        history = self.stores.registry.history(self.site)
        return history[-1].at.date() if history and history[-1].replaced else None

    @cached_property
    def sample(self) -> SampleSummary:
        return self.stores.samples.summary(self.site)

    @cached_property
    def last_run(self) -> RetrainingRun | None:
        return next(iter(self.stores.retrainings.runs(self.site)), None)

    @cached_property
    def next_run(self) -> NextRun | None:
        return self.stores.schedule.announced(self.site)

    @cached_property
    def is_retraining(self) -> bool:
        return self.stores.retrainings.latest(self.site)[0] is not None

    @cached_property
    def is_unsurveyed(self) -> bool:
        versions = self.stores.registry.versions(self.site)
        return any(one.unsurveyed for one in versions if one.version == self.live)

    @cached_property
    def has_labels(self) -> bool:
        """Here, or on whatever machine last retrained it."""
        from trainer.labels.store import LabelStore  # noqa: PLC0415 - It loads Arrow.

        has_run = self.last_run and self.last_run.outcome != Outcome.FAILED
        is_stored = LabelStore(self.stores.labels_dir, self.site).has_imports
        return is_stored or bool(has_run and not self.is_unsurveyed)
