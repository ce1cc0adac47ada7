import os
import uuid
from pathlib import Path

import hypothesis
import pytest

from schemas import LabelledScan
from stream_app.engine.recipe import Recipe
from stream_app.registry import Registry
from stream_app.settings import Settings
from trainer.simulation import Plan, SimulatedSite, write_json_lines
from trainer.surveys.survey import Survey
from trainer.training import train

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

DATA_DIR = os.environ.get("WAYFIX_DATA_DIR")
for name in [name for name in os.environ if name.startswith("WAYFIX_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def data_dir():
    if not DATA_DIR or not Path(DATA_DIR).is_dir():
        pytest.skip("WAYFIX_DATA_DIR does not name a folder of the public surveys")
    return Path(DATA_DIR)


@pytest.fixture(scope="session")
def simulated():
    site = SimulatedSite(Plan(buildings=2, floors=2, width_m=32, depth_m=20))
    return list(site.survey(scans_per_place=3)), list(site.walks(devices=25, scans_each=40))


@pytest.fixture(scope="session")
def survey_scans(simulated):
    return simulated[0]


@pytest.fixture(scope="session")
def walk_scans(simulated):
    return simulated[1]


@pytest.fixture(scope="session")
def survey(survey_scans):
    return Survey.joined([Survey.of([LabelledScan(**scan) for scan in survey_scans])])


@pytest.fixture(scope="session")
def walks(walk_scans):
    return Survey.joined([Survey.of([LabelledScan(**scan) for scan in walk_scans])])


@pytest.fixture(scope="session")
def walks_file(walk_scans, tmp_path_factory):
    return write_json_lines(tmp_path_factory.mktemp("scans") / "walks.jsonl", walk_scans)


@pytest.fixture(scope="session")
def model(survey):
    return train([survey], seed=1, device="cpu")


@pytest.fixture(scope="session")
def paper_model(survey):
    return train([survey], Recipe.PAPER, seed=2, device="cpu")


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model.write(folder)
    return folder


@pytest.fixture(scope="session")
def stack():
    from wayfix.stack import Stack  # noqa: PLC0415 - The engine's tests need no Kafka client.

    with Stack.running() as running:
        yield running


@pytest.fixture
def env(stack):
    """The shared servers, with topics and keys that no other test sees."""
    return stack.environment() | {"WAYFIX_TOPIC_PREFIX": f"test-{uuid.uuid4().hex[:8]}"}


@pytest.fixture
def settings(env):
    return Settings(**{name.removeprefix("WAYFIX_").lower(): value for name, value in env.items()})


@pytest.fixture
def registry(settings):
    return Registry(settings)
