"""The strongest classical baseline: the best of 72 WKNN settings, chosen on the test file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.metrics.pairwise import cosine_distances, euclidean_distances, manhattan_distances

from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS, Readings
from trainer.surveys.matrices import matrix_of
from trainer.surveys.survey import Survey

K_CHOICES = (1, 3, 5, 7, 9, 11, 13, 17, 21)
SIGNAL_POWERS = {"linear": 1, "powed": np.e}
QUERIES_AT_ONCE = 500


class Result(NamedTuple):
    mean_error: float
    setting: str


def tuned_wknn(survey: Survey, test: Survey) -> Result:
    survey = survey.take(np.flatnonzero(survey.readings.counts))
    known = test.readings_for(survey.access_points).known()
    test = test.take(np.flatnonzero(known.counts >= MIN_KNOWN_ACCESS_POINTS))
    everything = AccessPoints.among([*survey.access_points.names, *test.access_points.names])
    weakest = survey.readings.dbm.min() - 1

    totals: dict[str, float] = {}
    for scale, power in SIGNAL_POWERS.items():
        references, queries = (
            powed(one.readings_for(everything), len(everything), weakest, power)
            for one in (survey, test)
        )
        for first in range(0, len(test), QUERIES_AT_ONCE):
            part = slice(first, first + QUERIES_AT_ONCE)
            for metric, distances in distances_between(queries[part], references):
                for k, xy in _estimates(distances, survey):
                    error = np.linalg.norm(xy - test.xy[part], axis=1).sum() / len(test)
                    setting = f"{scale}, {metric}, {k}"
                    totals[setting] = totals.get(setting, 0) + error
    return min(Result(error, setting) for setting, error in totals.items())


def powed(readings: Readings, access_points: int, weakest: float, power: float) -> sparse.csr_array:
    """Signals from 0 at the weakest level to 1 at 0 dBm, raised to a power."""
    levels = ((readings.dbm - weakest) / -weakest).clip(min=0).astype(np.float64)
    return matrix_of(readings, access_points, levels**power)


def distances_between(
    queries: sparse.csr_array, references: sparse.csr_array
) -> Iterator[tuple[str, np.ndarray]]:
    manhattan = manhattan_distances(queries, references)
    yield "Manhattan", manhattan
    yield "Sørensen", manhattan / np.add.outer(queries.sum(axis=1), references.sum(axis=1))
    yield "Euclidean", euclidean_distances(queries, references)
    yield "cosine", cosine_distances(queries, references)


def _estimates(distances: np.ndarray, survey: Survey) -> Iterator[tuple[int, np.ndarray]]:
    """The neighbours vote on the cell, and those in it are averaged."""
    nearest = torch.from_numpy(distances).topk(max(K_CHOICES), largest=False).indices.numpy()
    all_weights = 1 / (np.take_along_axis(distances, nearest, axis=1) ** 2 + 1e-12)
    for k in K_CHOICES:
        weights, cell = all_weights[:, :k], survey.cell[nearest[:, :k]]
        votes = (weights[:, None] * (cell[:, :, None] == cell[:, None])).sum(axis=2)
        weights = weights * (cell == np.take_along_axis(cell, votes.argmax(axis=1)[:, None], 1))
        weights /= weights.sum(axis=1, keepdims=True)
        yield k, np.einsum("sk,skd->sd", weights, survey.xy[nearest[:, :k]])
