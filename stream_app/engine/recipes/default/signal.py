"""How the default recipe reads signals: its scales, and what it does to a scan first."""

import torch
from torch import Tensor

from stream_app.engine.inputs.tensors import ReadingTensors

FAINTEST_DBM = -109
"""Just under what any radio reports. It is level 0."""
RANGE_DB = 80
"""From there up to -29 dBm, which a device hears beside an access point. That is level 1."""
LEAST_LEVEL = 0.05
"""The faintest reading still counts for more than silence."""
STRONGEST_MARGIN_DB = 4
"""The most by which a scan's strongest reading may exceed its second.
It was set on the public surveys."""
# Phones list what they heard up to 30 s ago. These two were set on the mall's training walks.
HALF_WEIGHT_AGE_S = 8
"""A reading this much older than its scan's freshest counts half."""
RANKED_DB_PER_S = 2
"""When a scan's strongest readings are picked, an old one ranks as this much weaker."""


def level(dbm: Tensor) -> Tensor:
    """From near 0, for the faintest signal that a radio hears, to 1 beside an access point."""
    return (dbm - FAINTEST_DBM).div_(RANGE_DB).clamp_(LEAST_LEVEL, 1)


def strength(dbm: Tensor) -> Tensor:
    """The level squared. It favours strong readings, which say the most about where a device is."""
    return level(dbm).square_()


def freshness(batch: ReadingTensors) -> Tensor | None:
    """Each reading's weight, falling from 1 like a Cauchy kernel. None stands for all ones."""
    if batch.age_s is None:
        return None
    return (batch.age_s / HALF_WEIGHT_AGE_S).square_().add_(1).reciprocal_()


def weighted(values: Tensor, weights: Tensor | None) -> Tensor:
    return values if weights is None else values * weights


def cap_strongest(batch: ReadingTensors) -> tuple[ReadingTensors, Tensor]:
    """The batch with no reading far above the rest, and each scan's strongest column.

    One hotspot or moved access point can then be outvoted.
    """
    rows = batch.rows.long()
    # With the level in the high bits and the column in the low, one maximum finds both.
    keys = (batch.dbm * 256 + (1 << 16)).long() << 32 | batch.columns
    best = keys.new_zeros(batch.counts.shape).scatter_reduce_(0, rows, keys, "amax")
    others = batch.dbm.masked_fill(keys == best.index_select(0, rows), FAINTEST_DBM)
    second = others.new_full(best.shape, FAINTEST_DBM).scatter_reduce_(0, rows, others, "amax")
    dbm = batch.dbm.minimum(second.add_(STRONGEST_MARGIN_DB).index_select(0, rows))
    return batch._replace(dbm=dbm), best & (1 << 32) - 1


def sum_by_scan(batch: ReadingTensors, values: Tensor) -> Tensor:
    """Several times quicker than index_add, and repeatable on a GPU."""
    readings = torch.arange(len(values), dtype=torch.int32, device=values.device)
    return torch.nn.functional.embedding_bag(
        readings, values, batch.starts, mode="sum", include_last_offset=True
    )


def strongest(batch: ReadingTensors, most: int) -> ReadingTensors:
    """Each scan's strongest readings: as many as `most`, and any that tie with the last."""
    if batch.counts.max() <= most:
        return batch
    # A counting sort: a histogram of each scan's readings, by whole decibels.
    bins = 1 - FAINTEST_DBM
    dbm = batch.dbm if batch.age_s is None else batch.dbm - RANKED_DB_PER_S * batch.age_s
    weakness = (-dbm).long().clamp_(max=bins - 1)
    tally = torch.bincount(batch.rows * bins + weakness, minlength=len(batch.counts) * bins)
    weakest: Tensor = (tally.view(-1, bins).cumsum(dim=1) < most).sum(dim=1)
    return batch.keep(weakness <= weakest.index_select(0, batch.rows))
