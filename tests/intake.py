"""Real APIs and a real Mosquitto, beside the real servers."""

import json
import os
from contextlib import suppress

import pytest
import requests
import trustme

from benchmarks.mosquitto import Mosquitto
from stream_app.kafka.topics import create_topics
from stream_app.ports import free_port
from tests import forks
from tests.streaming import PARTITIONS, metric_in
from tests.support import eventually, records_on, run_apart


class ApiProcess:
    def __init__(self, env, settings, folder, *, fresh=False):
        self.settings, self.port = settings, free_port(0, "a test")
        self.url = f"http{'s' * ('WAYFIX_API_CERT_FILE' in env)}://127.0.0.1:{self.port}"
        self.log = folder / f"api-{self.port}.log"
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = env.get("SSL_CERT_FILE", True)
        self.log.touch()
        arguments = ["api", f"--port={self.port}"]
        self.process = forks.start(arguments, env, os.devnull, self.log, fresh=fresh)

    def request(self, method, path, **options):
        assert self.process.poll() is None, self.log.read_text()
        return self.session.request(method, self.url + path, timeout=60, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body, **options):
        data = body if isinstance(body, bytes) else json.dumps(body)
        return self.request("POST", path, data=data, **options)

    def wait_for(self, path):
        def answers():
            with suppress(requests.ConnectionError):
                return self.get(path).ok

        eventually(answers)

    def wait_for_log(self, words):
        eventually(lambda: words in self.log.read_text())

    def metric(self, name, **labels):
        return metric_in(self.get("/metrics").text, name, **labels)

    def records(self, topic=None):
        return run_apart(records_on(self.settings, topic or self.settings.scans))

    def scans(self):
        """What is on the scans topic, each device's in order."""
        records = self.records()
        scans = [json.loads(record.value) for record in records]
        assert [scan["device_id"].encode() for scan in scans] == [one.key for one in records]
        return scans

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()


@pytest.fixture
def start_api(env, settings, tmp_path):
    run_apart(create_topics(settings, partitions=PARTITIONS))
    started = []

    def start(until="/readyz", *, fresh=False, **more_env):
        started.append(api := ApiProcess(env | more_env, settings, tmp_path, fresh=fresh))
        api.wait_for(until)
        return api

    yield start
    for api in started:
        api.process.kill()
        api.process.wait()
        assert "Traceback" not in api.log.read_text()


@pytest.fixture
def start_mosquitto(tmp_path):
    started = []

    def start(*options):
        started.append(broker := Mosquitto(tmp_path / "mosquitto", *options))
        broker.start()
        broker.wait()
        return broker

    yield start
    for broker in started:
        broker.stop()


@pytest.fixture
def certificates(tmp_path):
    """An authority's file, and one with a certificate and its key for 127.0.0.1."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    own = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    own.write_to_path(tmp_path / "own.pem")
    return str(tmp_path / "ca.pem"), str(tmp_path / "own.pem")
