"""A smooth radio map from a survey: path loss from each anchor, and a map of what that leaves.

Where there are only a few transmitters, or few spots, it fills the gaps between spots better than
the network does.
"""

from collections.abc import Sequence

import numpy as np

from stream_app.engine.arrays import Arrays
from stream_app.engine.recipes.anchored.likelihood import Kind, Regime
from trainer.training.calibration import Allowance
from trainer.training.holdout import Holdout
from trainer.training.job import FittedRecipe, Job
from trainer.training.places import PlaceClusters
from trainer.training.recipes.anchored.area import area_arrays
from trainer.training.recipes.anchored.cross_validation import cross_validated
from trainer.training.recipes.anchored.footprint import Footprint, spacing_of
from trainer.training.recipes.anchored.links import PlacedAnchor
from trainer.training.recipes.anchored.maps import likelihood_arrays
from trainer.training.recipes.anchored.path_loss import located_anchors, signal_links
from trainer.training.recipes.anchored.spots import SurveyedSpots
from trainer.training.samples import Samples

SURVEYED = (
    Regime(chance=0.9, tail=10, offset_sd=1.0),
    Regime(chance=0.1, tail=6, offset_sd=10.0),
)
"""A device like the survey's, and one of another power."""
PLACE_SPACING_M = 0.5
POWER = 1.0
COVERED = 0.3
REACH = 0.3
ALLOWANCE = Allowance()


def fit(
    job: Job, given: Sequence[PlacedAnchor], unsurveyed: Footprint | None = None
) -> FittedRecipe:
    """Without anchors, the survey must be of one cell. A device may be at unsurveyed places too."""
    samples = job.samples
    places, gap_m = (
        PlaceClusters.of(samples, PLACE_SPACING_M),
        SurveyedSpots.of(Kind.SIGNAL, samples).gap_m(),
    )
    xy, cell = places.xy, places.cell
    if unsurveyed:
        xy, cell = np.concatenate([xy, unsurveyed.xy]), np.concatenate([cell, unsurveyed.cell])
    area = area_arrays(xy, cell, len(job.cells), COVERED * gap_m, REACH * gap_m)
    holdout = Holdout.for_survey(samples)

    def arrays_of(training: Samples) -> Arrays:
        group = Holdout.for_survey(training).group if holdout.is_by_walk else None
        spots = SurveyedSpots.of(Kind.SIGNAL, training, group)
        anchors = given if unsurveyed else located_anchors(spots, job.cells[0])
        links = signal_links(anchors, job.cells, spacing_of(anchors), spots)
        return area | likelihood_arrays(
            Kind.SIGNAL, links, job.access_points, SURVEYED, spots=spots, power=POWER
        )

    fitted = cross_validated(job, arrays_of, holdout, ALLOWANCE, "Fitting the radio map")
    assert fitted is not None  # noqa: S101
    return fitted
