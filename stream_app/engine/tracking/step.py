"""One scan, as the filters take it and give it back."""

from stream_app.engine.tracking.fields import Fields

NO_TRACK = -1


class Step(Fields):
    """Points are complex numbers. NaN stands for what the scan does not say."""

    time_ms: float
    readings_hash: int
    moved_m: float
    """Infinite for a device that has moved by an unknown distance."""
    displacement: complex
    is_located: bool
    second_cell: int
    second_chance: float

    # The scan's own answer, which its track then changes.
    xy: complex
    radius_m: float
    cell: int
    confidence: float
    zone: int
    zone_share: float

    # What its track made of it.
    track: int
    """Its row among the tracks, or NO_TRACK if it keeps its own answer."""
    is_repeat: bool
    restarts_zone: bool
