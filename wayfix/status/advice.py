"""From the facts to what is wrong and what to do. A problem means that answers are missing."""

import shlex
from collections.abc import Iterator

from wayfix.status.facts import ServedSiteFacts, Status

LONGEST_WAIT_S = 60
"""For a scan. A rebalance, or the wait for a new site's model, takes under half of this."""
FEWEST_SCANS = 100
"""In a day, below which a share means little."""
MOST_NO_FIX_SHARE = 0.2
"""As in the alert WayfixNoFixRatioHigh."""
LEAST_KNOWN_SHARE = 0.5
"""Of readings. Neighbours' networks and hotspots are seldom half of what a device hears."""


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
            " fall, look at the workers' logs, or start more with `wayfix serve`."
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
            f" Publish it again, or run {_command('rollback', site)}."
        )
    elif site.live and not site.workers:
        yield (
            f"No worker serves the live version of site {site.site!r}. Unless it is still loading,"
            " check the workers' WAYFIX_SITES and logs."
        )


def _site_warnings(site: ServedSiteFacts) -> Iterator[str]:
    name = f"Site {site.site!r}"
    if not (site.live or site.retired):
        yield f"{name} has no live version: pick one from {_command('versions', site)} to promote."
    if site.unsurveyed:
        yield (
            f"{name} is unsurveyed, so its positions are rough: survey it at the API's /survey, or"
            f" add labels and run {_command('retrain', site)}."
        )
    if site.shadow and (why := site.refused.get(site.shadow.version)):
        yield f"{name} has a shadow that workers refuse. {why}"
    if not (drift := site.drift) or drift.scans < FEWEST_SCANS:
        return
    signs = []
    if drift.no_fix_share > MOST_NO_FIX_SHARE:
        signs.append(f"{drift.no_fix_share:.0%} of its scans get no fix")
    if drift.known_share is not None and drift.known_share < LEAST_KNOWN_SHARE:
        signs.append(f"its model knows only {drift.known_share:.0%} of the readings")
    if drift.vanished:
        signs.append(f"{drift.vanished} of its access points have vanished")
    if drift.moved:
        signs.append(f"{drift.moved} of its ranging anchors seem to have moved")
    if signs:
        yield f"{name} may have changed: {', and '.join(signs)}. See {_command('drift', site)}."


def _command(name: str, site: ServedSiteFacts) -> str:
    return f"`wayfix {name} --site {shlex.quote(site.site)}`"
