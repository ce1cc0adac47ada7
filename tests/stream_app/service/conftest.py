import pytest

from stream_app.service.sites import ServedSite
from stream_app.settings import Settings


@pytest.fixture
def site(model):
    return ServedSite("default", model, Settings(device="cpu"))
