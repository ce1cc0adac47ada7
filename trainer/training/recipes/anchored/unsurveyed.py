"""A model from where the anchors hang, which any labels improve where they were taken."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from stream_app.engine.inputs.readings import Readings
from stream_app.engine.recipes.anchored.estimator import PREFIX
from stream_app.engine.recipes.anchored.likelihood import MOST_READINGS, Kind, Regime
from stream_app.errors import InputError
from trainer.surveys.points import apart_by_cell
from trainer.training.job import FittedRecipe, Job
from trainer.training.recipes.anchored import ranges
from trainer.training.recipes.anchored.area import area_arrays
from trainer.training.recipes.anchored.calibration import AnchoredCalibration, learned_from
from trainer.training.recipes.anchored.footprint import Footprint, distinct_points
from trainer.training.recipes.anchored.links import Link, PlacedAnchor, expected
from trainer.training.recipes.anchored.maps import likelihood_arrays
from trainer.training.recipes.anchored.path_loss import SHADOWING_DB, signal_links
from trainer.training.recipes.anchored.spots import SurveyedSpots
from trainer.training.samples import Samples

REGIMES = (
    Regime(chance=0.5, tail=8, offset_sd=15, stretch=0.8, noise_factor=0.85),
    Regime(chance=0.5, tail=8, offset_sd=15, stretch=1.2),
)
"""An open site and one with many walls, and in either a device of any power."""
POWER = 0.5
"""On the likelihood of signals. Walls, and the device's own body, weaken many of them together."""
REACH_IN_SPACINGS = 0.12
"""Over this, the chance of a device falls beyond the area that the anchors serve."""
CALIBRATION = AnchoredCalibration(radius_factor=1.3)
"""The prior about the centroid counts the signals a second time, which this makes up for."""
SIMULATED = "simulated scans"
"""What such a model says that it was tuned on."""
SCANS_PER_ANCHOR = 8
"""That are simulated, so that a few are near each anchor."""
SCORED_SCANS = 300
"""Of those. They put the mean error within about 5%."""
FAINTEST_DBM = -90
"""That a simulated device hears."""


def fit(job: Job, anchors: Sequence[PlacedAnchor], footprint: Footprint) -> FittedRecipe:
    spacing_m, labelled = footprint.spacing_m, job.samples.with_signals()
    spots = SurveyedSpots.of(Kind.SIGNAL, labelled) if len(labelled) else None
    links = signal_links(anchors, job.cells, spacing_m, spots, is_surveyed=False)
    # An access point's several networks all tell the same, and must not count as several.
    power = POWER * len(distinct_points(anchors)) / len(anchors)
    arrays = area_arrays(
        footprint.xy,
        footprint.cell,
        len(job.cells),
        footprint.step_m,
        REACH_IN_SPACINGS * spacing_m,
    )
    arrays |= likelihood_arrays(
        Kind.SIGNAL, links, job.access_points, REGIMES, spots=spots, noise=SHADOWING_DB, power=power
    )
    arrays[f"{PREFIX}centroid.spacing_m"] = np.array(spacing_m, np.float32)
    arrays |= ranges.unsurveyed_arrays(job, anchors) | CALIBRATION.arrays()
    learned = learned_from(job, arrays)
    simulated = _simulated(
        job, links, footprint, max(SCORED_SCANS, SCANS_PER_ANCHOR * len(anchors))
    )
    if not len(simulated):
        raise InputError(
            "No two anchors hang in one building and within a few floors of each other, and a scan"
            " must hear two. Check their floors and buildings."
        )
    scored = simulated.take(np.arange(min(SCORED_SCANS, len(simulated))))
    return FittedRecipe(
        learned, [(learned, scored)], {}, tuned_on=SIMULATED, is_surveyed=False, simulated=simulated
    )


def _simulated(job: Job, links: Sequence[Link], footprint: Footprint, scans: int) -> Samples:
    """Signals at random places, by the law and with its shadowing."""
    table = np.array(links)
    place = job.rng.integers(len(footprint.xy), size=scans)
    xy, cell = footprint.xy[place], footprint.cell[place]
    nearest = range(1, min(2 * MOST_READINGS, len(links)) + 1)
    near = KDTree(apart_by_cell(table[:, 2:4], table[:, 1])).query(apart_by_cell(xy, cell), nearest)
    link = table[near[1]]
    dbm = expected(Kind.SIGNAL, link, xy[:, None]) + job.rng.normal(0, SHADOWING_DB, link.shape[:2])
    # Every scan hears its two strongest, so that it can be located.
    is_heard = dbm >= np.minimum(FAINTEST_DBM, np.sort(dbm)[:, -2:-1])
    is_heard &= link[..., 1] == cell[:, None]
    columns = link[is_heard, 0].astype(np.int64)
    readings = Readings.normalised(
        scans, is_heard.nonzero()[0], columns, dbm[is_heard].astype("f4")
    )
    return Samples.at(xy, cell, job.outlined_zones(xy, cell), readings).answerable()
