"""Both versions' answers for the site's fixed tags, whose spots are known."""

from collections.abc import Mapping

import numpy as np

from stream_app.engine.arrays import Doubles, Mask
from stream_app.engine.engine import Engine
from trainer.releases.verdict import FixedTagVerdict
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey

FOUND_IN_RADII = 2.0
"""Times the live version's usual radius. All of a tag's scans err together, since they are from
one spot, and with one radius two equally good versions would often differ there."""
LOST_SHARE = 0.6
"""A version has lost a tag if it finds this much less of its scans than the other does."""
MOST_TAGS_LOST = 0.25
"""A share of the tags, net of those gained. No one tag among four or more can refuse a version."""


def compare_at_tags(
    candidate: Engine, live: Engine, scans: Survey, renamed: Mapping[str, str]
) -> tuple[FixedTagVerdict, list[str]]:
    """With any objection. A tag that was carried off is found by neither, so it has no say."""
    new, old = Predictions.of(candidate, scans), Predictions.of(live, scans)
    _, tag, counts = np.unique(scans.device, return_inverse=True, return_counts=True)

    def by_tag(values: Mask) -> Doubles:
        return np.bincount(tag, values) / counts

    errors_m: list[float | None] = [None, None]
    if live.manifest.has_coordinates:
        reach_m = FOUND_IN_RADII * np.median((old if old.located.any() else new).radius_m)
        after, before = (
            by_tag(one.located & one.right_cell & (one.error_m <= reach_m)) for one in (new, old)
        )
        if (both := new.located & old.located).any():
            weights = 1 / np.bincount(tag[both])[tag[both]]
            errors_m = [
                round(np.average(one.error_m[both], None, weights), 3) for one in (new, old)
            ]
    else:
        after, before = (by_tag(one.right_if_renamed(renamed)) for one in (new, old))
    verdict = FixedTagVerdict(
        tags=len(counts),
        candidate_found=round(after.mean(), 4),
        live_found=round(before.mean(), 4),
        candidate_error_m=errors_m[0],
        live_error_m=errors_m[1],
    )
    lost, gained = (before - after > LOST_SHARE).sum(), (after - before > LOST_SHARE).sum()
    if lost - gained > MOST_TAGS_LOST * len(counts):
        return verdict, [
            f"it misses {lost} of {len(counts)} fixed tags that the live version finds"
        ]
    return verdict, []
