"""From the facts to what is wrong and what to do. A problem means that answers are missing."""

from collections.abc import Iterator

from trainer.drift.advice import Action, command
from wayfix.status.facts import ServedSiteFacts, Status

LONGEST_WAIT_S = 60
"""For a scan. A rebalance, or the wait for a new site's model, takes under half of this."""


def with_advice(status: Status) -> Status:
    problems = [*status.mistyped, *_server_problems(status), *_process_problems(status)]
    warnings = []
    if status.redis.eviction_policy not in {None, "noeviction"}:
        warnings.append("Redis may evict parts of models: set its maxmemory-policy to noeviction.")
    if not (status.recorders or status.redis.error):
        warnings.append(
            "No recorder is running, so nothing says where a device is: start `wayfix recorder`."
        )
    for site in status.sites:
        problems += _site_problems(site) if status.workers else ()
        warnings += _site_warnings(site)
    return status.model_copy(update={"problems": problems, "warnings": warnings})


def _server_problems(status: Status) -> Iterator[str]:
    for error, variable in (status.kafka.error, "KAFKA"), (status.redis.error, "REDIS"):
        if error and error.startswith("Cannot"):
            yield f"{error} Start it, as `wayfix up` does, or check WAYFIX_{variable}."
        elif error:
            yield error


def _process_problems(status: Status) -> Iterator[str]:
    if status.redis.error:
        return
    has_model, waited_s = any(site.live for site in status.sites), status.kafka.waited_s or 0
    if not has_model:
        yield (
            "No site has a model: survey one at the API's /survey, or run `wayfix train`, then"
            " `wayfix publish MODEL --activate`."
        )
    if not status.workers:
        yield "No worker is running: start one with `wayfix serve`, or everything with `wayfix up`."
    elif has_model and waited_s > LONGEST_WAIT_S:
        yield (
            f"{status.kafka.lag:,} scans are waiting, some for {waited_s:,.0f} s. If that does not"
            " fall, look at the workers' logs, or start more with `wayfix serve` or"
            " `wayfix up --workers`."
        )
    for api in status.apis:
        yield from (f"API {api.name}: {problem}" for problem in api.problems)
    for recorder in status.recorders:
        yield from (f"Recorder {recorder.name}: {problem}" for problem in recorder.problems)
        if recorder.delay_s > LONGEST_WAIT_S and not recorder.problems:
            yield (
                f"Recorder {recorder.name} is {recorder.delay_s:,.0f} s behind. If that does not"
                " fall, start more of them, on PostgreSQL."
            )


def _site_problems(site: ServedSiteFacts) -> Iterator[str]:
    if site.live in site.refused:
        yield (
            f"Workers refuse the live version of site {site.site!r}. {site.refused[site.live]}"
            f" Publish it again, or run {command('rollback', site.site)}."
        )
    elif site.live and not site.workers:
        yield (
            f"No worker serves the live version of site {site.site!r}. Unless it is still loading,"
            " check the workers' WAYFIX_SITES and logs."
        )


def _site_warnings(site: ServedSiteFacts) -> Iterator[str]:
    name = f"Site {site.site!r}"
    if not (site.live or site.retired):
        versions = command("versions", site.site)
        yield f"{name} has no live version: pick one from {versions} to promote."
    if site.unsurveyed:
        yield (
            f"{name} is unsurveyed, so its positions are rough: survey it at the API's /survey, or"
            f" add labels and run {command('retrain', site.site)}."
        )
    if site.shadow and (why := site.refused.get(site.shadow.version)):
        yield f"{name} has a shadow that workers refuse. {why}"
    if (advice := site.advice) and advice.action is not Action.NOTHING:
        more = f" For more, see {command('drift', site.site)}."
        yield f"{advice.about(name)}{more * bool(advice.signs)}"
