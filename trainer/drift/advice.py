"""Whether a site has changed, and what to do about it, for `wayfix drift` and `wayfix status`."""

import shlex
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel, Field

from schemas.times import datetime_of, now_ms
from stream_app.engine.drift.quorum import FEWEST_DAYS, FEWEST_DEVICES
from stream_app.engine.drift.summary import FEWEST_SCANS, MOST_DRIFT
from stream_app.registry.sample import SHORT_OF_MEMORY
from stream_app.text import local_time
from trainer.drift.fixed_tags import have_worsened
from trainer.drift.prospects import SiteProspects
from trainer.drift.report import DriftReport, Period
from trainer.releases.retraining.outcome import Outcome

MOST_NO_FIX_SHARE = 0.2
"""As in the alert WayfixNoFixRatioHigh."""
HOPELESS_SHARE = 0.9
"""Of scans unrecognised. The rest are too few to match to the survey."""
HARMLESS = "Readings that the model does not know do no harm by themselves."


class Action(StrEnum):
    NOTHING = "nothing"
    WAIT = "wait"
    RETRAIN = "retrain"
    ADD_LABELS = "add_labels"
    ADD_DEVICES = "add_devices"
    SURVEY = "survey"
    CHECK_DEVICES = "check_devices"
    CHECK_ANCHORS = "check_anchors"
    CHECK_TAGS = "check_tags"
    REPAIR = "repair"


class Advice(BaseModel):
    action: Action
    """The first thing to do."""
    text: str
    """All that there is to do, as sentences. They may name fixed tags."""
    signs: list[str] = Field(default_factory=list)
    """That the site has changed, as clauses."""

    def about(self, subject: str) -> str:
        signs = f" may have changed: {', and '.join(self.signs)}." if self.signs else ":"
        return f"{subject}{signs} {self.text}"


class Remedy(NamedTuple):
    action: Action
    text: str


def advise(drift: DriftReport, site: SiteProspects | None = None) -> Advice:
    """By the latest period with scans enough. Without a site, the periods are files."""
    periods = [one for one in drift.periods if one.scans >= FEWEST_SCANS] or drift.periods
    signs = [*_signs(periods[-1])] if periods else []
    remedies = [*_for_drift(periods, site)] if periods else []
    if site:
        if site.fixed_tags.tags and have_worsened(site.fixed_tags, site.swapped_on):
            signs.append("most of its fixed tags are placed badly")
            remedies = remedies or [_for_unexplained_errors(site)]
        remedies += [Remedy(Action.CHECK_TAGS, remark) for remark in site.fixed_tags.remarks]
        remedies = remedies or [*filter(None, [_for_failure(site)])]
    if not remedies:
        return Advice(action=Action.NOTHING, text=_why_nothing(drift))
    action = next((one.action for one in remedies if one.action is not Action.WAIT), Action.WAIT)
    return Advice(action=action, text=" ".join(one.text for one in remedies), signs=signs)


def _why_nothing(drift: DriftReport) -> str:
    if sum(one.scans for one in drift.periods) < FEWEST_SCANS:
        return "Nothing needs doing so far, but this version has had too few scans to tell."
    return "Nothing needs doing." + f" {HARMLESS}" * bool(drift.appeared)


def _signs(period: Period) -> Iterator[str]:
    shares = period.shares
    if _has_lost_signals(period):
        yield f"{shares.vanished:.0%} of its access points have vanished"
    if shares.unrecognised > MOST_DRIFT.unrecognised:
        yield f"{shares.unrecognised:.0%} of its latest scans hear too little that the model knows"
    elif _has_few_fixes(period):
        yield f"{period.no_fix_share:.0%} of its scans get no fix"
    if shares.anchors > MOST_DRIFT.anchors:
        yield f"{shares.anchors:.0%} of its ranging anchors are silent or have moved"


def _has_few_fixes(period: Period) -> bool:
    return period.scans >= FEWEST_SCANS and period.no_fix_share > MOST_NO_FIX_SHARE


def _has_lost_signals(period: Period) -> bool:
    return period.shares.vanished > MOST_DRIFT.vanished


def _for_drift(periods: Sequence[Period], site: SiteProspects | None) -> Iterator[Remedy]:
    latest = periods[-1]
    if latest.shares.unrecognised > HOPELESS_SHARE:
        text = "Too little is left to heal from. If those devices are at this site, survey again."
        yield Remedy(Action.SURVEY, text)
    elif _has_lost_signals(latest) and site:
        yield _obstacle(site) or _for_healing(site, periods)
    elif _has_lost_signals(latest):
        text = "Heal it from such scans, with `wayfix train SURVEY --recent SCANS --out MODEL`."
        yield Remedy(Action.RETRAIN, text)
    elif _has_few_fixes(latest) or latest.shares.unrecognised > MOST_DRIFT.unrecognised:
        yield Remedy(
            Action.CHECK_DEVICES,
            "Check that its devices name the right site, and stay where it was surveyed. If they"
            " do, survey again where they get no fix. Each position's `reason` says why.",
        )
    if latest.shares.anchors > MOST_DRIFT.anchors:
        yield Remedy(
            Action.CHECK_ANCHORS,
            "Check those anchors, since healing changes no ranges. Put each back, or correct its"
            " place on the plan or survey around it, and retrain.",
        )


