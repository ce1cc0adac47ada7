"""Which recent scans predate a change. They would vouch for access points that have since gone."""

import numpy as np
from scipy import sparse

from stream_app.engine.arrays import Ints, Mask
from trainer.healing.observers import Observers

OUTDATED_SHARE = 0.15
"""Of a scan's expected readings, that are from access points which began or ended after it."""


def outdated(heard: sparse.csr_array, chance: sparse.csr_array, observers: Observers) -> Mask:
    """From each scan's readings, and its chances of them had nothing changed."""
    last_day = observers.day.max()
    first = last_day - _last_days(heard, last_day - observers.day, observers)
    last = _last_days(heard, observers.day, observers)
    expected = chance.tocoo()
    day, column = observers.day[expected.row], expected.col

    def is_missed(when: Mask) -> Mask:
        missed = sparse.csr_array((expected.data * when, expected.coords), expected.shape)
        return np.asarray(observers.of_any_day().confirm(missed) & (first <= last))

    change_day = np.where(is_missed(day > last[column]), last + 1, 0)
    change_day = np.maximum(change_day, first * is_missed(day < first[column]))
    later = np.bincount(expected.row, expected.data * (change_day[column] > day), heard.shape[0])
    return np.asarray(later > OUTDATED_SHARE * chance.sum(axis=1))


def _last_days(heard: sparse.csr_array, day: Ints, observers: Observers) -> Ints:
    """When each access point was last heard, leaving out the device that heard it latest."""
    scan, column = heard.nonzero()
    last = np.zeros(heard.shape[1], np.int64)
    np.maximum.at(last, column, day[scan])
    if observers.fewest_devices > 1:
        is_latest, latest_device = day[scan] == last[column], np.zeros_like(last)
        latest_device[column[is_latest]] = observers.device[scan[is_latest]]
        is_other = observers.device[scan] != latest_device[column]
        last[column[is_other]] = 0
        np.maximum.at(last, column[is_other], day[scan[is_other]])
    return last
