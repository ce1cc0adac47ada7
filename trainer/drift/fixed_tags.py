"""Whether a site's fixed tags show that its answers have got worse."""

from datetime import date

from stream_app.registry.fixed_tag_errors import FixedTagRecord, FixedTagReport

FEWEST_TAG_SCANS = 20
"""For a tag's day to count."""
MOST_GROWTH = 1.5
"""Of a tag's mean error, as in the alert WayfixFixedTagErrorHigh."""
LEAST_GROWTH_M = 1
"""An error at one spot varies by less from day to day, as people and doors move."""
LEAST_GOOD_SHARE = 0.5
"""Of its scans, where nine in ten should be within their radius and on the right floor or zone."""
HEARD_WITHIN_DAYS = 1
"""Of the site's last day, since a tag whose battery is flat says nothing of today."""


def have_worsened(report: FixedTagReport, swapped_on: date | None) -> bool:
    """Most have, of those in place. Each is compared with itself, since spots differ widely.

    The day on which the live version replaced another tells nothing, since it has both's errors.
    """
    if swapped_on and max(report.days, default=swapped_on) <= swapped_on:
        return False
    verdicts = [
        verdict
        for record in report.tags
        if not record.looks_moved and (verdict := _is_worse(record, report)) is not None
    ]
    return 2 * sum(verdicts) > len(verdicts)


def _is_worse(record: FixedTagRecord, report: FixedTagReport) -> bool | None:
    """None if there is too little to tell by."""
    days = [day for day, one in record.days.items() if one.total.scans >= FEWEST_TAG_SCANS]
    if not days or (max(report.days, default=days[-1]) - days[-1]).days > HEARD_WITHIN_DAYS:
        return None
    first, last = record.days[days[0]].total, record.days[days[-1]].total
    good = min(last.right, last.within_radius) if last.measured else last.right
    if good < LEAST_GOOD_SHARE * last.scans:
        return True
    before_m, now_m = first.mean_error_m, last.mean_error_m
    return bool(
        before_m and now_m and now_m > max(MOST_GROWTH * before_m, before_m + LEAST_GROWTH_M)
    )
