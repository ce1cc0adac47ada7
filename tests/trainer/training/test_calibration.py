import numpy as np

from trainer.training.calibration import conformal_factor


def test_the_conformal_factor_allows_for_a_small_sample():
    assert conformal_factor(np.arange(1.0, 20), np.ones(19)) == 18
    assert conformal_factor(np.arange(1.0, 6), np.full(5, 2)) == 2.5
