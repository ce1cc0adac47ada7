import pytest

from tests.support import (
    PLAN,
    half_replaced,
)
from trainer.surveys.simulation import SimulatedSite


@pytest.fixture(scope="session")
def changed_site():
    """New labels and test scans, after half of the access points were replaced."""
    site = SimulatedSite(PLAN, seed=0)
    scans = [*map(half_replaced, site.walks(devices=60, scans_each=40))][1000:]
    return scans[:1100], scans[1100:]
