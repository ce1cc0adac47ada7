"""The tracker's settings that are fitted to a site. A model's manifest has them by these names."""

from typing import NamedTuple, Self

from stream_app.engine.model.manifest import Manifest
from stream_app.engine.model.migration import tracker_parameters_from_format_1


class TrackerParameters(NamedTuple):
    """The defaults favour a steady position. A survey taken on the move may change them."""

    pace: float = 1.0
    """A factor on elapsed time. Where errors are alike from scan to scan, averaging gains nothing,
    and a high value makes earlier answers lose their weight quickly."""
    floor_s: float = 1500.0
    """The usual time on a floor. The longer it is, the more evidence a change needs."""
    east_x: float = 0.0
    """With `east_y`, the step across the site for a metre east by odometry. Both are 0 if the
    site's north is not known."""
    east_y: float = 0.0
    handedness: float = 1.0
    """It is -1 where north is clockwise from east, as on a picture whose y runs down."""
    bias_length: float = 0.45
    """The walk, in radii, after which half of a scan's bias has given way to a new one."""
    noise_share: float = 0.0
    """The variance of the part of an answer's error that is fresh with each scan, over its radius
    squared. Above 0, the velocity filter follows devices in place of the averaging filter."""

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        given = manifest.parameters
        if manifest.format_version == 1:
            given = tracker_parameters_from_format_1(given)
        return cls(**{name: given[name] for name in given.keys() & cls._fields})
