"""Giving older scans the readings that they would have had among today's access points.

This is hot-deck imputation: an older scan takes a new access point's readings from its donors.
Left out of most of the survey, that access point would be learned as a sign of the few places
that have it, and would pull every later scan toward them.
"""

import numpy as np

from stream_app.engine.arrays import Mask
from stream_app.engine.inputs.readings import Readings
from trainer.healing.detection import FoundChanges
from trainer.healing.evidence import ChangeEvidence
from trainer.healing.weights import has_any
from trainer.surveys.matrices import chances_and_levels


def imputed(
    evidence: ChangeEvidence,
    found: FoundChanges,
    may_change: Mask,
    rng: np.random.Generator,
) -> Readings:
    """A scan with no donors keeps its readings, though a replaced access point's get its name."""
    older, donors, count = evidence.older, evidence.pairing.donors, len(found.is_new)
    is_updated, is_learned = may_change & has_any(donors), found.is_new | found.is_moved
    own = found.replacements.applied_to(older, may_change, count)
    own = own.keep(~(is_updated[own.rows] & (found.is_gone | is_learned)[own.columns]))

    arrivals = evidence.newer.keep(is_learned[evidence.newer.columns])
    offered = chances_and_levels(
        arrivals, count, arrivals.dbm - evidence.by_older.offset_db[arrivals.rows]
    )
    borrowed = (donors @ evidence.heard_by_peers(offered)).tocoo()
    chance = borrowed.data.real
    heard = is_updated[borrowed.row] & (rng.random(len(chance)) < chance)
    dbm = (borrowed.data.imag[heard] / chance[heard]).round().clip(max=-1)
    return Readings.normalised(
        len(older),
        np.concatenate([own.rows, borrowed.row[heard]]),
        np.concatenate([own.columns, borrowed.col[heard]]),
        np.concatenate([own.dbm, dbm], dtype=np.float32),
        None if own.age_s is None else np.pad(own.age_s, (0, len(dbm))),
    ).with_ranges(older.ranges)
