import numpy as np
import pytest
from scipy import sparse

from trainer.surveys import matrices
from trainer.surveys.matrices import best_matches


@pytest.mark.parametrize("others_count", [3, 40])
def test_the_best_matches_are_those_of_a_full_sort_in_any_slices(others_count, monkeypatch):
    monkeypatch.setattr(matrices, "PRODUCTS_AT_ONCE", 7 * others_count)
    rng = np.random.default_rng(0)
    scans, others = (rng.random((n, 12)) * (rng.random((n, 12)) < 0.4) for n in (30, others_count))
    penalty = rng.random((len(scans), len(others)))
    best, scores = best_matches(
        sparse.csr_array(scans), sparse.csr_array(others), 5, lambda rows, one: one - penalty[rows]
    )
    expected = scans @ others.T - penalty
    assert best.tolist() == (-expected).argsort()[:, :5].tolist()
    assert scores == pytest.approx(np.take_along_axis(expected, best, axis=1))
