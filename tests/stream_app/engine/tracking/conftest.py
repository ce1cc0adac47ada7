import pytest

from stream_app.engine.engine import Engine
from wayfix import Locator


@pytest.fixture(scope="module")
def engine(model):
    return Engine(model, "cpu")


@pytest.fixture(scope="module")
def follow(engine):
    return lambda scans: [one.model_dump() for one in Locator(engine).locate(scans)]