def _obstacle(site: SiteProspects) -> Remedy | None:
    """What keeps any retraining from healing it."""
    if not site.has_labels and site.is_unsurveyed:
        text = "It has no survey to heal. Check its anchors, correct the plan, and retrain."
        return Remedy(Action.CHECK_ANCHORS, text)
    if not site.has_labels:
        return Remedy(
            Action.ADD_LABELS,
            "Healing needs the survey that the live version learned from. Add it with"
            f" {command('labels add SURVEY', site.site)}, and then run {_retrain(site)}.",
        )
    if site.sample.is_short_of_memory:
        return Remedy(Action.REPAIR, SHORT_OF_MEMORY)
    if not site.sample.scans:
        return Remedy(
            Action.REPAIR,
            "Workers have kept no scans to heal it from. Check that WAYFIX_SAMPLE_SCANS is not 0,"
            " or else survey again.",
        )
    if site.sample.devices < FEWEST_DEVICES:
        return Remedy(
            Action.ADD_DEVICES,
            f"Healing needs scans from {FEWEST_DEVICES} devices, and has them from"
            f" {site.sample.devices}. Have more devices go about the site, or else survey again.",
        )
    return _for_failure(site)


def _for_healing(site: SiteProspects, periods: Sequence[Period]) -> Remedy:
    if site.is_retraining:
        return Remedy(Action.WAIT, "That needs nothing from you: it is being retrained now.")
    unchanged = max((one.period for one in periods if not _has_lost_signals(one)), default="")
    changed_days = [one.period for one in periods if one.period > unchanged]
    said = ""
    if (run := site.last_run) and run.outcome in {Outcome.REFUSED, Outcome.NOTHING_NEW}:
        run_day = datetime_of(run.started_ms).date().isoformat()
        if sum(day < run_day for day in changed_days) >= FEWEST_DAYS:
            return Remedy(
                Action.SURVEY,
                f"Retraining has not healed it. {run.detail} Check that those access points are"
                " switched on, and otherwise survey again.",
            )
        said = f" The last retraining said: {run.detail}" * (run_day >= changed_days[0])
    if site.sample.days < FEWEST_DAYS or (unchanged and len(changed_days) < FEWEST_DAYS):
        why = f"since healing believes only what it has seen on {FEWEST_DAYS} days"
        then = "It should then heal by itself" if site.next_run else f"Then run {_retrain(site)}"
        return Remedy(Action.WAIT, f"Wait a day, {why}. {then}.")
    action, text = _for_next_run(site, "will try again" if said else "should heal it")
    return Remedy(action, text + said)


def _for_next_run(site: SiteProspects, outlook: str) -> Remedy:
    if not (next_run := site.next_run):
        return Remedy(Action.RETRAIN, f"Run {_retrain(site)}, which heals it from recent scans.")
    at = local_time(datetime_of(next_run.at_ms), seconds=False)
    when = f"at {at}" if next_run.at_ms > now_ms() else "which is due now"
    if next_run.waits_for_survey:
        return Remedy(
            Action.RETRAIN,
            f"The next retraining, {when}, is put off for a survey that is under way. When that is"
            " finished, press Train on the survey page, which heals the site too.",
        )
    return Remedy(
        Action.WAIT,
        f"That needs nothing from you: the next retraining, {when}, {outlook}. To do that"
        f" now, run {_retrain(site)}.",
    )


def _for_unexplained_errors(site: SiteProspects) -> Remedy:
    return Remedy(
        Action.SURVEY,
        f"If that began with the live version, run {command('rollback', site.site)}. Otherwise run"
        f" {_retrain(site)}, which relearns access points that have moved, and survey again if it"
        " finds none.",
    )


def _for_failure(site: SiteProspects) -> Remedy | None:
    if (run := site.last_run) and run.outcome == Outcome.FAILED and not site.is_retraining:
        text = f"Its last retraining failed. {run.detail} Put that right, and run {_retrain(site)}."
        return Remedy(Action.REPAIR, text)
    return None


def command(words: str, site: str) -> str:
    return f"`wayfix {words} --site {shlex.quote(site)}`"


def _retrain(site: SiteProspects) -> str:
    return command("retrain", site.site)
