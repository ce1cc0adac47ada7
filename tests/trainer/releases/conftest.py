import pytest

from tests.changing import SURVEY
from tests.support import quick_model


@pytest.fixture(scope="session")
def first():
    """Of the site that changes, before it does."""
    return quick_model(SURVEY)
