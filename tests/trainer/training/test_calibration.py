import numpy as np

from trainer.training.calibration import Allowance, conformal_factor


def test_the_conformal_factor_allows_for_a_small_sample():
    assert conformal_factor(np.arange(1.0, 20), np.ones(19)) == 18
    assert conformal_factor(np.arange(1.0, 6), np.full(5, 2)) == 2.5


def test_later_errors_are_scaled_and_then_added_to_in_quadrature():
    errors_m = np.array([0, 8], np.float32)
    assert Allowance(factor=0.5, added_m=3).later(errors_m).tolist() == [3, 5]
    assert Allowance().later(errors_m).min() > 0
