"""Both versions' answers for the site's fixed tags, whose spots are known."""

from collections.abc import Mapping

import numpy as np

from stream_app.engine.arrays import Doubles
from stream_app.engine.engine import Engine
from trainer.healing.weights import equal_weights
from trainer.releases.gate.verdict import FixedTagVerdict
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey

MISSED_IN_RADII = 2.0
"""An answer further off than this is a miss, like one on another floor, or none."""
WORSE_IN_RADII = 0.75
"""All of a tag's scans err together, and equally good versions differ there by a third of this."""
WORSE_SHARE = 0.6
"""The same for zones alone, as a share of the tag's scans."""
MOST_TAGS_WORSE = 0.25
"""A share of the tags, net of those that are better. No one tag among four can refuse a version."""


def compare_at_tags(
    candidate: Engine, live: Engine, scans: Survey, renamed: Mapping[str, str]
) -> tuple[FixedTagVerdict, list[str]]:
    """With any objection. A tag that was carried off is missed by both, so it has no say."""
    both = Predictions.of(candidate, scans), Predictions.of(live, scans)
    names, tag = np.unique(scans.device, return_inverse=True)
    if live.manifest.has_coordinates:
        # The narrower, since a version's radius grows as it goes wrong.
        radius_m = min(float(np.median(one.radius_m)) for one in both)
        after, before = (_misses(one, MISSED_IN_RADII * radius_m) for one in both)
        bar = WORSE_IN_RADII / MISSED_IN_RADII
    else:
        after, before = ((~one.right_if_renamed(renamed)).astype(np.float64) for one in both)
        bar = WORSE_SHARE
    weights = equal_weights(tag)
    verdict = FixedTagVerdict(
        tags=len(names),
        candidate_found=round(np.average(after < 1, weights=weights), 4),
        live_found=round(np.average(before < 1, weights=weights), 4),
    )
    if live.manifest.has_coordinates and (located := both[0].located & both[1].located).any():
        verdict.candidate_error_m, verdict.live_error_m = (
            round(float(np.average(one.error_m[located], weights=equal_weights(tag[located]))), 3)
            for one in both
        )
    loss = np.bincount(tag, (after - before) * weights)
    worse, better = (loss > bar).sum(), (loss < -bar).sum()
    if worse - better > MOST_TAGS_WORSE * len(names):
        return verdict, [f"it is much worse at {worse} of {len(names)} fixed tags"]
    return verdict, []


def _misses(answers: Predictions, missed_m: float) -> Doubles:
    """From 0 at the tag's spot, to 1 for a miss."""
    is_near = answers.located & answers.right_cell
    return np.where(is_near, np.minimum(answers.error_m / missed_m, 1), 1)
