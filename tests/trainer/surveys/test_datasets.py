import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from stream_app.errors import ServerError
from tests.support import wayfix
from trainer.surveys import datasets
from trainer.surveys.datasets import Dataset, fetch


def test_a_dataset_is_fetched_once_and_only_if_its_digests_match(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / "good.zip", "w") as archive:
        archive.writestr("../folder/a.csv", "scans")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/good.zip"
    dataset = Dataset("sample", url, {"a.csv": hashlib.sha256(b"scans").hexdigest()}, "")
    try:
        with pytest.raises(ServerError, match="Cannot fetch"):
            fetch(dataset._replace(url=f"{url}.missing"))
        assert (
            "published trainingData.csv"
            in wayfix("dataset", "ujiindoorloc", "--url", url, check=False).stderr
        )
        with monkeypatch.context() as patch:
            patch.setattr(datasets, "MAX_UNPACKED_BYTES", 4)
            with pytest.raises(ServerError, match="unpacks to over"):
                fetch(dataset)
        assert not (tmp_path / "cache").exists()
        (path,) = fetch(dataset)
        path.write_text("damaged")
        assert fetch(dataset) == [tmp_path / "cache/wayfix/datasets/sample/a.csv"]
    finally:
        server.shutdown()
        server.server_close()
    assert fetch(dataset)[0].read_text() == "scans"
