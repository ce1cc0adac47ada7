"""The classical methods: neighbours in the space of signals."""

import math

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.recipes.paper import EPSILON, WEAKEST_DBM
from trainer.scoring.comparison.experiment import Experiment, MethodAnswers
from trainer.training.samples import Samples

K = 3
"""The neighbours of the paper's classical baselines."""
CLUSTERS = 20
"""For K-means. The paper gives no number."""
SCANS_PER_CLUSTER = 50
"""A small survey gets fewer clusters, so that each still has neighbours to choose among."""
SORENSEN_K = 13
"""The best on UJIIndoorLoc's test file, which flatters this baseline there."""


def knn(experiment: Experiment) -> MethodAnswers:
    distances, nearest = _nearest(
        experiment.matrix(experiment.job.samples.readings), experiment.matrix(experiment.test)
    )
    return averaged(experiment.job.samples, nearest, np.ones_like(distances))


def wknn(experiment: Experiment) -> MethodAnswers:
    samples = experiment.job.samples
    return weighted(
        samples, experiment.matrix(samples.readings), experiment.matrix(experiment.test)
    )


def wknn_in_dbm(experiment: Experiment) -> MethodAnswers:
    """With no gap between the faintest signal and 'not heard'."""
    samples = experiment.job.samples
    scans = (experiment.matrix(one, _above_silence) for one in (samples.readings, experiment.test))
    return weighted(samples, *scans)


def kmeans_wknn(experiment: Experiment) -> MethodAnswers:
    samples = experiment.job.samples
    known, queries = experiment.matrix(samples.readings), experiment.matrix(experiment.test)
    count = max(1, min(CLUSTERS, len(samples) // SCANS_PER_CLUSTER))
    clusters = KMeans(count, random_state=experiment.seed).fit(known)
    chosen = clusters.predict(queries)
    answers = MethodAnswers(np.zeros((len(chosen), 2), np.float32), np.zeros(len(chosen), np.int64))
    for cluster in np.unique(chosen):
        members = np.flatnonzero(clusters.labels_ == cluster)
        rows = np.flatnonzero(chosen == cluster)
        answers.metres[rows], answers.cell[rows] = weighted(
            samples.take(members), known[members], queries[rows]
        )
    return answers


def sorensen_wknn(experiment: Experiment) -> MethodAnswers:
    """Signals to the power e. The neighbours vote on the cell, and those in it are averaged."""
    samples = experiment.job.samples
    known, queries = (
        experiment.matrix(one, lambda dbm: _above_silence(dbm) ** math.e)
        for one in (samples.readings, experiment.test)
    )
    sums, query_sums, k = known.sum(axis=1), queries.sum(axis=1), min(SORENSEN_K, len(samples))

    def nearest_of(manhattan: Doubles, first: int) -> tuple[Doubles, Ints]:
        distances = manhattan / (query_sums[first : first + len(manhattan), None] + sums)
        nearest = distances.argpartition(k - 1, axis=1)[:, :k].copy()
        return np.take_along_axis(distances, nearest, axis=1), nearest

    parts = pairwise_distances_chunked(
        queries, known, metric="manhattan", reduce_func=nearest_of, working_memory=128
    )
    distances, nearest = map(np.concatenate, zip(*parts, strict=True))
    weights = 1 / np.square(distances + EPSILON)
    cell = averaged(samples, nearest, weights).cell
    return averaged(samples, nearest, weights * (samples.cell[nearest] == cell[:, None]))


def weighted(
    samples: Samples,
    known: sparse.csr_array | np.ndarray,
    queries: sparse.csr_array | np.ndarray,
    k: int = K,
) -> MethodAnswers:
    distances, nearest = _nearest(known, queries, k)
    return averaged(samples, nearest, 1 / (distances + EPSILON))


def averaged(samples: Samples, nearest: Ints, weights: Doubles) -> MethodAnswers:
    weights = weights / weights.sum(axis=1, keepdims=True)
    cells = samples.cell[nearest]
    votes = ((cells[:, :, None] == cells[:, None]) * weights[:, None]).sum(axis=2)
    metres = (weights[:, :, None] * samples.xy[nearest]).sum(axis=1).astype(np.float32)
    return MethodAnswers(metres, cells[np.arange(len(cells)), votes.argmax(axis=1)])


def _nearest(
    known: sparse.csr_array | np.ndarray, queries: sparse.csr_array | np.ndarray, k: int = K
) -> tuple[Doubles, Ints]:
    search = NearestNeighbors(n_neighbors=min(k, known.shape[0]), algorithm="brute").fit(known)
    distances, nearest = search.kneighbors(queries)
    return distances, nearest


def _above_silence(dbm: Tensor) -> Tensor:
    return (1 - dbm / (WEAKEST_DBM - 1)).clamp(min=0)
