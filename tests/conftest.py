import gc
import os
import signal
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import hypothesis
import pytest
import torch
from filelock import FileLock
from redis import Redis

from benchmarks.faults.servers import signal_to
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import ServerError
from stream_app.kafka.topics import partition_counts
from stream_app.registry import Registry
from stream_app.settings import Settings
from tests.browsers import chromium
from tests.forks import train_briefly, train_for_less
from tests.support import PLAN, ROOT, eventually, run_apart, survey_of
from trainer.commands.console import OBJECTS_BETWEEN_COLLECTIONS
from trainer.surveys.simulation import SimulatedSite, write_json_lines
from trainer.training.pipeline import train
from wayfix.stack import Stack

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

BROKER_HEARTBEAT_S = 2
LOCAL = "file:", "data:", "http://127.0.0.1:"
DATA_DIR = os.environ.get("WAYFIX_DATA_DIR")
for name in [name for name in os.environ if name.startswith("WAYFIX_")]:
    if name != "WAYFIX_DATA_DIR":
        del os.environ[name]
# Tests run side by side, and start programs of their own.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
# Or each of those programs would compile Wayfix again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# No broker here lives long enough to repay Java's optimising compiler, or its checks of classes.
os.environ["JAVA_TOOL_OPTIONS"] = (
    f"{os.getenv('JAVA_TOOL_OPTIONS', '')} -XX:TieredStopAtLevel=1"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:-PrintWarnings"
)
pytest_plugins = ["tests.streaming", "tests.intake", "tests.recording"]

LONG_FILES = [
    # The second needs no model, so it does not wait while the first trains one.
    "stream_app/service/worker/test_faults.py",
    "stream_app/kafka/patches/test_offset_expiry.py",
    "test_docs.py",
    "wayfix/api/survey/page/test_first_day.py",
    "trainer/training/recipes/test_uncertainty.py",
    "trainer/scoring/test_comparison.py",
    "wayfix/stack/test_stack.py",
    "wayfix/commands/test_commands.py",
    "stream_app/service/worker/test_delivery.py",
    "stream_app/service/worker/test_app.py",
    "trainer/releases/test_gate.py",
    "trainer/releases/test_healing.py",
    "trainer/training/recipes/test_default.py",
    "wayfix/api/test_intake_faults.py",
    "wayfix/api/test_mqtt.py",
    "deploy/test_deploy.py",
    "wayfix/api/survey/page/test_surveying.py",
    "wayfix/api/map/test_page.py",
    "wayfix/api/map/test_outages.py",
    "stream_app/recorder/test_app.py",
    "stream_app/recorder/history/test_changes.py",
]
"""These run first, so that none of pytest's processes ends long after the others."""


def pytest_configure(config):
    config.option.loadscopereorder = False  # It would put last the files with few, long tests.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    turns = {ROOT / "tests" / name: turn for turn, name in enumerate(LONG_FILES)}
    items.sort(key=lambda item: turns.get(item.path, len(turns)))
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _no_other_installation(tmp_path_factory):
    """Or commands would find a `wayfix up` that the developer has running."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def data_dir():
    if not DATA_DIR or not Path(DATA_DIR).is_dir():
        pytest.skip("WAYFIX_DATA_DIR does not name a folder of the public surveys")
    return Path(DATA_DIR)


@pytest.fixture(scope="session")
def simulated():
    site = SimulatedSite(PLAN)
    return list(site.survey(scans_per_place=3)), list(site.walks(devices=25, scans_each=40))


@pytest.fixture(scope="session")
def survey_scans(simulated):
    return simulated[0]


@pytest.fixture(scope="session")
def walk_scans(simulated):
    return simulated[1]


@pytest.fixture(scope="session")
def survey(survey_scans):
    return survey_of(survey_scans)


@pytest.fixture(scope="session")
def walks(walk_scans):
    return survey_of(walk_scans)


@pytest.fixture(scope="session")
def walks_file(walk_scans, tmp_path_factory):
    return write_json_lines(tmp_path_factory.mktemp("scans") / "walks.jsonl", walk_scans)


@pytest.fixture(scope="session")
def trained_once(survey, tmp_path_factory, worker_id):
    """Trains a model in the first of pytest's processes to ask for it, and the others read it."""
    own = tmp_path_factory.getbasetemp()
    common = own if worker_id == "master" else own.parent

    def trained(recipe, seed):
        with FileLock(common / f"{recipe}.lock"):
            if not (common / recipe).exists():
                train([survey], recipe, seed=seed, device="cpu").write(common / recipe)
        return Model.read(common / recipe)

    return trained


@pytest.fixture(scope="session")
def model(trained_once):
    return trained_once(Recipe.DEFAULT, seed=1)


@pytest.fixture(scope="session")
def paper_model(trained_once):
    return trained_once(Recipe.PAPER, seed=2)


@pytest.fixture
def brief_training(monkeypatch):
    """For a test that trains a model and does not need it to be accurate."""
    train_briefly(monkeypatch.setattr)


@pytest.fixture
def shorter_training(monkeypatch):
    """For one that needs a fair model. It reaches commands that are not forked, too."""
    train_for_less(monkeypatch.setattr)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "tests/shortened"), str(ROOT)]))


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model.write(folder)
    return folder


@pytest.fixture(scope="session")
def stack():
    with Stack.running() as running:
        yield running


@pytest.fixture
def frozen_kafka(stack):
    """Within its block, the shared broker answers nothing."""

    @contextmanager
    def frozen():
        signal_to(stack.kafka.child, signal.SIGSTOP)
        try:
            yield
        finally:
            signal_to(stack.kafka.child, signal.SIGCONT)

    def lists_itself():
        with suppress(ServerError):
            return run_apart(partition_counts(stack.settings()))

    yield frozen
    # Soon after it wakes, its controller may fence it for a moment, which would fail the next test.
    time.sleep(BROKER_HEARTBEAT_S)
    eventually(lists_itself)


@pytest.fixture
def env(stack, tmp_path_factory):
    """The shared servers, with topics, keys and labels that no other test sees."""
    return stack.environment() | {
        "WAYFIX_TOPIC_PREFIX": f"test-{uuid.uuid4().hex[:8]}",
        "WAYFIX_LABELS_DIR": str(tmp_path_factory.mktemp("labels")),
    }


@pytest.fixture
def settings(env):
    return Settings(**{name.removeprefix("WAYFIX_").lower(): value for name, value in env.items()})


@pytest.fixture
def registry(settings):
    return Registry(settings)


@pytest.fixture
def redis(stack):
    with Redis.from_url(stack.redis.url) as client:
        yield client


@pytest.fixture
def page():
    """A real browser's page, which must log no error and ask for nothing beyond this machine."""
    troubles = []
    with chromium() as browser:
        page = browser.new_page()
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("request", lambda one: one.url.startswith(LOCAL) or troubles.append(one.url))
        yield page
    assert not troubles
