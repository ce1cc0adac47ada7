"""What Kafka, Redis and the running processes say of themselves."""

import asyncio
import time
from datetime import date

from pydantic import BaseModel, Field, computed_field

from stream_app.errors import ServerError
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.topics import describe_topics, require_topics
from stream_app.registry import (
    ApiStatus,
    RecorderStatus,
    Shadow,
    ShadowResults,
    WorkerStatus,
)
from stream_app.registry.fixed_tag_errors import TagErrors
from stream_app.registry.retrainings import RetrainingRun
from stream_app.registry.schedule import NextRun
from stream_app.settings import Settings
from stream_app.settings.fields import variable_of
from stream_app.settings.variables import in_force, mistyped_variables
from trainer.drift.advice import Advice, advise
from trainer.drift.prospects import SiteProspects, SiteStores
from trainer.drift.report import DriftReport, Period


class KafkaFacts(BaseModel):
    error: str | None = None
    topics: dict[str, str] = Field(default_factory=dict)
    lag: int | None = None
    """Records on the scans topic that the workers have not committed."""
    waited_s: float | None = None
    """The age of the oldest of those."""


class RedisFacts(BaseModel):
    error: str | None = None
    eviction_policy: str | None = None
    """Given only if Redis has a limit on memory."""


class ShadowFacts(BaseModel):
    version: str
    share: float
    scans: int
    outcomes: dict[str, int]
    mean_distance_m: float | None


class SiteDrift(Period):
    vanished: int
    appeared: int
    moved: int


class SiteTagErrors(BaseModel):
    day: date
    errors: TagErrors


class ServedSiteFacts(BaseModel):
    site: str
    live: str | None
    unsurveyed: bool = False
    """Whether the live version rests on anchors in place of a survey."""
    retired: bool
    workers: list[str]
    """Those that serve the live version."""
    refused: dict[str, str]
    """Why workers will not load a version, by version."""
    shadow: ShadowFacts | None
    drift: SiteDrift | None = None
    """Of the live version, on the last day of the past week that had scans."""
    fixed_tags: SiteTagErrors | None = None
    """On the last day that they were heard."""
    last_run: RetrainingRun | None = None
    next_run: NextRun | None = None
    advice: Advice | None = None


class Status(BaseModel):
    problems: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    kafka: KafkaFacts
    redis: RedisFacts = RedisFacts()
    workers: list[WorkerStatus] = Field(default_factory=list)
    apis: list[ApiStatus] = Field(default_factory=list)
    recorders: list[RecorderStatus] = Field(default_factory=list)
    sites: list[ServedSiteFacts] = Field(default_factory=list)
    settings: dict[str, object]
    given_settings: list[str]
    """The variables that are not at their defaults, whether a user or `wayfix up` set them."""
    mistyped: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.problems


def gather_status(settings: Settings) -> Status:
    status = Status(
        kafka=asyncio.run(_kafka(settings)),
        settings=in_force(settings),
        given_settings=sorted(map(variable_of, settings.model_fields_set)),
        mistyped=mistyped_variables(),
    )
    stores = SiteStores(settings)
    registry, fleet = stores.registry, stores.fleet
    try:
        status.workers, status.apis = fleet.running(WorkerStatus), fleet.running(ApiStatus)
        status.recorders = fleet.running(RecorderStatus)
        wanted, retired = registry.wanted(), registry.retired()
        status.sites = [
            _site(name, wanted.get(name, (None, None)), status.workers, retired)
            for name in registry.sites()
        ]
        for site in status.sites:
            if site.live:
                _add_prospects(site, SiteProspects(stores, site.site, site.live))
        status.redis = RedisFacts(eviction_policy=registry.eviction_policy())
    except ServerError as error:
        status.redis = RedisFacts(error=str(error))
    return status


async def _kafka(settings: Settings) -> KafkaFacts:
    facts = KafkaFacts()
    try:
        facts.topics = await describe_topics(settings)
        await require_topics(settings, settings.scans, settings.positions, settings.dead_letters)
        async with Backlog.of(settings, settings.scans, settings.consumer_group) as backlog:
            facts.lag = await backlog.size()
            if first := await anext(backlog.batches(), None):
                facts.waited_s = round(time.time() - min(one.timestamp for one in first) / 1000, 1)
    except ServerError as error:
        facts.error = str(error)
    return facts


def _site(
    name: str,
    wanted: tuple[str | None, Shadow | None],
    workers: list[WorkerStatus],
    retired: set[str],
) -> ServedSiteFacts:
    live, shadow = wanted
    own = {worker.name: worker.sites[name] for worker in workers if name in worker.sites}
    results = [
        one.shadow_results
        for one in own.values()
        if shadow and one.shadowing == shadow.version and one.shadow_results
    ]
    return ServedSiteFacts(
        site=name,
        live=live,
        retired=name in retired,
        workers=[worker for worker, one in own.items() if live and one.serving == live],
        refused={version: why for one in own.values() for version, why in one.refused.items()},
        shadow=_shadow(shadow, sum(results, ShadowResults())) if shadow else None,
    )


def _shadow(shadow: Shadow, results: ShadowResults) -> ShadowFacts:
    return ShadowFacts(
        **shadow._asdict(),
        scans=sum(results.outcomes.values()),
        outcomes=results.outcomes,
        mean_distance_m=results.distance_m / results.both_located if results.both_located else None,
    )


def _add_prospects(site: ServedSiteFacts, prospects: SiteProspects) -> None:
    site.unsurveyed, site.drift = prospects.is_unsurveyed, _drift(prospects.drift)
    site.last_run, site.next_run = prospects.last_run, prospects.next_run
    site.advice = advise(prospects.drift, prospects)
    if days := prospects.fixed_tags.days:
        site.fixed_tags = SiteTagErrors(day=max(days), errors=days[max(days)])


def _drift(report: DriftReport) -> SiteDrift | None:
    if not report.periods:
        return None
    changes = {name: len(getattr(report, name)) for name in ("vanished", "appeared", "moved")}
    return SiteDrift(**dict(report.periods[-1]), **changes)
