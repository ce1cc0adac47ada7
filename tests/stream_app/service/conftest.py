import pytest

from stream_app.engine.engine import Engine
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings


@pytest.fixture
def site(model):
    return ServedSite("default", Engine(model, "cpu"), Settings())
