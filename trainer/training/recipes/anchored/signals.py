"""A smooth radio map from a survey: path loss from each anchor, and a map of what that leaves.

Where there are only a few transmitters, or few spots, it fills the gaps between spots better than
the network does.
"""

from collections.abc import Sequence

import numpy as np

from stream_app.engine.arrays import Arrays
from stream_app.engine.recipes.anchored.estimator import PREFIX
from stream_app.engine.recipes.anchored.likelihood import Kind, Regime
from trainer.training.calibration import Allowance
from trainer.training.holdout import Holdout, has_enough_spots, walks_of
from trainer.training.job import FittedRecipe, Job
from trainer.training.places import PlaceClusters
from trainer.training.recipes.anchored.area import Fall, area_arrays
from trainer.training.recipes.anchored.cross_validation import cross_validated
from trainer.training.recipes.anchored.footprint import FINEST_M, Footprint, spacing_of
from trainer.training.recipes.anchored.links import PlacedAnchor
from trainer.training.recipes.anchored.maps import likelihood_arrays
from trainer.training.recipes.anchored.path_loss import located_anchors, signal_links
from trainer.training.recipes.anchored.spots import SurveyedSpots
from trainer.training.samples import Samples

FEWEST_TRANSMITTERS = 6
"""With fewer, a scan from beyond the survey fits some place in it, and looks sure."""
MOST_TRANSMITTERS = 16
"""With more, the network has enough to learn from, and this would leave too many readings out."""
ALL_HEARD_SHARE = 0.95
"""Of them in the mean scan, and of all readings. This makes nothing of silence, or of transmitters
that are seldom heard, and the network does."""
SURVEYED = (
    Regime(chance=0.85, tail=15, offset_sd=1),
    Regime(chance=0.05, tail=15, offset_sd=10),
    Regime(chance=0.1, tail=30, offset_sd=10, noise_factor=3),
)
"""A device like the survey's, one of another power, and a scan that fits nowhere, as from beyond
the survey. That one gets a wide radius."""
COVERED_IN_GAPS = 0.5
"""A device is expected this far from a spot, which is half of the way to the next."""
REACH_IN_GAPS = 0.3
"""Over this, the chance falls beyond that. A looser area only blurs the answers at its edge."""
FALL = Fall(power=3, most=4.5)
"""To a hundredth, which signals can overcome."""
POWER = 0.8
"""On the likelihood, since a body in the way weakens several signals together."""
ALLOWANCE = Allowance()
"""None. A held-out spot is twice as far from the others as a later scan can be, and a device that
stands errs more than one that moves, which leaves room for another day."""


def fit(
    job: Job, given: Sequence[PlacedAnchor] = (), unsurveyed: Footprint | None = None
) -> FittedRecipe:
    """With no anchors given, the survey must be of one cell. The area takes in `unsurveyed`."""
    # The folds share this area, or each held-out spot would be a hole that the final model lacks.
    places = PlaceClusters.of(job.samples, FINEST_M)
    xy, cell, covered_m = places.xy, places.cell, COVERED_IN_GAPS * places.gap_m
    if unsurveyed:
        xy = np.concatenate([xy, unsurveyed.xy], dtype=np.float32)
        cell, covered_m = np.concatenate([cell, unsurveyed.cell]), max(covered_m, unsurveyed.step_m)
    area = area_arrays(xy, cell, len(job.cells), covered_m, REACH_IN_GAPS * places.gap_m, FALL)
    readings = job.samples.readings
    area[f"{PREFIX}beyond.faintest_dbm"] = np.array(
        np.maximum.reduceat(readings.dbm, readings.starts[:-1]).min()
    )

    def arrays_of(samples: Samples) -> Arrays:
        spots = SurveyedSpots.of(Kind.SIGNAL, samples, walks_of(samples))
        anchors = [*given]
        if has_few_transmitters(job):
            listed = {one.column for one in given}
            anchors += [
                one for one in located_anchors(spots, job.cells[0]) if one.column not in listed
            ]
        links = signal_links(anchors, job.cells, spacing_of(anchors), spots, is_surveyed=True)
        return area | likelihood_arrays(
            Kind.SIGNAL, links, job.access_points, SURVEYED, spots=spots, power=POWER
        )

    holdout = Holdout.for_survey(job.samples)
    fitted = cross_validated(job, arrays_of, holdout, ALLOWANCE, "Fitting the radio map")
    assert fitted is not None  # noqa: S101
    return fitted


def has_few_transmitters(job: Job) -> bool:
    """And hears them all everywhere, so that where they hang can be found from the survey."""
    readings = job.samples.readings
    shares = np.bincount(readings.columns) / len(readings)
    regular = shares[shares > 1 / 2]
    return (
        len(job.cells) == 1
        and readings.ranges is None
        and FEWEST_TRANSMITTERS <= len(regular) <= MOST_TRANSMITTERS
        and min(regular.mean(), regular.sum() / shares.sum()) >= ALL_HEARD_SHARE
        and has_enough_spots(job.samples.cell, job.samples.xy)
    )
