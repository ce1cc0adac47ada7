"""The status for a terminal, with the verdict last, where it stays on the screen."""

from collections.abc import Iterator

from schemas.times import datetime_of
from stream_app.text import local_time, printable, some_of
from trainer.commands.console import columns
from trainer.commands.drift_text import errors_table
from wayfix.status.facts import ServedSiteFacts, ShadowFacts, Status

SHADOW_OUTCOMES = {
    "same_cell": "on the same floor",
    "other_cell": "on another floor",
    "same_zone": "in the same zone",
    "other_zone": "in another zone",
    "other_status": "located by only one",
    "failed": "failed",
}


def describe_status(status: Status) -> str:
    verdict = [
        *(f"Warning: {warning}" for warning in status.warnings),
        *([f"Problem: {problem}" for problem in status.problems] or ["All is well."]),
    ]
    sections = _settings(status), _parts(status), _sites(status.sites), verdict
    texts = ("\n".join(map(printable, lines)) for lines in sections)
    return "\n\n".join(filter(None, texts))


def _settings(status: Status) -> Iterator[str]:
    yield "Settings, apart from defaults:" if status.given_settings else "Settings: the defaults"
    yield from (f"  {name}={status.settings[name]}" for name in status.given_settings)


def _parts(status: Status) -> Iterator[str]:
    kafka, settings = status.kafka, status.settings
    yield f"Kafka    {settings['WAYFIX_KAFKA']}" + " (cannot be used)" * bool(kafka.error)
    yield from (f"  {topic}: {described}" for topic, described in kafka.topics.items())
    yield f"Redis    {settings['WAYFIX_REDIS']}" + " (cannot be used)" * bool(status.redis.error)
    if not status.redis.error:
        yield f"Workers  {len(status.workers) or 'none'}"
        yield from (f"  {one.name}" + " (behind)" * one.is_behind for one in status.workers)
        yield f"APIs     {some_of([one.address for one in status.apis]) or 'none'}"
        databases = sorted({one.database for one in status.recorders})
        yield f"Recorded {'in ' + some_of(databases) if databases else 'nowhere'}"
    if kafka.lag is not None:
        yield f"Lag      {kafka.lag:,} scans"


def _sites(sites: list[ServedSiteFacts]) -> Iterator[str]:
    if sites:
        header = ["site", "live version", "workers", "day", "scans", "no_fix", "readings known"]
        yield from columns([*header, "to do"], map(_row, sites))
    yield from _fixed_tags(sites)
    yield from _retrainings(sites)
    yield from (_shadow(site.site, site.shadow) for site in sites if site.shadow)


def _row(site: ServedSiteFacts) -> list[object]:
    traffic = ["-"] * 4
    if drift := site.drift:
        known = "-" if drift.known_share is None else f"{drift.known_share:.0%}"
        traffic = [drift.period, f"{drift.scans:,}", f"{drift.no_fix_share:.0%}", known]
    live = site.live or ("retired" if site.retired else "none")
    live += " (unsurveyed)" * site.unsurveyed
    to_do = site.advice.action.replace("_", " ") if site.advice else "-"
    return [site.site, live, len(site.workers), *traffic, to_do]


def _fixed_tags(sites: list[ServedSiteFacts]) -> Iterator[str]:
    rows = [([one.site, tags.day], tags.errors) for one in sites if (tags := one.fixed_tags)]
    if rows:
        yield ""
        yield from errors_table(["fixed tags at", "day"], rows)


def _retrainings(sites: list[ServedSiteFacts]) -> Iterator[str]:
    rows = [
        [
            site.site,
            f"{_minute(run.ended_ms)}, {run.outcome}" if (run := site.last_run) else "-",
            _minute(site.next_run.at_ms) if site.next_run else "-",
        ]
        for site in sites
        if site.last_run or site.next_run
    ]
    if rows:
        yield ""
        yield from columns(["retraining of", "last", "next"], rows)


def _shadow(site: str, shadow: ShadowFacts) -> str:
    start = f"Site {site!r} is shadowed by {shadow.version}"
    if not shadow.scans:
        return f"{start}, which has had no scans yet."
    shares = [
        f"{shadow.outcomes[outcome] / shadow.scans:.1%} {words}"
        for outcome, words in SHADOW_OUTCOMES.items()
        if shadow.outcomes.get(outcome)
    ]
    if shadow.mean_distance_m is not None:
        shares.append(f"{shadow.mean_distance_m:.1f} m from the live version's answer on average")
    return f"{start}. Of {shadow.scans:,} scans: {', '.join(shares)}."


def _minute(time_ms: int) -> str:
    return local_time(datetime_of(time_ms), seconds=False)
