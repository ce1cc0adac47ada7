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
from trainer.scoring.comparison.experiment import Answers, Contest
from trainer.training.samples import Samples

K = 3
CLUSTERS = 20
SORENSEN_K = 13


def knn(contest: Contest) -> Answers:
    distances, nearest = _nearest(
        contest.matrix(contest.job.samples.readings), contest.matrix(contest.test)
    )
    return averaged(contest.job.samples, nearest, np.ones_like(distances))


def wknn(contest: Contest) -> Answers:
    samples = contest.job.samples
    return weighted(samples, contest.matrix(samples.readings), contest.matrix(contest.test))


def wknn_in_dbm(contest: Contest) -> Answers:
    """With no gap between the faintest signal and 'not heard'."""
    samples = contest.job.samples
    scans = (contest.matrix(one, _above_silence) for one in (samples.readings, contest.test))
    return weighted(samples, *scans)


def kmeans_wknn(contest: Contest) -> Answers:
    samples = contest.job.samples
    known, queries = contest.matrix(samples.readings), contest.matrix(contest.test)
    count = max(1, min(CLUSTERS, len(samples) // 50))
    clusters = KMeans(count, random_state=contest.seed).fit(known)
    chosen = clusters.predict(queries)
    answers = Answers(np.zeros((len(chosen), 2), np.float32), np.zeros(len(chosen), np.int64))
    for cluster in np.unique(chosen):
        members, rows = (
            np.flatnonzero(clusters.labels_ == cluster),
            np.flatnonzero(chosen == cluster),
        )
        answers.metres[rows], answers.cell[rows] = weighted(
            samples.take(members), known[members], queries[rows]
        )
    return answers


def sorensen_wknn(contest: Contest) -> Answers:
    """Signals to the power e. The neighbours vote on the cell, and those in it are averaged."""
    samples = contest.job.samples
    known, queries = (
        contest.matrix(one, lambda dbm: _above_silence(dbm) ** math.e)
        for one in (samples.readings, contest.test)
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
) -> Answers:
    distances, nearest = _nearest(known, queries, k)
    return averaged(samples, nearest, 1 / (distances + EPSILON))


def averaged(samples: Samples, nearest: Ints, weights: Doubles) -> Answers:
    weights = weights / weights.sum(axis=1, keepdims=True)
    cells = samples.cell[nearest]
    votes = ((cells[:, :, None] == cells[:, None]) * weights[:, None]).sum(axis=2)
    metres = (weights[:, :, None] * samples.xy[nearest]).sum(axis=1).astype(np.float32)
    return Answers(metres, cells[np.arange(len(cells)), votes.argmax(axis=1)])


def _nearest(
    known: sparse.csr_array | np.ndarray, queries: sparse.csr_array | np.ndarray, k: int = K
) -> tuple[Doubles, Ints]:
    search = NearestNeighbors(n_neighbors=min(k, known.shape[0]), algorithm="brute").fit(known)
    distances, nearest = search.kneighbors(queries)
    return distances, nearest


def _above_silence(dbm: Tensor) -> Tensor:
    return (1 - dbm / (WEAKEST_DBM - 1)).clamp(min=0)
