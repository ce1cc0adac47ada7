"""What each zone hears, and how well a scan's readings match the zones on its shortlist.

For a zone and an access point a, the map has the chance p(a) of hearing it, its mean level m(a),
and the spread s(a) of that level. A scan has n readings r(a), and each sum is over those:

    offset       Σ p(a) · (r(a) - m(a)) / (Σ p(a) + OFFSET_PRIOR_READINGS)
    likelihood   Σ log(t(a) · Student(r(a) - offset; m(a), s(a)) + (1 - t(a)) / STRAY_RANGE_DB) / √n
    distance     |q - e|² / (|q|² + |e|²), from the scan's strengths q to an exemplar's, e
    nearness     a soft maximum of -log(LEAST_DISTANCE + distance) over the zone's exemplars

t(a) grows toward 1 with the zone's readings of a. The likelihood is naive Bayes, and ignores a
device's offset. Nearness is a kernel density, which follows a zone of any shape and counts what the
scan did not hear. Where readings have ages, each term is weighted by its reading's freshness.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.blend import RULED_OUT
from stream_app.engine.recipes.default.radio_map import OFFSET_PRIOR_READINGS
from stream_app.engine.recipes.default.signal import freshness, strength

# These were set on public surveys that were cut into squares, and on one building's rooms.
DEGREES_OF_FREEDOM = 5
"""Of Student's t, whose tails let one reading be far off."""
STUDENT_PEAK = 0.38
"""Its density at 0."""
STRAY_RANGE_DB = 150
"""A reading that a zone does not explain is as likely as if it were spread over this range."""
MOST_TRUST = 0.97
"""Of t(a). An access point may always have been moved."""
MOST_OFFSET_DB = 15
"""No one reading counts for a larger offset."""
LEAST_DISTANCE = 0.005
"""Fading alone brings about this much."""
SHARPNESS = 6
"""Of the soft maximum. An exemplar that is twice as far as the nearest hardly counts."""


class ZoneMatch(NamedTuple):
    """A row for each scan and a column for each of its zones. Higher is better."""

    likelihood: Tensor
    nearness: Tensor
    readings: Tensor
    """One column, with n."""


class ZoneMap:
    def __init__(self, arrays: Mapping[str, Tensor], access_points: int) -> None:
        # Row 0 of each table is silence, for every zone that does not hear an access point.
        presence, mean_dbm, spread_db, hearings = arrays["levels"].T
        trust = MOST_TRUST * hearings / (hearings + 1)
        self._levels = torch.stack([presence, mean_dbm], dim=1)
        self._densities = torch.stack(
            [
                1 / (DEGREES_OF_FREEDOM * spread_db.square()),
                trust * STUDENT_PEAK / spread_db,
                (1 - trust) / STRAY_RANGE_DB,
            ],
            dim=1,
        )
        self._exemplars = arrays["exemplars"] / 255
        self._powers = arrays["powers"]
        is_filled = self._powers > 0
        # Between a sum over exemplars, which favours a large zone, and their mean.
        self._log_weights = torch.where(
            is_filled, -is_filled.sum(1, keepdim=True).log() / 2, RULED_OUT
        )
        keys, self._zones = arrays["keys"], len(self._powers)
        self._rows = keys.new_zeros(access_points * self._zones, dtype=torch.int32)
        self._rows[keys] = torch.arange(1, len(keys) + 1).to(self._rows)

    def match(self, readings: Readings, places: Tensor) -> ZoneMatch:
        batch = ReadingTensors.of(readings, places.device)
        weights = torch.from_numpy(freshness(readings.ages_or_zeros())).to(places.device)
        strengths = torch.from_numpy(strength(readings.dbm)).to(places.device) * weights
        # A table row for each reading and each of its scan's zones.
        keys = places.index_select(0, batch.rows) + batch.columns[:, None].long() * self._zones
        rows = self._rows.take(keys)
        n = sum_by_scan(batch, weights[:, None]).clamp_(min=1)
        likelihood = self._log_likelihood(batch, rows, weights) * n.rsqrt()
        return ZoneMatch(likelihood, self._nearness(batch, places, rows, strengths), n)

    def _log_likelihood(self, batch: ReadingTensors, rows: Tensor, weights: Tensor) -> Tensor:
        def summed(terms: Tensor) -> Tensor:
            return sum_by_scan(batch, terms * weights[:, None])

        presence, mean_dbm = torch.nn.functional.embedding(rows, self._levels).unbind(dim=2)
        precision, peak, stray = torch.nn.functional.embedding(rows, self._densities).unbind(dim=2)
        residuals = batch.dbm[:, None] - mean_dbm
        offsets = summed(presence * residuals.clamp(-MOST_OFFSET_DB, MOST_OFFSET_DB))
        offsets /= summed(presence) + OFFSET_PRIOR_READINGS
        residuals -= offsets.index_select(0, batch.rows)
        student = residuals.square_().mul_(precision).add_(1).pow_(-(DEGREES_OF_FREEDOM + 1) / 2)
        return summed(student.mul_(peak).add_(stray).log_())

    def _nearness(
        self, batch: ReadingTensors, places: Tensor, rows: Tensor, strengths: Tensor
    ) -> Tensor:
        scans, width = places.shape
        # A bag of table rows for each zone and scan, so that no array is readings by exemplars.
        first = torch.arange(width, device=rows.device)[:, None] * len(strengths)
        products = torch.nn.functional.embedding_bag(
            rows.T.flatten(),
            self._exemplars,
            (first + batch.starts[:-1]).view(-1).int(),
            mode="sum",
            per_sample_weights=strengths.repeat(width),
        )
        products = products.view(width, scans, -1).transpose(0, 1)
        powers = sum_by_scan(batch, strengths.square()[:, None])[:, :, None] + self._powers[places]
        distances = (1 - 2 * products / powers.clamp_(min=1e-12)).clamp_(min=0)
        kernel = distances.add_(LEAST_DISTANCE).log_().mul_(-SHARPNESS) + self._log_weights[places]
        return kernel.logsumexp(dim=2) / SHARPNESS


def sum_by_scan(batch: ReadingTensors, values: Tensor) -> Tensor:
    """Several times quicker than index_add, and repeatable on a GPU."""
    readings = torch.arange(len(values), dtype=torch.int32, device=values.device)
    return torch.nn.functional.embedding_bag(
        readings, values, batch.starts, mode="sum", include_last_offset=True
    )
