"""When a device's scans were sent by the server's clock, whatever its own clock says.

A scan's lag is its arrival by the server's clock, less its time by the device's. That is the
device's error plus a delay, which is never negative, so the least lag is the best estimate of the
error, as in NTP's clock filter. Scans that were held up on the way then keep their true times.
"""

import numpy as np

from stream_app.engine.arrays import Ints

BURST_GAP_MS = 500
"""Scans that arrive this close, and at twice their own pace or more, were waiting to be sent."""
SET_BACK_MS = 1000
"""A clock has been set back if its lags stay this far above their least so far."""


def clock_errors_ms(own_ms: Ints, arrived_ms: Ints) -> Ints:
    """What to add to each scan's own time. The scans are in the order of their arrival.

    Only earlier scans count, and those of the same burst, so that a clock which is set forward
    moves no label that has been given.
    """
    errors_ms = arrived_ms - own_ms
    least_to_come = np.minimum.accumulate(errors_ms[::-1])[::-1]
    steps_ms, gaps_ms = np.diff(own_ms), np.diff(arrived_ms)
    for at in np.flatnonzero((gaps_ms <= BURST_GAP_MS) & (steps_ms >= 2 * gaps_ms))[::-1]:
        errors_ms[at] = min(errors_ms[at], errors_ms[at + 1])
    for at in range(1, len(errors_ms)):
        # A backlog that is sent after a newer scan goes back too, but later scans do not.
        is_set_back = (
            steps_ms[at - 1] < 0
            and least_to_come[at] > errors_ms[at - 1] + SET_BACK_MS
            and arrived_ms[-1] > arrived_ms[at] + BURST_GAP_MS
        )
        if not is_set_back:
            errors_ms[at] = min(errors_ms[at], errors_ms[at - 1])
    return errors_ms
