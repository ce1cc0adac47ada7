"""Where east and north lie on a site, so that a device's odometry can be laid on it."""

import numpy as np
from pyproj import Geod

from stream_app.engine.model.frame import Frame
from stream_app.engine.tracking.parameters import TrackerParameters
from trainer.surveys.tracks import TrackSteps
from trainer.training.samples import Samples

FEWEST_STEPS_WITH_ODOMETRY = 20
"""On fewer, one device's error of heading would be taken for the site's north."""
LEAST_CORRELATION = 0.7
"""Between the odometry's steps and the labels'. With less, the odometry shows nothing."""
MIRROR_MARGIN = 0.05
"""The correlation that a mirror image must gain. Walks along one line fit both alike."""


def oriented(samples: Samples, frame: Frame) -> TrackerParameters:
    """The defaults, with the north that the survey's walks show, or else that of its map."""
    east, handedness = _from_walks(samples) or _from_reference_system(frame)
    return TrackerParameters(east_x=east.real, east_y=east.imag, handedness=handedness)


def _from_walks(samples: Samples) -> tuple[complex, float] | None:
    """Procrustes analysis: the turn and scale that best lay the odometry's steps on the labels'."""
    order = samples.by_device_and_time()
    before, after = TrackSteps.among(order, samples.device, samples.time_s)
    walked = (samples.xy[after] - samples.xy[before]) @ [1, 1j]
    reported = samples.motion[after, 1:] @ [1, 1j]
    moves = (np.abs(reported) > 0) & (walked != 0)
    if moves.sum() < FEWEST_STEPS_WITH_ODOMETRY:
        return None
    walked, reported = walked[moves], reported[moves]
    # Directions and a median, so that no one long step or skipped scan decides.
    plain, mirrored = (
        complex(np.exp(1j * np.angle(walked / one)).mean()) for one in (reported, reported.conj())
    )
    turn, handedness = (mirrored, -1) if abs(mirrored) > abs(plain) + MIRROR_MARGIN else (plain, 1)
    if abs(turn) < LEAST_CORRELATION:
        return None
    return turn / abs(turn) * float(np.median(np.abs(walked / reported))), handedness


def _from_reference_system(frame: Frame) -> tuple[complex, float]:
    """Local coordinates have no north, which is said by a step of 0."""
    lon_lat = frame.lon_lat(
        frame.origin + np.array([[0, 0], [10, 0], [0, 10]]) / frame.metres_per_unit
    )
    if lon_lat is None:
        return 0j, 1
    bearings, *_ = Geod(ellps="WGS84").inv(*lon_lat[[0, 0]].T, *lon_lat[1:].T)
    of_x, of_y = np.radians(bearings)
    return complex(np.sin(of_x), np.sin(of_y)), float(np.sign(np.sin(of_x - of_y)))
